"""Learn a learner's corrections by building it, in another process: the planner must stay light."""

import json
import subprocess
import sys
from collections.abc import Sequence

from fcmi.data.pool import Label
from fcmi.errors import PACKAGE
from fcmi.files import digest
from fcmi.planning.code import code_fingerprint
from fcmi.planning.notes import read_note, write_note
from fcmi.planning.pools import SUMMARIES
from fcmi.records import Record
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds import AnyLearner
from fcmi.training.kinds.base import Corrections, LearnerSettings

ANSWER = "corrections: "
PROGRAM = (
    "import sys; sys.path.insert(0, sys.argv[1]); import fcmi.planning.inspection as i; i.answer()"
)


class Question(Record):
    learner: AnyLearner
    labels: tuple[Label, ...]


def inspected(
    learner: LearnerSettings, labels: Sequence[Label], files: UserFiles
) -> Corrections | None:
    """None if the learner cannot be built here: it may load only in the training environment.

    The answer is kept until the learner, its files or the labels change.
    """
    if not learner.needs_inspection(labels):
        return Corrections()
    question = Question(learner=learner, labels=tuple(labels))
    code = code_fingerprint(PACKAGE / "training/kinds/estimator.py")
    note = SUMMARIES / f"{digest([question.plain(), files.hashes, code])}.json"
    if read_note(note) is None:
        command = [sys.executable, "-P", "-c", PROGRAM, str(PACKAGE.parent)]
        child = subprocess.run(command, input=question.to_json(), capture_output=True, text=True)
        if ANSWER not in child.stdout:
            return None
        write_note(note, json.loads(child.stdout.rpartition(ANSWER)[2].splitlines()[0]))
    return Corrections.of(read_note(note))


def answer() -> None:
    question = Question.of(json.load(sys.stdin))
    with UserFiles.of(question.learner).in_force(lambda warning: None):
        print(ANSWER + question.learner.corrections(question.labels).to_json())
