"""A cache of what planning takes time to find out, such as the fingerprints of fcmi's code."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from fcmi.base.errors import PACKAGE, FcmiError
from fcmi.base.files import digest, file_checksum, file_stamp, read_note, write_note
from fcmi.runs.sources import sources_of
from fcmi.workflow import paths

PLUMBING = {PACKAGE / name for name in ("__init__.py", "base/errors.py", "base/files.py")}
"""The modules that every job uses, and that decide no result."""


class PlanCache:
    def __init__(self, saves: bool = False) -> None:
        self._saves = saves
        self._known: dict[Path, Any] = {}

    def answer(self, question: Any, find_out: Callable[[], Any]) -> Any:
        """The result of `find_out`, cached under `question` and fcmi's code. Both are JSON."""
        file = Path(paths.PLAN_CACHE.format(key=digest([question, _package_checksum()])))
        if file not in self._known:
            self._known[file] = read_note(file)
            if self._known[file] is None:
                self._known[file] = find_out()
                if self._saves:
                    with suppress(FcmiError):  # The file only saves time.
                        write_note(file, self._known[file])
        return self._known[file]

    def call(self, function: str, *arguments: Any, file: Path | None = None) -> Any:
        """The cached result of `module:function`, whose libraries are slow to load."""
        question = [function, arguments, file and file_stamp(file)]
        return self.answer(question, lambda: [resolve_name(function)(*arguments)])[0]

    def code(self, file: str, *others: Path) -> list[str]:
        """The name and fingerprint of a file of jobs/, each file that it imports, and `others`.

        A fingerprint changes when the file does something else, and not with its comments.
        """

        def fingerprints() -> list[str]:
            sources = sources_of([PACKAGE / "workflow" / file], [PACKAGE.parent], skip=PLUMBING)
            named = ((path.relative_to(PACKAGE.parent), code) for path, code in sources.items())
            return sorted(f"{path} {code.wording}" for path, code in named if not code.is_empty)

        beside = [f"{other.name} {file_checksum(other)[:16]}" for other in others]
        return self.answer(["code", file], fingerprints) + beside


@cache
def _package_checksum() -> str:
    """A checksum of every byte of the package, which is far quicker than parsing it."""
    texts = (file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()
