"""Estimate every bound of a store."""

from pathlib import Path

from fcmi.estimation.readable import readable
from fcmi.estimation.table import COLUMNS, bounds
from fcmi.files import write_text
from fcmi.planning.csvfiles import with_leading, write_csv
from fcmi.planning.entry import run
from fcmi.records import Json
from fcmi.store import read_store


def main(store: Path, position: Json, table: Path, text: Path) -> None:
    dataset = read_store(store)
    rows = bounds(dataset, notes=True)
    write_csv(with_leading(position, rows[COLUMNS]), table)
    write_text(text, readable(rows, dataset))


run(main)
