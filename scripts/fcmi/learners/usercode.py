"""Load the object that a config names: `package.module.name` or `file.py:name`.

A job reads the user's files once, and runs that text throughout. So neither an edit made while it
works, nor old bytecode, can put other code under its key.
"""

import importlib
import importlib.util
import multiprocessing
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from fcmi.base.errors import FcmiError, described, is_users, with_users_frames

PREFIX = "fcmi_user_"
"""The start of the name of the module that a named file becomes."""


def split_reference(reference: str) -> tuple[str, str]:
    """The module or file, and the name within it."""
    source, _, name = reference.rpartition(":" if ":" in reference else ".")
    return source, name


def load_object(reference: Any) -> Any:
    """Import `reference`, unless it is an object already.

    Modules in the working folder, and beside a named file, are found.
    """
    if not isinstance(reference, str):
        return reference
    source, name = split_reference(reference)
    is_file = source.endswith(".py")
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        module = _run_file(Path(source)) if is_file else importlib.import_module(source)
        return getattr(module, name)
    except Exception as error:
        message = f"cannot load {reference}, which {described(error)}"
        raise FcmiError(message) from with_users_frames(error)


@contextmanager
def pinned(texts: Mapping[Path, bytes]) -> Iterator[None]:
    """Within this, importing one of these files runs the given text.

    Any other file of the user's is compiled from its source. All are unloaded afterwards.
    """
    finder = _PinnedFinder(texts)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    importlib.invalidate_caches()
    try:
        with _forking():
            yield
    finally:
        sys.meta_path.remove(finder)
        for name in finder.loaded:  # The next caller may have read another text.
            sys.modules.pop(name, None)


@contextmanager
def _forking() -> Iterator[None]:
    """On Linux, new processes are forks, as they were by default until Python 3.14.

    A DataLoader's worker then has the user's code as it was hashed, and its reads are recorded.
    """
    before = multiprocessing.get_start_method(allow_none=True)
    if sys.platform != "linux" or sys.version_info < (3, 14) or before not in (None, "forkserver"):
        yield
        return
    multiprocessing.set_start_method("fork", force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(before, force=True)


def variables_of(module: object) -> Mapping[str, Any]:
    """A module's globals. It runs none of the module's own code, as `getattr` might."""
    is_module = issubclass(type(module), ModuleType)
    return ModuleType.__getattribute__(module, "__dict__") if is_module else {}


def loaded_from(files: Collection[Path], with_main: bool = False) -> dict[str, ModuleType]:
    """The imported modules that came from these files, by name."""
    skipped = (PREFIX,) if with_main else (PREFIX, "__main__", "__mp_main__")
    names = {file.name for file in files}
    return {
        name: module
        for name, module in list(sys.modules.items() if files else ())
        if isinstance(place := variables_of(module).get("__file__"), str)
        and not name.startswith(skipped)
        and Path(place).name in names
        and Path(place).resolve() in files
    }


@contextmanager
def with_modules(modules: Mapping[str, ModuleType | None]) -> Iterator[None]:
    """Within this, an import finds these modules. One that is None is imported anew."""

    def put(modules: Mapping[str, ModuleType | None]) -> None:
        for name, module in modules.items():
            sys.modules.pop(name, None)
            sys.modules.update({name: module} if module else {})

    before = {name: sys.modules.get(name) for name in modules}
    put(modules)
    try:
        yield
    finally:
        put(before)


class _TextLoader(SourceFileLoader):
    """Compiles the text that it is given. Cached bytecode can miss an edit, so it uses none."""

    def __init__(self, name: str, path: Path, text: bytes) -> None:
        super().__init__(name, str(path))
        self.text = text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.text, self.path, "exec", dont_inherit=True)


class _PinnedFinder:
    """An import hook that gives the user's modules a `_TextLoader`."""

    def __init__(self, texts: Mapping[Path, bytes]) -> None:
        self.texts = texts
        self.loaded: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec and isinstance(spec.loader, SourceFileLoader) and is_users(spec.loader.path):
            file = Path(spec.loader.path)
            text = self.texts.get(file.resolve())
            spec.loader = _TextLoader(name, file, file.read_bytes() if text is None else text)
            self.loaded.add(name)
        return spec


def _run_file(path: Path) -> Any:
    finders = (finder for finder in sys.meta_path if isinstance(finder, _PinnedFinder))
    texts = {file: text for finder in finders for file, text in finder.texts.items()}
    name = PREFIX + path.stem
    loader = _TextLoader(name, path, texts.get(path.resolve()) or path.read_bytes())
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
