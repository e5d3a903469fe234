"""Take a trade-off's numbers from the rows of its stores."""

from pathlib import Path

import pandas as pd

from fcmi.base.records import Json
from fcmi.plots.series import pareto_front
from fcmi.results import read_csv, with_leading, write_csv


def main(rows: list[Path], labels: list[Json], columns: Json, output: Path) -> None:
    tables = [read_csv(file).loc[:, "n":] for file in rows]  # `labels` replace the earlier columns.
    table = pd.concat(map(with_leading, labels, tables), ignore_index=True)
    write_csv(table.assign(unbeaten=pareto_front(table, columns["y"], columns["x"])), output)
