"""Estimate every bound of a store."""

from contextlib import ExitStack
from pathlib import Path

from fcmi.csvfiles import with_leading, write_csv
from fcmi.estimation.readable import readable
from fcmi.estimation.table import COLUMNS, bounds
from fcmi.files import write_text
from fcmi.records import Json
from fcmi.runs.userfiles import UserFiles
from fcmi.store import read_store
from fcmi.training.usercode import load_object
from fcmi.workflow.jobs.entry import run


def main(store: Path, position: Json, estimate: str, own: Json, table: Path, text: Path) -> None:
    dataset = read_store(store)
    corrected = estimate == "corrected"
    with ExitStack() as stack:
        for reference in own["functions"].values():
            stack.enter_context(UserFiles.of_code(reference).in_force(print))
        functions = {name: load_object(reference) for name, reference in own["functions"].items()}
        rows = bounds(dataset, notes=True, corrected=corrected, own=functions)
    write_csv(with_leading(position, rows[COLUMNS]), table)
    write_text(text, readable(rows, dataset, corrected))


run(main)
