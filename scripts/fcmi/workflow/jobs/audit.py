"""Audit a store, and write the attack's metrics and its ROC curve."""

from pathlib import Path

import pandas as pd

from fcmi.auditing.audits import audit
from fcmi.base.files import write_text
from fcmi.base.records import Json
from fcmi.results import with_leading, write_csv
from fcmi.store import read_store


def main(store: Path, position: Json, output: Path, text: Path, roc: Path) -> None:
    found = audit(read_store(store))
    row = position | found.as_columns() | {"note": " ".join(found.caveats)}
    write_csv(pd.DataFrame([row]), output)
    write_text(text, f"{found}\n")
    write_csv(with_leading(position, found.roc), roc)
