"""List a store's examples, those that a membership attack exposes most first."""

from pathlib import Path

from fcmi.auditing.report import audit
from fcmi.csvfiles import write_csv
from fcmi.data.pool import Pool
from fcmi.store import read_store
from fcmi.workflow.jobs.entry import run


def main(store: Path, pool: Path | None, output: Path) -> None:
    table = audit(read_store(store)).examples
    if pool:
        rows = Pool.read(pool, inputs=False)
        table = table.assign(origin=rows.origin[rows.first_rows(table["example"].to_numpy())])
    write_csv(table, output)


run(main)
