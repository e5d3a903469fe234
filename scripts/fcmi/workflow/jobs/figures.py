"""The jobs that draw. Each saves its figure in the format of each of its outputs."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from fcmi.base.records import Json
from fcmi.data.pool import Pool
from fcmi.plots.curves import draw_diagnostics, draw_figure, draw_leaks
from fcmi.plots.series import default_curves, plotted_numbers
from fcmi.plots.settings import CORRECTED, Layout
from fcmi.plots.tradeoffs import draw_roc, draw_trade_off
from fcmi.results import read_csv, write_csv


def figure(
    numbers: Path,
    style: list[str],
    text: list[str],
    layout: Layout,
    trade_off: Json | None,
    output: list[Path],
) -> None:
    """Draw a figure from its numbers. The columns in `text` hold names."""
    table, layout = read_csv(numbers, tuple(text)), replace(layout, style=(*style,))
    if trade_off:
        draw_trade_off(table, layout, output, **trade_off)
    else:
        draw_figure(table, layout, output)


def diagnostics(
    masks: Path, pairs: Path, style: list[str], title: str, output: list[Path], numbers: Path
) -> None:
    """Draw estimates against the number of masks, and the information of each pair."""
    table = read_csv(masks)
    curves = default_curves(table)
    corrected = default_curves(table[table["estimator"] == "corrected"])[1]
    curves[2:] = [*({corrected} - set(curves)), CORRECTED + corrected, *curves[2:]]
    shown = plotted_numbers(table, numbers.stem, curves, "masks", None, floors=True)
    write_csv(shown, numbers)
    layout = Layout(title=title, x_label="Masks used", style=(*style,))
    draw_diagnostics(shown, read_csv(pairs), layout, output)


def leaks(
    table: Path, pool: Path, style: list[str], position: Json, title: str, output: list[Path]
) -> None:
    """Draw the pictures that leak the most at an experiment's last point."""
    rows = read_csv(table, text=("label", "group", *position))
    settings = rows[list(position)]
    last, images = rows[(settings == settings.iloc[-1]).all(axis=1)], Pool.read(pool)
    last = last.assign(example=images.first_rows(last["example"].to_numpy()))
    draw_leaks(last, images.x, Layout(title=title, x_label="", style=(*style,)), output)


def roc(
    curves: list[Path], style: list[str], names: list[str], layout: Layout, output: list[Path]
) -> None:
    """Draw the ROC curves of an experiment's stores."""
    tables = [read_csv(file).assign(hue=name) for file, name in zip(curves, names, strict=True)]
    draw_roc(pd.concat(tables, ignore_index=True), replace(layout, style=(*style,)), output)
