"""What the workflow keeps for itself in small JSON files, and the fingerprints of its code."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fcmi.errors import PACKAGE, FcmiError
from fcmi.files import digest, write_text
from fcmi.runs.sources import sources_of
from fcmi.workflow import paths

PLUMBING = {PACKAGE / name for name in ("__init__.py", "errors.py", "files.py")}
"""The modules that every job uses, and that decide no result."""


def write_note(path: Path, content: Any) -> None:
    """Write JSON with a checksum."""
    write_text(path, json.dumps({"content": content, "digest": digest(content)}))


def read_note(path: Path) -> Any:
    """What `write_note` wrote, or None if the file is absent or damaged."""
    try:
        note = json.loads(path.read_bytes())
        return note["content"] if note["digest"] == digest(note["content"]) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


class Findings:
    """A cache of what planning takes time to find out, such as the size of a user's pool."""

    def __init__(self, saves: bool = False) -> None:
        self._saves = saves
        self._known: dict[Path, Any] = {}

    def answer(self, question: Any, find_out: Callable[[], Any]) -> Any:
        """The result of `find_out`, cached under `question` and fcmi's code. Both are JSON."""
        file = Path(paths.FINDING.format(key=digest([question, _package_checksum()])))
        if file not in self._known:
            self._known[file] = read_note(file)
            if self._known[file] is None:
                self._known[file] = find_out()
                if self._saves:
                    with suppress(FcmiError):  # The file only saves time.
                        write_note(file, self._known[file])
        return self._known[file]

    def code(self, module: str) -> str:
        """A digest that changes when a module of jobs/, or what it imports, does something else."""

        def fingerprint() -> str:
            file = PACKAGE / "workflow/jobs" / f"{module}.py"
            sources = sources_of([file], [PACKAGE.parent], skip=PLUMBING)
            return digest(sorted(source.syntax for source in sources.values()))

        return self.answer(["code", module], fingerprint)


@cache
def _package_checksum() -> str:
    """A checksum of every byte of the package, which is far quicker than parsing it."""
    texts = (file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"\0".join(texts)).hexdigest()
