"""Draw the ROC curves of an experiment's stores."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from fcmi.plots.settings import Layout
from fcmi.plots.tradeoffs import draw_roc
from fcmi.results import read_csv


def main(
    curves: list[Path], style: list[str], names: list[str], layout: Layout, output: list[Path]
) -> None:
    tables = [read_csv(file).assign(hue=name) for file, name in zip(curves, names, strict=True)]
    draw_roc(pd.concat(tables, ignore_index=True), replace(layout, style=(*style,)), output)
