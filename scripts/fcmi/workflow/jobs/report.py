"""Write the report of one store: the page to hand over."""

from pathlib import Path

from fcmi.answers.report import report
from fcmi.store import read_store


def main(store: Path, title: str, output: Path) -> None:
    report(read_store(store), output, title=title)
