"""Compute the numbers of a figure on exact information or stability."""

from pathlib import Path

from fcmi.base.records import Json
from fcmi.exact.studies import study_numbers
from fcmi.results import write_csv


def main(name: str, arguments: Json, output: Path) -> None:
    write_csv(study_numbers(name, arguments), output)
