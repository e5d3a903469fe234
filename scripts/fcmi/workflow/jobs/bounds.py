"""Estimate every bound of a store, and the user's `own`, whose fingerprint is `own_code`."""

from pathlib import Path

from fcmi.base.files import write_text
from fcmi.base.records import Json
from fcmi.estimation import tables
from fcmi.learners.usercode import load_object
from fcmi.results import with_leading, write_csv
from fcmi.runs.sources import UserCode
from fcmi.store import read_store
from fcmi.workflow.jobs.own_code import running, subject_of_bounds


def main(
    store: Path, position: Json, estimate: str, own: Json, own_code: str, output: Path, text: Path
) -> None:
    dataset, corrected = read_store(store), estimate == "corrected"
    with running(UserCode.of_functions(own.values()), own_code, subject_of_bounds(own)):
        functions = {name: load_object(reference) for name, reference in own.items()}
        rows = tables.bounds(dataset, notes=True, corrected=corrected, own=functions)
    write_csv(with_leading(position, rows), output)
    write_text(text, tables.format_bounds(rows, dataset, corrected))
