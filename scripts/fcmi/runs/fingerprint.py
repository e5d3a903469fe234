"""Hashes of what source files do, for users' learners and for the stages after training.

They ignore comments, docstrings, layout, modification times and the version of Python.
"""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError
from fcmi.files import digest

Resolver = Callable[[Sequence[Path], str], Iterable[Path]]
"""Gives the files that are run by importing a dotted name from some folders."""


@dataclass(frozen=True)
class Source:
    text: bytes
    syntax: str
    """The hash."""
    is_empty: bool
    imports: tuple[tuple[int, str], ...]
    """For each module that it may import, the count of leading dots and the dotted name."""


def imported_files(folders: Sequence[Path], module: str) -> list[Path]:
    """As Python finds them: a package before a module, and a module before a plain folder."""
    files = []
    for name in filter(None, module.split(".")):
        places = [folder / name for folder in folders]
        choices = (f for place in places for f in (place / "__init__.py", Path(f"{place}.py")))
        if file := next(filter(Path.is_file, choices), None):
            files.append(file)
            places = [file.parent] if file.name == "__init__.py" else []
        folders = places
    return files


def sources_of(
    files: Iterable[Path],
    folders: Sequence[Path],
    resolve: Resolver = imported_files,
    skip: Collection[Path] = (),
) -> dict[Path, Source]:
    """`files` and, in turn, all that they import from `folders`."""
    found: dict[Path, Source] = {}
    waiting = list(files)
    while waiting:
        file = waiting.pop()
        if file not in found and file not in skip:
            found[file] = _parsed(file, file.read_bytes())
            for dots, module in found[file].imports:
                waiting += resolve(file.parents[dots - 1 : dots] if dots else folders, module)
    return found


@lru_cache(maxsize=4096)
def _parsed(file: Path, text: bytes) -> Source:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", error)
        raise FcmiError(f"{file}, line {line}: {cause}") from error
    return Source(text, digest(_canonical(tree)), not _canonical(tree.body), tuple(_imports(tree)))


def _imports(tree: ast.AST) -> Iterator[tuple[int, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or ""
            yield from ((node.level, f"{node.module or ''}.{alias.name}") for alias in node.names)


def _canonical(node: Any) -> Any:
    """A syntax tree as nested lists, without the empty parts in which Python versions differ.

    The keys of users' runs hold its digest, so what it returns must never change.
    """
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
