"""The user's files behind a learner, read once: its code, and what it lists in `depends_on`."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Protocol

from fcmi.errors import FcmiError, is_users
from fcmi.files import digest, file_checksum, file_stamp, users_path
from fcmi.runs.fingerprint import imported_files, sources_of
from fcmi.runs.legacy.keys import FirstReading
from fcmi.training.usercode import pinned, split_reference

MOST_FILES = 100_000


class Named(Protocol):
    """Settings that name some of the user's files, as those of a learner do."""

    def references(self) -> list[str]: ...

    def files_read(self) -> tuple[str, ...]: ...


@dataclass
class UserFiles:
    hashes: list[str | None] = field(default_factory=list)
    """One for each reference, None for an installed package; then one for each of `depends_on`."""
    first_hashes: list[str | None] = field(default_factory=list)
    """The same as fcmi 1.0 computed them."""
    first_missed: set[Path] = field(default_factory=set)
    """The code that fcmi 1.0 did not watch."""
    texts: dict[Path, bytes] = field(default_factory=dict)
    stamps: dict[Path, tuple[int, int, int]] = field(default_factory=dict)
    """Of the files in `depends_on`."""

    @classmethod
    def of(cls, learner: Named) -> "UserFiles":
        files = cls()
        for reference in learner.references():
            files._add_code(split_reference(reference)[0])
        for name in learner.files_read():
            files._add_data(users_path(name))
        return files

    @classmethod
    def of_code(cls, reference: str | None) -> "UserFiles":
        files = cls()
        if reference:
            files._add_code(split_reference(reference)[0])
        return files

    @property
    def fingerprint(self) -> str:
        return digest(self.hashes)

    def in_force(self, warn: Callable[[str], object]) -> AbstractContextManager[None]:
        """Within this, the learner runs the code as it was read."""

        def unpinned(file: Path) -> None:
            if file.is_relative_to(Path.cwd()) and is_users(str(file)):
                warn(
                    f"the learner imports {file.relative_to(Path.cwd())} in a way that fcmi cannot "
                    "follow, so an edit to it would retrain nothing. List it in `depends_on`"
                )

        return pinned(self.texts, unpinned)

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
            entries = [Path(source).resolve()]
        else:
            root = Path.cwd()
            entries = imported_files([root], source)
        found = sources_of(entries, [root, Path.cwd()])
        self.texts |= {file.resolve(): code.text for file, code in found.items()}
        first = FirstReading(source, root, found)
        self.first_missed |= first.missed
        self.first_hashes.append(first.hash)
        named = {os.path.relpath(f, root): c.syntax for f, c in found.items() if not c.is_empty}
        self.hashes.append(first.hash if first.is_safe else digest(named))

    def _add_data(self, path: Path) -> None:
        if not path.exists():
            raise FcmiError(
                f"depends_on: {path} does not exist (paths start from the working folder)"
            )
        checksums = {}
        for file in _files_within(path):
            self.stamps[file] = file_stamp(file)
            checksums[file.relative_to(path).as_posix()] = _checksum(
                file.resolve(), self.stamps[file]
            )
            if file.suffix == ".py":
                self.texts.setdefault(file.resolve(), file.read_bytes())
        self.hashes.append(digest(checksums))
        self.first_hashes.append(self.hashes[-1])


def _files_within(path: Path) -> list[Path]:
    """The file itself, or those of a folder, less hidden ones and bytecode."""
    files = [path] if path.is_file() else []
    for folder, folders, names in os.walk(path, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        files += [Path(folder, name) for name in names if not name.startswith(".")]
        if len(files) > MOST_FILES:
            raise FcmiError(f"depends_on: {path} holds over {MOST_FILES:,} files")
    return files


@cache
def _checksum(file: Path, stamp: tuple[int, int, int]) -> str:
    return file_checksum(file)
