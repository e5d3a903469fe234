"""Compute the numbers of a figure on exact information or stability."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.exact.studies import study_numbers
from fcmi.tables import write_csv


def main(study: str, settings: Json, output: Path) -> None:
    write_csv(study_numbers(study, settings), output)


run(main)
