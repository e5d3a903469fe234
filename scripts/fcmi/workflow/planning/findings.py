"""What planning takes time to find out, such as the size of a pool."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fcmi.files import digest
from fcmi.workflow import paths
from fcmi.workflow.code import code_checksum
from fcmi.workflow.notes import read_note


class Findings:
    """It reads those that earlier plans left, and hands each new one to `keep`, if any."""

    def __init__(self, keep: Callable[[Path, Any], None] | None = None) -> None:
        self._keep = keep
        self._known: dict[Path, Any] = {}

    def answer(self, question: Any, find_out: Callable[[], Any]) -> Any:
        """Both are JSON. With fcmi's code, `question` decides the answer. None is not kept."""
        file = Path(paths.FINDING.format(key=digest([question, code_checksum()])))
        if file not in self._known:
            self._known[file] = read_note(file)
            if self._known[file] is None:
                self._known[file] = find_out()
                if self._keep and self._known[file] is not None:
                    self._keep(file, self._known[file])
        return self._known[file]
