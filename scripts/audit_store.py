"""Audit a store: its figures and its ROC curve."""

from pathlib import Path

import pandas as pd

from fcmi.auditing.report import audit
from fcmi.csvfiles import with_leading, write_csv
from fcmi.files import write_text
from fcmi.records import Json
from fcmi.store import read_store
from fcmi.workflow.jobs.entry import run


def main(store: Path, position: Json, row: Path, text: Path, roc: Path) -> None:
    found = audit(read_store(store))
    write_csv(pd.DataFrame([position | found.as_columns()]), row)
    write_text(text, f"{found}\n")
    write_csv(with_leading(position, found.roc), roc)


run(main)
