"""Curves with bands and floors: the one piece of code behind every figure of the papers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.plotting.series import FLOOR, default_curves, plotted_numbers
from fcmi.plotting.settings import Layout
from fcmi.plotting.style import label, legend_and_notes, look, saved_figure

FLOOR_LINE: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2, "alpha": 0.7}
PUBLISHED_POINT: dict[str, Any] = {"linestyle": "", "markersize": 8, "markerfacecolor": "none"}


@type_checked
def plot(
    table: pd.DataFrame,
    x: str | None = None,
    curves: Sequence[str] | None = None,
    ax: Axes | None = None,
    floors: bool = True,
) -> Axes:
    """Draw a bounds table on `ax`, or on the current axis.

    Args:
        table: From `fcmi.bounds` or `fcmi.convergence`, or several such with a column for x.
        x: That column. By default n, masks or epoch; with none, one bar for each curve.
        curves: Names such as "gap" and "fast_rate:pooled". By default the gap, f-CMI (e-CMI
            where that does not apply) and the pooled fast rate.
        ax: The axis to draw on.
        floors: Whether to draw the shuffled-mask floors.
    """
    if lacking := [
        c
        for c in ("bound", "scope", "epoch", "value", "std", floors and "floor", x)
        if c and c not in table
    ]:
        raise FcmiError(f"the table has no column {lacking[0]!r}, only {list(table.columns)}")
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.gca()
    curves = curves or default_curves(table)
    x = x or next(
        (c for c in ("n", "masks", "epoch") if c in table and table[c].notna().any()), None
    )
    numbers = plotted_numbers(table if x else table.assign(n=0), "", curves, x or "n", None, floors)
    if x:
        draw_curves(ax, numbers, x)
    else:
        _draw_bars(ax, numbers.set_index("series"), curves)
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    return ax


def draw_figure(numbers: pd.DataFrame, layout: Layout, paths: Sequence[Path]) -> None:
    panels = [numbers]
    if layout.zoom:
        panels.append(numbers[numbers["series"].str.removeprefix(FLOOR).isin(layout.zoom)])
    names = list(numbers["series"].unique())
    height = 3.5 + 0.09 * len(names)
    with saved_figure(paths, (1.4 + 3.6 * len(panels), height)) as figure:
        axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for ax, shown in zip(axes, panels, strict=True):
            draw_curves(ax, shown, layout.x_label, layout.even, names)
            ax.set_ylabel(layout.y_label)
            if layout.log_x:
                use_log_x(ax, shown["x"].unique())
        figure.suptitle(layout.title, fontsize="medium", wrap=True)
        legend_and_notes(figure, layout.note, layout.warning)


def draw_curves(
    ax: Axes, numbers: pd.DataFrame, x_label: str, even: bool = False, names: Sequence[str] = ()
) -> None:
    """`numbers` has series, x, value, std and, optionally, published. `names` fixes the colours."""
    names = [name for name in names or numbers["series"].unique() if not name.startswith(FLOOR)]
    numbers = numbers.assign(x=_positions(ax, numbers["x"], even)).sort_values("x", kind="stable")
    for index, name in enumerate(names):
        rows, style = numbers[numbers["series"] == name], look(index)
        if "published" in rows:
            ax.plot(rows["x"], rows["published"], **style, **PUBLISHED_POINT)
        rows, floor = rows.dropna(subset="value"), numbers[numbers["series"] == FLOOR + name]
        x, value, std = (rows[column].to_numpy(float) for column in ("x", "value", "std"))
        ax.plot(x, value, label=label(name, names), markersize=4.5, **style)
        ax.fill_between(x, value - std, value + std, color=style["color"], alpha=0.15, linewidth=0)
        if len(x) == 1:  # A band needs two points.
            ax.errorbar(x, value, std, color=style["color"], alpha=0.4)
        floor_marker = "_" if len(floor) == 1 else ""
        ax.plot(floor["x"], floor["value"], color=style["color"], marker=floor_marker, **FLOOR_LINE)
    if numbers["series"].str.startswith(FLOOR).any():
        ax.plot([], [], color="0.3", label="Floor (shuffled masks)", **FLOOR_LINE)
    if "published" in numbers:
        ax.plot([], [], color="0.3", marker="o", label="Published", **PUBLISHED_POINT)
    ax.set(xlabel={"epoch": "Epoch"}.get(x_label, x_label), ylabel="Error")
    if numbers["value"].min() >= 0:
        ax.set_ylim(bottom=0)


def use_log_x(ax: Axes, ticks: Sequence[float] | np.ndarray) -> None:
    ax.set_xscale("log")
    ax.set_xticks(ticks)
    ax.minorticks_off()
    ax.xaxis.set_major_formatter(ScalarFormatter())


def _positions(ax: Axes, x: pd.Series, even: bool) -> pd.Series:
    """Where each x goes. Text, and any x if `even`, is evenly spaced by the values listed."""
    numeric = x.dtype.kind in "iuf"
    listed = sorted(x.unique()) if numeric else list(x.unique())
    if even or not numeric:
        ax.set_xticks(range(len(listed)), [f"{v:g}" if numeric else str(v) for v in listed])
        return x.map({value: index for index, value in enumerate(listed)})
    if len(listed) <= 10 and len(set(np.diff(listed).round(9))) <= 1:
        ax.set_xticks(listed)
    elif x.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return x


def _draw_bars(ax: Axes, numbers: pd.DataFrame, curves: Sequence[str]) -> None:
    rows, labels = numbers.loc[list(curves)], [label(name, curves) for name in curves]
    colours = [look(index)["color"] for index in range(len(curves))]
    ax.barh(labels, rows["value"], xerr=rows["std"].fillna(0), color=colours, alpha=0.8)
    floors = numbers["value"].reindex([FLOOR + name for name in curves])
    if floors.notna().any():
        ax.plot(floors, labels, "kD", markerfacecolor="white", label="Floor (shuffled masks)")
    ax.set_xlabel("Error")
    ax.yaxis.set_inverted(True)
