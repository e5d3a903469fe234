"""Hashes of what code does, so that Snakemake reruns a stage for edits that matter and no others.

A fingerprint covers some files and all that they import from beside them. It ignores comments,
docstrings, layout, modification times and the version of Python.
"""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError
from fcmi.imports import split_reference
from fcmi.training.learners import LEARNERS, kind_of

LIBRARY = Path(__file__).resolve().parents[1]
PLUMBING = {LIBRARY / f"{name}.py" for name in ("__init__", "entry", "errors", "files", "imports")}
"""Used by every stage, and deciding no result."""


def digest(value: Any) -> str:
    """A short key for JSON-like settings."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def library_fingerprint(*modules: str) -> str:
    return fingerprint(LIBRARY.parent, *(_module_file(LIBRARY.parent, name) for name in modules))


def training_fingerprint(learner: dict[str, Any]) -> str:
    """Of the library code that trains this kind of learner, and of the user's files it names."""
    module = LEARNERS[str(kind_of(learner))].rpartition(".")[0]
    own = [user_fingerprint(reference) for reference in _references(learner)]
    return digest([library_fingerprint("fcmi.training.runs", module), own])


def _references(value: Any) -> Iterator[str]:
    """The import paths in a learner's settings, those of a pipeline's steps included."""
    if isinstance(value, dict):
        for key, item in sorted(value.items(), key=str):
            is_reference = key in ("module", "estimator", "function") and isinstance(item, str)
            yield from [item] if is_reference else _references(item)
    elif isinstance(value, list):
        for item in value:
            yield from _references(item)


def user_fingerprint(reference: str) -> str | None:
    """Of the user's file that `reference` names; None for an installed package."""
    source, _ = split_reference(reference)
    if source.endswith(".py"):
        if not Path(source).is_file():
            raise FcmiError(f"{source} does not exist (paths start from the working folder)")
        return fingerprint(Path(source).resolve().parent, Path(source).resolve())
    file = _module_file(Path.cwd(), source)
    return fingerprint(Path.cwd(), file) if file.is_file() else None


def fingerprint(root: Path, *files: Path) -> str:
    """Of `files` and, in turn, the modules under `root` that they import."""
    hashes: dict[Path, str] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file not in hashes and file not in PLUMBING:
            hashes[file], imported = _parse(file, root, file.read_bytes())
            waiting += imported
    return digest(sorted(hashes.values()))


@cache
def _parse(file: Path, root: Path, source: bytes) -> tuple[str, list[Path]]:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise FcmiError(f"{file}, line {error.lineno}: {error.msg}") from error
    return digest(_canonical(tree)), [f for f in _imports(tree, file, root) if f.is_file()]


def _imports(tree: ast.AST, file: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (_module_file(root, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base, module = file.parents[node.level - 1] if node.level else root, node.module or ""
            yield _module_file(base, module)
            yield from (_module_file(base, f"{module}.{alias.name}") for alias in node.names)


def _module_file(root: Path, module: str) -> Path:
    path = root.joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _canonical(node: Any) -> Any:
    """A syntax tree as nested lists, without the empty parts in which Python versions differ."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", [part for part in _canonical(node.values) if part != "''"]]
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = {name: _canonical(value) for name, value in ast.iter_fields(node)}
    return [type(node).__name__, {name: value for name, value in fields.items() if value}]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
