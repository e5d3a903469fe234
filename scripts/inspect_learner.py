"""Build the learner that standard input describes, and write what the planner must know of it."""

import json
import sys
from pathlib import Path

from fcmi.files import write_text
from fcmi.runs.userfiles import UserFiles
from fcmi.training.repairs import repairs_of
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.planning.inspection import Question


def main(output: Path) -> None:
    question = Question.of(json.load(sys.stdin))
    with UserFiles.of(question.learner).in_force(lambda warning: None):
        write_text(output, repairs_of(question.learner, question.labels).to_json())


run(main)
