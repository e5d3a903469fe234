"""Learn a learner's repairs by building it, in another process: the planner must stay light."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from fcmi.data.pool import Label
from fcmi.records import Json, Record
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds import AnyLearner
from fcmi.training.kinds.base import LearnerSettings
from fcmi.training.repairs import Repairs, needs_inspection
from fcmi.workflow.code import SCRIPTS
from fcmi.workflow.planning.findings import Findings


class Question(Record):
    learner: AnyLearner
    labels: tuple[Label, ...]


def inspected(
    learner: LearnerSettings, labels: Sequence[Label], files: UserFiles, findings: Findings
) -> Repairs | None:
    """None if the learner cannot be built here: it may load only in the training environment."""
    if not needs_inspection(learner, labels):
        return Repairs()
    question = Question(learner=learner, labels=tuple(labels))
    answer = findings.answer(["learner", question.plain(), files.hashes], lambda: _asked(question))
    return None if answer is None else Repairs.of(answer)


def _asked(question: Question) -> Json | None:
    """The answer comes in a file, as the user's code may print."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "answer.json")
        command = [sys.executable, str(SCRIPTS / "inspect_learner.py"), "--output", str(file)]
        subprocess.run(command, input=question.to_json(), capture_output=True, text=True)
        return json.loads(file.read_text()) if file.exists() else None
