"""What planning took time to find out, such as the size of a pool."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fcmi.files import digest
from fcmi.workflow import paths
from fcmi.workflow.notes import read_note


class Findings:
    """It reads those that earlier plans left. Whoever made the plan may save the `new` ones."""

    def __init__(self) -> None:
        self.new: dict[Path, Any] = {}

    def answer(self, question: Any, find_out: Callable[[], Any]) -> Any:
        """Both are JSON, and `question` holds all that decides the answer. None is not kept."""
        file = Path(paths.FINDING.format(key=digest(question)))
        answer = self.new.get(file) or read_note(file)
        if answer is None and (answer := find_out()) is not None:
            self.new[file] = answer
        return answer
