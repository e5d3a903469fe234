"""Write a store's row of its study's table. `position` names the store's settings."""

from pathlib import Path

from fcmi.answers.studies import study
from fcmi.base.records import Json
from fcmi.base.redaction import short_path
from fcmi.results import with_leading, write_csv
from fcmi.store import read_store


def main(store: Path, position: Json, output: Path) -> None:
    settings = {name: value for name, value in position.items() if name != "n"}
    row = with_leading(settings, study([read_store(store)]))
    write_csv(row.assign(store=short_path(store.as_posix())), output)
