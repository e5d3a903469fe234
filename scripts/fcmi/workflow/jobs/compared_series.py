"""Set a figure's numbers beside the published ones."""

from pathlib import Path

import pandas as pd

from fcmi.base.records import Json
from fcmi.plots.series import beside_published
from fcmi.plots.settings import Selection
from fcmi.results import read_csv, write_csv
from fcmi.workflow.jobs.series import by_point


def main(
    estimates: list[Path], published: Path, labels: list[Json], selection: Selection, output: Path
) -> None:
    table = pd.concat(by_point(estimates, labels, selection))
    both = beside_published(table, read_csv(published), selection.figure, selection.x, selection.n)
    write_csv(both.assign(reduced=selection.reduced), output)
