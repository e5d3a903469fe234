"""Audit a store: its figures, its ROC curve, and the risk to each example."""

from pathlib import Path

import pandas as pd

from fcmi.auditing.report import audit
from fcmi.csvfiles import with_leading, write_csv
from fcmi.data.pool import Pool
from fcmi.files import write_text
from fcmi.records import Json
from fcmi.store import read_store
from fcmi.workflow.jobs.entry import run


def main(
    store: Path, pool: Path | None, position: Json, row: Path, text: Path, examples: Path, roc: Path
) -> None:
    found = audit(read_store(store))
    write_csv(pd.DataFrame([position | found.as_columns()]), row)
    write_text(text, f"{found}\n")
    write_csv(with_leading(position, found.roc), roc)
    table = found.examples
    if pool:
        rows = Pool.read(pool, inputs=False)
        table = table.assign(origin=rows.origin[rows.first_rows(table["example"].to_numpy())])
    write_csv(table, examples)


run(main)
