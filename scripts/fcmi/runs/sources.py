"""Hashes of source files, and the user's files behind a learner, a loss or a bound.

A hash is of the syntax tree. It ignores comments, docstrings, layout, modification times and the
version of Python.
"""

import ast
import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, Self

from fcmi.base.errors import FcmiError
from fcmi.base.files import digest, file_checksum, file_stamp, users_path
from fcmi.learners.usercode import pinned, split_reference

MOST_FILES = 100_000
FINDS_BY_NAME = {b"globals", b"locals", b"vars", b"eval", b"exec", b"getattr", b"__dict__"}
BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
STRING_OR_COMMENT = re.compile(rb"""(("{3}|'{3}|["'])(?:\\.|[^\\])*?\2)|#[^\n]*""", re.S)

Resolver = Callable[[Sequence[Path], str], Iterable[Path]]
"""Gives the files that are run by importing a dotted name from some folders."""


@dataclass(frozen=True)
class Source:
    """A parsed Python file."""

    text: bytes
    wording: str
    """A quick hash, of its text without comments and docstrings. Layout changes it."""
    is_empty: bool
    imports: tuple[tuple[int, str], ...]
    """For each module that it may import, the count of leading dots and the dotted name."""

    @cached_property
    def syntax(self) -> str:
        """The hash of its syntax tree."""
        return digest(_canonical(ast.parse(self.text)))


@dataclass
class UserCode:
    """The user's files that some settings name, read once."""

    references: Sequence[str] = ()
    """Each is `package.module.name` or `file.py:name`."""
    hashes: list[str | None] = field(default_factory=list)
    """One for each reference, and then one for each entry of `depends_on`.

    A module outside the working folder has None. If it is the user's own, each run records it
    among its dependencies.
    """
    texts: dict[Path, bytes] = field(default_factory=dict)
    """The source that was hashed, which is also the source that runs."""
    stamps: dict[Path, tuple[int, int, int]] = field(default_factory=dict)
    """The size and times of each file in `depends_on`."""

    @classmethod
    def of(cls, references: Iterable[str | None], depends_on: Iterable[str] = ()) -> Self:
        code = cls([*filter(None, references)])
        for reference in code.references:
            code._add_code(split_reference(reference)[0])
        for name in depends_on:
            code._add_data(users_path(name))
        return code

    @classmethod
    def of_functions(cls, references: Iterable[str]) -> Self:
        """The same, hashed without the functions that nothing names, such as a file's other bounds.

        Code that could find them by a computed name is hashed whole.
        """
        code = cls.of(references)
        words = Counter(re.findall(rb"\w+", b" ".join(code.texts.values())))
        words.update(split_reference(reference)[1].encode() for reference in code.references)
        if not words.keys() & FINDS_BY_NAME:
            code.hashes = [
                digest([_canonical(node) for node in ast.parse(text).body if _is_used(node, words)])
                for text in code.texts.values()
            ]
        return code

    @property
    def fingerprint(self) -> str:
        return digest(self.hashes)

    def pinned(self) -> AbstractContextManager[None]:
        """Within this, imports run the texts that were hashed. A built-in learner needs no hook."""
        return pinned(self.texts) if self.references else nullcontext()

    def import_torch_if_named(self) -> None:
        """A run in which torch is first imported must be trained twice. This spares most that."""
        imports = (
            name for file, text in self.texts.items() for _, name in parsed(file, text).imports
        )
        if "torch" in {name.partition(".")[0] for name in imports}:
            with suppress(ImportError):
                import torch  # noqa: F401

    def check_unchanged(self) -> None:
        """The learner reads the files in `depends_on` itself, so they must stay as they are."""
        for file, stamp in self.stamps.items():
            if not file.exists() or file_stamp(file) != stamp:
                raise FcmiError(f"{file} changed while the learner trained. Run it again")

    def _add_code(self, source: str) -> None:
        if source.endswith(".py"):
            if not Path(source).is_file():
                raise FcmiError(f"{source} does not exist (paths start from the working folder)")
            root = Path(source).resolve().parent
            entries = plain_entries = [Path(source).resolve()]
        else:
            root = Path.cwd()
            entries, plain_entries = imported_files([root], source), _file_named_by([root], source)
        found = sources_of(entries, [root, Path.cwd()])
        self.texts |= {file.resolve(): code.text for file, code in found.items()}
        self.hashes.append(
            _code_hash(found, sources_of(plain_entries, [root], _file_named_by), root)
        )

    def _add_data(self, path: Path) -> None:
        if not path.exists():
            raise FcmiError(
                f"depends_on: {path} does not exist (paths start from the working folder)"
            )
        checksums = {}
        for file in _files_within(path):
            self.stamps[file] = file_stamp(file)
            checksums[file.relative_to(path).as_posix()] = checksum(file)
            if file.suffix == ".py":
                self.texts.setdefault(file.resolve(), file.read_bytes())
        self.hashes.append(digest(checksums))


