"""Write a store's row of its study's table."""

from pathlib import Path

from fcmi.csvfiles import with_leading, write_csv
from fcmi.records import Json
from fcmi.store import read_store
from fcmi.studies import study
from fcmi.workflow.jobs.entry import run


def main(store: Path, position: Json, output: Path) -> None:
    row = study([read_store(store)])
    settings = {name: value for name, value in position.items() if name != "n"}
    write_csv(with_leading(settings, row).assign(store=store.as_posix()), output)


run(main)
