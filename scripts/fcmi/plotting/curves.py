"""Curves with bands and floors: the one piece of code behind every figure of the papers."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from fcmi.arguments import type_checked
from fcmi.plotting.names import FLOOR, label
from fcmi.plotting.series import chosen_axis, default_curves, plotted_numbers
from fcmi.plotting.settings import Layout
from fcmi.plotting.style import as_text, legend_and_notes, look, saved_figure, set_title

FLOOR_LINE: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2, "alpha": 0.7}
PUBLISHED_POINT: dict[str, Any] = {"linestyle": "", "markersize": 8, "markerfacecolor": "none"}


@type_checked
def plot(
    table: pd.DataFrame,
    x: str | None = None,
    curves: Sequence[str] | None = None,
    ax: Axes | None = None,
    floors: bool = True,
    names: Mapping[str, str] | None = None,
) -> Axes:
    """Draw a bounds table on `ax`, or on the current axis.

    Args:
        table: From `fcmi.bounds` or `fcmi.convergence`, or several such with a column for x.
        x: That column. By default n, masks or epoch; with none, one bar for each curve.
        curves: Names such as "gap" and "fast_rate:pooled". By default the gap, f-CMI (e-CMI
            where that does not apply) and the pooled fast rate.
        ax: The axis to draw on.
        floors: Whether to draw the shuffled-mask floors.
        names: For the legend, by curve, in place of the usual ones.
    """
    x = chosen_axis(table, x, ("std", "floor") if floors else ("std",))
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.gca()
    curves = curves or default_curves(table)
    numbers = plotted_numbers(table if x else table.assign(n=0), "", curves, x or "n", None, floors)
    if x:
        draw_curves(ax, numbers, x, names=names)
    else:
        _draw_bars(ax, numbers.set_index("series"), curves, names or {})
    if ax.get_legend_handles_labels()[0]:
        ax.legend()
    as_text(ax)
    return ax


def draw_figure(numbers: pd.DataFrame, layout: Layout, paths: Sequence[Path]) -> None:
    panels = [numbers]
    if layout.zoom:
        panels.append(numbers[numbers["series"].str.removeprefix(FLOOR).isin(layout.zoom)])
    order = list(numbers["series"].unique())
    width, height = layout.size or (1.4 + 3.6 * len(panels), 3.5 + 0.09 * len(order))
    with saved_figure(paths, (width, height)) as figure:
        axes = figure.subplots(1, len(panels), squeeze=False)[0]
        for ax, shown in zip(axes, panels, strict=True):
            draw_curves(ax, shown, layout.x_label, layout.even, order, layout.names)
            ax.set_ylabel(layout.y_label)
            if layout.log_x:
                use_log_x(ax, shown["x"].unique())
            if layout.log_y:
                use_log_y(ax)
            if layout.x_limits:
                ax.set_xlim(*layout.x_limits)
        if layout.y_limits:
            axes[0].set_ylim(*layout.y_limits)
        if not layout.bare:
            set_title(figure, layout.title)
        legend_and_notes(figure, "" if layout.bare else layout.note, layout.warning)


def draw_curves(
    ax: Axes,
    numbers: pd.DataFrame,
    x_label: str,
    even: bool = False,
    order: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
) -> None:
    """`numbers` has series, x, value, std and, optionally, published. `order` fixes the colours."""
    order = [name for name in order or numbers["series"].unique() if not name.startswith(FLOOR)]
    least = 0 if numbers["value"].min() >= 0 else -np.inf
    numbers = numbers.assign(x=_positions(ax, numbers["x"], even)).sort_values("x", kind="stable")
    for index, name in enumerate(order):
        rows, style = numbers[numbers["series"] == name], look(index)
        if "published" in rows:
            ax.plot(rows["x"], rows["published"], **style, **PUBLISHED_POINT)
        rows, floor = rows.dropna(subset="value"), numbers[numbers["series"] == FLOOR + name]
        x, value, std = (rows[column].to_numpy(float) for column in ("x", "value", "std"))
        # Matplotlib leaves a label out of the legend if it begins with an underscore.
        text = re.sub("^_", "\N{ZERO WIDTH SPACE}_", label(name, order, names or {}))
        (line,) = ax.plot(x, value, label=text, markersize=4.5, **style)
        lower = np.maximum(value - std, least)
        ax.fill_between(x, lower, value + std, color=style["color"], alpha=0.15, linewidth=0)
        if len(x) == 1:  # A band needs two points.
            ax.errorbar(x, value, [value - lower, std], color=style["color"], alpha=0.4)
        floor_marker = "_" if len(floor) == 1 else ""
        ax.plot(floor["x"], floor["value"], color=style["color"], marker=floor_marker, **FLOOR_LINE)
    if numbers["series"].str.startswith(FLOOR).any():
        ax.plot([], [], color="0.3", label="Floor (shuffled masks)", **FLOOR_LINE)
    if "published" in numbers:
        ax.plot([], [], color="0.3", marker="o", label="Published", **PUBLISHED_POINT)
    ax.set(xlabel={"epoch": "Epoch"}.get(x_label, x_label), ylabel="Error")
    if least == 0:  # A limit that was set would still hold after a change to a log scale.
        line.sticky_edges.y.append(0)
        ax.update_datalim([(0, 0)], updatex=False)
        ax.autoscale_view()


def use_log_y(ax: Axes) -> None:
    """With plain numbers: the usual labels are mathematics, which is off for users' sake."""
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if _decades(ax) < 3 else (1,)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")


def _decades(ax: Axes) -> float:
    low, high = ax.get_ylim()
    return float(np.log10(high / low))


def use_log_x(ax: Axes, ticks: Sequence[float] | np.ndarray) -> None:
    ax.set_xscale("log")
    ax.set_xticks(ticks)
    ax.minorticks_off()
    ax.xaxis.set_major_formatter("{x:g}")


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


def _draw_bars(
    ax: Axes, numbers: pd.DataFrame, curves: Sequence[str], names: Mapping[str, str]
) -> None:
    rows, labels = numbers.loc[list(curves)], [label(name, curves, names) for name in curves]
    colours = [look(index)["color"] for index in range(len(curves))]
    ax.barh(labels, rows["value"], xerr=rows["std"].fillna(0), color=colours, alpha=0.8)
    floors = numbers["value"].reindex([FLOOR + name for name in curves])
    if floors.notna().any():
        ax.plot(floors, labels, "kD", markerfacecolor="white", label="Floor (shuffled masks)")
    ax.set_xlabel("Error")
    ax.yaxis.set_inverted(True)
