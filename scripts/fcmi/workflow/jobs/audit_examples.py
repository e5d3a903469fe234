"""List a store's examples, those that a membership attack exposes most first."""

from pathlib import Path

from fcmi.auditing.audits import audit
from fcmi.data.pool import Pool
from fcmi.results import write_csv
from fcmi.store import read_store


def main(store: Path, pool: Path | None, output: Path) -> None:
    table = audit(read_store(store)).examples
    if pool:
        table["origin"] = Pool.read(pool, inputs=False).origin_of(table["example"])
    write_csv(table, output)
