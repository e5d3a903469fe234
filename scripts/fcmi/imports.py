"""Find the object that a config names: `package.module.name` or `file.py:name`."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError


def split_reference(reference: str) -> tuple[str, str]:
    """The module or file, and the name within it."""
    source, _, name = reference.rpartition(":" if ":" in reference else ".")
    return source, name


def load_object(reference: str) -> Any:
    """Import `reference`. Modules in the working folder, and beside a named file, are found."""
    source, name = split_reference(reference)
    is_file = source.endswith(".py")
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        module = _run_file(Path(source)) if is_file else importlib.import_module(source)
        return getattr(module, name)
    except Exception as error:
        raise FcmiError(f"cannot load {reference}: {type(error).__name__}: {error}") from error


def _run_file(path: Path) -> Any:
    """Compile from source: cached bytecode can miss an edit made within the same second."""
    spec = importlib.util.spec_from_file_location(f"fcmi_user_{path.stem}", path)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
