"""Estimate every bound of a store."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.estimation.readable import readable
from fcmi.estimation.table import COLUMNS, bounds
from fcmi.files import write_text
from fcmi.store import read_store
from fcmi.tables import with_leading, write_csv


def main(store: Path, position: Json, table: Path, text: Path) -> None:
    dataset = read_store(store)
    rows = bounds(dataset, notes=True)
    write_csv(with_leading(position, rows[COLUMNS]), table)
    write_text(text, readable(rows, dataset))


run(main)
