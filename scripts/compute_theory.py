"""Compute the numbers of a figure on exact information or stability."""

from pathlib import Path

from fcmi.csvfiles import write_csv
from fcmi.exact.studies import study_numbers
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run


def main(study: str, settings: Json, output: Path) -> None:
    write_csv(study_numbers(study, settings), output)


run(main)