def _is_used(node: ast.stmt, words: Counter[bytes]) -> bool:
    """False for a docstring, and for a function whose name stands only in its own definition."""
    if not isinstance(node, ast.FunctionDef):
        return not _is_docstring(node)
    is_plain = all(ast.unparse(each).endswith("raw_bound") for each in node.decorator_list)
    return not is_plain or words[node.name.encode()] != 1


def _code_hash(found: dict[Path, Source], spelt: dict[Path, Source], root: Path) -> str | None:
    """The hash of all the files `found`, of which import statements spell out those in `spelt`.

    A file with at most one helper is known by content alone, so it can be renamed freely. With more
    files the names count too, as two helpers could swap their contents.
    """
    code = {file: source.syntax for file, source in found.items() if not source.is_empty}
    if len(spelt) <= 2 and code.keys() <= spelt.keys():
        return digest(sorted(source.syntax for source in spelt.values())) if spelt else None
    return digest({os.path.relpath(file, root): syntax for file, syntax in code.items()})


def _file_named_by(folders: Sequence[Path], module: str) -> list[Path]:
    """The file at the path that a dotted name spells, without the packages above it."""
    paths = [folder.joinpath(*module.split(".")) for folder in folders]
    files = [path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths]
    return list(filter(Path.is_file, files))


def _files_within(path: Path) -> list[Path]:
    """The file itself, or those of a folder, less hidden ones and bytecode."""
    files = [path] if path.is_file() else []
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
        if len(files) > MOST_FILES:
            raise FcmiError(f"depends_on: {path} holds over {MOST_FILES:,} files")
    return files


def checksum(file: str | Path) -> str:
    """The SHA-256 of a file. A large one is read again only after it was written."""
    # A small file can be written twice within one tick of the file system's clock.
    if os.path.getsize(file) > 2**20:  # noqa: PTH202 - a Path would double the time of a small file
        return _cached_checksum(Path(file).resolve(), file_stamp(Path(file)))
    with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
        return hashlib.sha256(stream.readall()).hexdigest()


@cache
def _cached_checksum(file: Path, stamp: tuple[int, int, int]) -> str:
    return file_checksum(file)


def imported_files(folders: Sequence[Path], module: str) -> list[Path]:
    """The files that importing `module` from `folders` would run, outermost package first.

    As in Python, a package comes before a module, and a module before a plain folder.
    """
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
            found[file] = parsed(file, file.read_bytes())
            for dots, module in found[file].imports:
                waiting += resolve(file.parents[dots - 1 : dots] if dots else folders, module)
    return found


@lru_cache(maxsize=4096)
def parsed(file: Path, text: bytes) -> Source:
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", 1), getattr(error, "msg", error)
        raise FcmiError(f"{file}, line {line}: {cause}") from error
    statements, lines = [*_statements(tree)], text.splitlines()
    for node in filter(_is_docstring, statements):
        first, last = node.lineno - 1, node.end_lineno
        rest = lines[first][: node.col_offset] + lines[last - 1][node.end_col_offset :]
        lines[first:last] = [rest, *[b""] * (last - first - 1)]
    code = STRING_OR_COMMENT.sub(rb"\1", b"\n".join(lines)).decode("latin-1")
    wording = digest([line.rstrip() for line in code.split("\n") if line.strip()])
    return Source(text, wording, all(map(_is_docstring, tree.body)), (*_imports(statements),))


def _statements(node: Any) -> Iterator[Any]:
    """At any depth. It is far quicker than `ast.walk`, which visits each expression too."""
    waiting = [node]
    for each in waiting:
        blocks = (name for name in each._fields if name in BLOCKS)
        waiting += [inner for name in blocks for inner in getattr(each, name)]
        yield each


def _imports(nodes: Iterable[ast.AST]) -> Iterator[tuple[int, str]]:
    for node in nodes:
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
    if isinstance(node, ast.MatchSingleton) and node.value is False:
        return "case False"  # Without its empty part, it would equal `case None`.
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
