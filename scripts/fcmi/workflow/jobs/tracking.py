"""Set each bound and measure against the gap. `positions` has the settings of each store."""

from pathlib import Path

from fcmi.answers.tracking import tracking_of
from fcmi.base.records import Json
from fcmi.learners.usercode import load_object
from fcmi.results import write_csv
from fcmi.runs.sources import UserCode
from fcmi.store import read_store
from fcmi.workflow.jobs.own_code import running, subject_of_bounds


def main(
    stores: list[Path], positions: list[Json], epochs: bool, own: Json, own_code: str, output: Path
) -> None:
    with running(UserCode.of_functions(own.values()), own_code, subject_of_bounds(own)):
        functions = {name: load_object(reference) for name, reference in own.items()}
        named = ((store.name, read_store(store)) for store in stores)
        table = tracking_of(named, positions, epochs, functions)
    write_csv(table, output)
