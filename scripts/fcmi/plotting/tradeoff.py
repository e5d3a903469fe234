"""The trade-off, over a study's settings, between the test error and a bound or an attack."""

import warnings
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.plotting.axes import use_log_y
from fcmi.plotting.names import TRADED
from fcmi.plotting.settings import Layout
from fcmi.plotting.style import (
    add_key,
    as_text,
    current_axis,
    hue_name,
    legend_and_notes,
    saved_figure,
    set_title,
    unused_looks,
)
from fcmi.plotting.values import as_shown, few_of, in_order, readable, with_columns

ERROR = "test_error"
RING: dict[str, Any] = {"color": "0.1", "marker": "o", "markersize": 12, "fillstyle": "none"}
FRONT: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8, "drawstyle": "steps-post"}
BAR: dict[str, Any] = {"alpha": 0.35, "linewidth": 1.2}
DIRECTIONS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
DISTANCES = (5, 12, 22, 36)
"""Where a point's text is tried, in points. From the second on, a line leads to it."""


@type_checked
def trade_off(
    table: pd.DataFrame,
    y: str = "bound",
    *,
    hue: str | None = None,
    label: str | Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row of a study, and ring those that no other beats on both axes.

    Args:
        table: From `fcmi.study`.
        y: The column to set against the test error, such as "bound", "auc" or "tpr_1".
        hue: A column, such as the learner, each of whose values gets a colour and a marker.
        label: The columns to write beside each point. By default the other settings that vary.
        ax: The axis to draw on, in place of the current one.
    """
    points, written = _points(table, y, hue, label)
    ax = ax or current_axis()
    _draw(ax, points, y, hue or "", written)
    ax.legend(fontsize="small")
    as_text(ax)
    _write_beside(ax, points)
    if lacking := _without_value(points, y):
        warnings.warn(lacking, stacklevel=3)
    return ax


def draw_trade_off(
    table: pd.DataFrame,
    layout: Layout,
    paths: Sequence[Path],
    y: str,
    hue: str | None = None,
    label: str | Sequence[str] | None = None,
) -> None:
    points, written = _points(table, y, hue, label)
    width, height = layout.size or (5.4, 4.4 + 0.09 * points["hue"].nunique())
    with saved_figure(paths, (width, height)) as figure:
        ax = figure.subplots()
        _draw(ax, points, y, layout.hue_label, written)
        ax.set(xlabel=layout.x_label or ax.get_xlabel(), ylabel=layout.y_label or ax.get_ylabel())
        if layout.log_x:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter("")
        if layout.log_y:
            use_log_y(ax)
        ax.set(xlim=layout.x_limits or ax.get_xlim(), ylim=layout.y_limits or ax.get_ylim())
        if not layout.bare:
            set_title(figure, layout.title)
        warning = f"{layout.warning} {_without_value(points, y)}".strip()
        legend_and_notes(figure, "" if layout.bare else layout.note, warning)
        _write_beside(ax, points)


def unbeaten(table: pd.DataFrame, y: str) -> pd.Series:
    """Whether no other row is as low on both the test error and `y`, and lower on one."""
    both = table[[ERROR, y]].to_numpy(float, na_value=np.nan)
    is_beaten = [((both <= row).all(1) & (both < row).any(1)).any() for row in both]
    return pd.Series(~np.array(is_beaten, bool) & ~np.isnan(both).any(1), table.index)


def _points(
    table: pd.DataFrame, y: str, hue: str | None, label: str | Sequence[str] | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each point, and the columns behind its text."""
    if y in TRADED.keys() - {"bound", "gap"} and y not in table:
        raise FcmiError(f"the table has no column {y!r}, which needs a study with scores")
    given = [label] if isinstance(label, str) else label
    table = with_columns(table, [ERROR, y, hue, *(given or ())])
    if (
        not pd.api.types.is_numeric_dtype(table[y])
        or not table[[ERROR, y]].notna().all(axis=1).any()
    ):
        raise FcmiError(f"no row of the table has a number for both {ERROR} and {y}")
    settings = table.loc[:, :"n"] if "n" in table else table.iloc[:, :0]
    varying = [name for name in settings if name != hue and as_shown(table[name]).nunique() > 1]
    written = list(varying if given is None else given)
    ends = {
        f"{axis}{end}": table.get(f"{name}{end}", np.nan)
        for axis, name in (("x", ERROR), ("y", y))
        for end in ("", "_low", "_high")
    }
    texts = [", ".join(readable(table[name][row]) for name in written) for row in table.index]
    points = pd.DataFrame(ends).astype(float).assign(text=texts, unbeaten=unbeaten(table, y))
    return points.assign(hue=as_shown(table[hue]) if hue else ""), written


def _draw(ax: Axes, points: pd.DataFrame, y: str, hue_label: str, written: Sequence[str]) -> None:
    hues, shown = in_order(points["hue"]), points.dropna(subset=["x", "y"])
    for hue, look in zip(hues, unused_looks(ax, len(hues)), strict=True):
        rows, name = shown[shown["hue"] == hue], hue_name(hue_label, hue) if hue != "" else None
        ax.hlines(rows["y"], rows["x_low"], rows["x_high"], look["color"], **BAR)
        ax.vlines(rows["x"], rows["y_low"], rows["y_high"], look["color"], **BAR)
        ax.plot(rows["x"], rows["y"], linestyle="", markersize=5.5, label=name, zorder=3, **look)
    front = shown[shown["unbeaten"]].sort_values("x")
    ax.plot(front["x"], front["y"], **RING, **FRONT)
    add_key(ax, "No other beats it on both", **RING | {"markersize": 9}, **FRONT)
    if shown[["x_low", "y_low"]].notna().any(axis=None):
        add_key(ax, "95% intervals", color="0.3", **BAR)
    if written:
        add_key(ax, f"Text: {', '.join(map(str, written))}", linestyle="")
    ax.set(xlabel="Test error", ylabel=TRADED.get(y, y))
    ax.margins(0.08)


def _write_beside(ax: Axes, points: pd.DataFrame) -> None:
    """Each text goes to the nearest of the places where it covers the least."""
    shown = points.dropna(subset=["x", "y"]).sort_values("unbeaten", ascending=False, kind="stable")
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    scale = ax.figure.dpi / 72
    centres = ax.transData.transform(shown[["x", "y"]])
    taken = [Bbox([centre - 3.5 * scale, centre + 3.5 * scale]) for centre in centres]
    taken += [legend.get_window_extent()] if (legend := ax.get_legend()) else []
    for row, centre in zip(shown.to_dict("records"), centres, strict=True):
        if not row["text"]:
            continue
        style: dict[str, Any] = {"fontsize": "x-small", "parse_math": False, "color": "0.15"}
        words = fill(row["text"], 26)
        trial = ax.text(0, 0, words, **style)
        half = np.array(trial.get_window_extent().size) / 2
        trial.remove()
        places = []
        for distance, direction in product(DISTANCES, np.array(DIRECTIONS)):
            offset = direction * (half + distance * scale)
            box = Bbox([centre + offset - half, centre + offset + half]).padded(scale)
            is_outside = not all(ax.bbox.contains(*corner) for corner in box.corners())
            places.append((box.count_overlaps(taken) + 3 * is_outside, distance, offset, box))
        _, distance, offset, box = min(places, key=lambda place: place[:2])
        taken.append(box)
        leader = {"arrowstyle": "-", "color": "0.5", "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
        ax.annotate(
            words,
            (row["x"], row["y"]),
            tuple(offset / scale),
            textcoords="offset points",
            ha="center",
            va="center",
            arrowprops=leader if distance > DISTANCES[0] else None,
            in_layout=False,
            **style,
        )


def _without_value(points: pd.DataFrame, y: str) -> str:
    rows = points[points[["x", "y"]].isna().any(axis=1)]
    names = [
        ", ".join(filter(None, [readable(row["hue"]), row["text"]])) or f"row {number + 1}"
        for number, row in rows.to_dict("index").items()
    ]
    return f"Not drawn, as they have no {ERROR} or {y}: {few_of(names)}." if names else ""
