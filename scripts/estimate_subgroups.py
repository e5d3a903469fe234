"""Estimate the errors, the gap and the bound of each subgroup, in each store of an experiment."""

from pathlib import Path

import pandas as pd

from fcmi.csvfiles import with_leading, write_csv
from fcmi.data.known import values_of_examples
from fcmi.data.settings import OwnData
from fcmi.estimation.subgroups import subgroups, with_known
from fcmi.records import Json
from fcmi.store import read_store
from fcmi.workflow.jobs.entry import run


def main(
    stores: list[Path], positions: list[Json], sources: list[OwnData], by: str, output: Path
) -> None:
    """`by` is `label`, or a column of each store's source."""
    tables = []
    for index, position in enumerate(positions):
        store, name = read_store(stores[index]), by
        if by != "label":
            store, name = with_known(store, values_of_examples(sources[index], by))
        table = subgroups(store, name)
        tables.append(with_leading(position, table.rename(columns={"n": "n (given)"})))
    write_csv(pd.concat(tables), output)


run(main)
