"""List the examples that leak the most in each store of an experiment."""

from pathlib import Path

import pandas as pd

from fcmi.csvfiles import with_leading, write_csv
from fcmi.data.pool import Pool
from fcmi.estimation.pairs import leaks
from fcmi.records import Json
from fcmi.store import read_store
from fcmi.workflow.jobs.entry import run

ROWS_A_STORE = 100


def main(stores: list[Path], pools: list[Path], positions: list[Json], output: Path) -> None:
    tables = []
    for index, store in enumerate(stores):
        table = leaks(read_store(store)).head(ROWS_A_STORE)
        if pools:
            pool = Pool.read(pools[index], inputs=False)
            table = table.assign(origin=pool.origin[pool.first_rows(table["example"].to_numpy())])
            if "label" in table:
                table["label"] = pool.names[table["label"]]
        tables.append(with_leading(positions[index], table))
    write_csv(pd.concat(tables), output)


run(main)
