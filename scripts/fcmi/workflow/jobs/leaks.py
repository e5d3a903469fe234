"""List the examples that leak the most in each store of an experiment."""

from pathlib import Path

import pandas as pd

from fcmi.base.records import Json
from fcmi.data.pool import Pool
from fcmi.estimation import tables
from fcmi.estimation.stores import class_names
from fcmi.results import with_leading, write_csv
from fcmi.store import read_store

LEAKS_PER_STORE = 100


def main(stores: list[Path], pools: list[Path], positions: list[Json], output: Path) -> None:
    parts = []
    for index, store in enumerate(stores):
        table = tables.leaks(dataset := read_store(store)).head(LEAKS_PER_STORE)
        if pools:
            table["origin"] = Pool.read(pools[index], inputs=False).origin_of(table["example"])
        if "label" in table:
            table["label"] = class_names(dataset)[table["label"]]
        parts.append(with_leading(positions[index], table))
    write_csv(pd.concat(parts), output)
