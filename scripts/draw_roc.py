"""Draw the ROC curves of an experiment's stores."""

from pathlib import Path

import pandas as pd

from fcmi.csvfiles import read_csv
from fcmi.plotting.roc import draw_roc
from fcmi.plotting.settings import Layout
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run


def main(curves: list[Path], names: list[Json], layout: Layout, output: list[Path]) -> None:
    tables = [read_csv(file).assign(**name) for file, name in zip(curves, names, strict=True)]
    draw_roc(pd.concat(tables, ignore_index=True), layout, output)


run(main)
