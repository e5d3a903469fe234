"""The job that writes the page to hand over."""

from pathlib import Path

from fcmi.answers.report import report
from fcmi.store import read_store


def page(store: Path, title: str, output: Path) -> None:
    """Write the report of one store."""
    report(read_store(store), output, title=title)
