"""Figures of trade-offs: the test error against a bound or an attack, and an attack's ROC curve."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.transforms import Bbox

from fcmi.base.errors import FcmiError
from fcmi.base.validation import type_checked
from fcmi.plots.axes import (
    AUC_OF_CHANCE,
    CHANCE,
    apply_labels_and_limits,
    use_log_y,
    wrapped,
)
from fcmi.plots.legends import add_legend, add_legend_entry, finish, hue_name
from fcmi.plots.palettes import recoloured, unused_styles
from fcmi.plots.series import (
    ERROR,
    beats_baseline,
    first_few,
    in_order,
    numbers_or_names,
    pareto_front,
    value_text,
    with_columns,
)
from fcmi.plots.settings import TRADE_OFF_LABELS, Layout, error_label
from fcmi.plots.style import saved_figure
from fcmi.results import WIDE_SUFFIXES

RING: dict[str, Any] = {"color": "0.1", "marker": "o", "markersize": 12, "fillstyle": "none"}
FRONT: dict[str, Any] = {"linestyle": "--", "linewidth": 0.8, "drawstyle": "steps-post"}
BAR: dict[str, Any] = {"alpha": 0.35, "linewidth": 1.2}
DIRECTIONS = ((1, 1), (-1, 1), (1, -1), (-1, -1))
DISTANCES = (5, 12, 22, 36)
"""The distances, in points, at which a text is tried. From the second on, a line leads to it."""
BALANCED = "Balanced test error"
LEAST_RATE = 1e-5
ROC_POINTS, ROC_MARKERS = 400, 6


@type_checked
def trade_off(
    table: pd.DataFrame,
    y: str = "bound",
    *,
    x: Literal["test_error", "balanced_error"] = "test_error",
    hue: str | None = None,
    label: str | Sequence[str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row of a study, and ring its Pareto front: those that no other beats on both axes.

    A row whose error is not clearly below the baseline's is never ringed.

    Args:
        table: From `fcmi.study`.
        y: The column to set against the test error, such as "bound", "auc" or "tpr_1".
        x: For imbalanced classes, "balanced_error" in place of the test error.
        hue: A column, such as the learner, each of whose values gets a colour and a marker.
        label: The columns to write beside each point. By default the other settings that vary.
        ax: The axis to draw on, in place of the current one.

    Returns:
        The axis. The texts are placed for its present size, so set that first.

    Example:
        >>> ax = fcmi.trade_off(fcmi.study({"tree": store}), y="auc")
        >>> ax.get_ylabel()
        'Attack AUC'
    """
    points, written = _points(table, x, y, hue, label)
    ax = ax or plt.gca()
    _draw_points(ax, points, y, hue or "", written)
    ax.set_xlabel("Test error" if x == ERROR else BALANCED)
    add_legend(ax, fontsize="small")
    _label_points(ax, points)
    if lacking := _without_value(points, x, y):
        warnings.warn(lacking, stacklevel=3)
    return ax


def draw_trade_off(
    table: pd.DataFrame,
    layout: Layout,
    paths: Sequence[Path],
    y: str,
    hue: str | None = None,
    label: str | Sequence[str] | None = None,
    x: str = ERROR,
) -> None:
    """Save the figure of `trade_off`, in each path's format."""
    points, written = _points(table, x, y, hue, label)
    size = 5.4, 4.4 + 0.09 * points["hue"].nunique()
    with saved_figure(paths, size, layout) as (figure, colors):
        ax = figure.subplots()
        _draw_points(ax, points, y, layout.hue_label, written, colors)
        ax.set_xlabel(error_label(layout.loss_label, "Test error") if x == ERROR else BALANCED)
        if layout.log_x:
            ax.set_xscale("log")
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter("")
        if layout.log_y:
            use_log_y(ax)
        apply_labels_and_limits(ax, layout)
        finish(figure, layout, warning=_without_value(points, x, y))
        _label_points(ax, points, layout.math)


def _points(
    table: pd.DataFrame, x: str, y: str, hue: str | None, label: str | Sequence[str] | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each point, and the columns behind its text."""
    if y in TRADE_OFF_LABELS.keys() - {"bound", "gap"} and y not in table:
        raise FcmiError(f"the table has no column {y!r}, which needs a study with scores")
    given = [label] if isinstance(label, str) else label
    table = with_columns(table, [x, y, hue, *(given or ())])
    if not pd.api.types.is_numeric_dtype(table[y]) or not table[[x, y]].notna().all(axis=1).any():
        raise FcmiError(f"no row of the table has a number for both {x} and {y}")
    settings = table.loc[:, :"n"] if "n" in table else table.iloc[:, :0]
    varying = [
        name for name in settings if name != hue and numbers_or_names(table[name]).nunique() > 1
    ]
    written = list(varying if given is None else given)
    ends = {
        f"{axis}{end}": table.get(f"{name}{end}", np.nan)
        for axis, name in (("x", x), ("y", y))
        for end in WIDE_SUFFIXES.values()
    }
    texts = [", ".join(value_text(table[name][row]) for name in written) for row in table.index]
    points = pd.DataFrame(ends).astype(float).assign(text=texts, unbeaten=pareto_front(table, y, x))
    points["is_useful"] = beats_baseline(table, x)
    return points.assign(hue=numbers_or_names(table[hue]) if hue else ""), written


def _draw_points(
    ax: Axes, points: pd.DataFrame, y: str, hue_label: str, written: list[str], colors: Any = None
) -> None:
    hues, shown = in_order(points["hue"]), points.dropna(subset=["x", "y"])
    styles = recoloured(unused_styles(ax, len(hues)), [*map(value_text, hues)], colors)
    for hue, look in zip(hues, styles, strict=True):
        rows, name = shown[shown["hue"] == hue], hue_name(hue_label, hue) if hue != "" else None
        ax.hlines(rows["y"], rows["x_low"], rows["x_high"], look["color"], **BAR)
        ax.vlines(rows["x"], rows["y_low"], rows["y_high"], look["color"], **BAR)
        ax.plot(rows["x"], rows["y"], linestyle="", label=name, zorder=3, **look)
    front = shown[shown["unbeaten"]].sort_values("x")
    ax.plot(front["x"], front["y"], **RING, **FRONT)
    if front.empty:
        add_legend_entry(ax, "None clearly beats\nthe baseline", linestyle="")
    else:
        among = "" if shown["is_useful"].all() else " of those\nthat beat the baseline"
        add_legend_entry(ax, f"Pareto front{among}", **RING | {"markersize": 9}, **FRONT)
    if shown[["x_low", "y_low"]].notna().any(axis=None):
        add_legend_entry(ax, "95% intervals", color="0.3", **BAR)
    if y == "auc":
        ax.axhline(0.5, **CHANCE)
        add_legend_entry(ax, AUC_OF_CHANCE, **CHANCE)
    if written:
        add_legend_entry(ax, f"Text: {', '.join(map(str, written))}", linestyle="")
    ax.set_ylabel(TRADE_OFF_LABELS.get(y, y))
    ax.margins(0.08)


def _label_points(ax: Axes, points: pd.DataFrame, math: bool = False) -> None:
    """Write each point's text at the nearest of the places where it covers the least."""
    shown = points.dropna(subset=["x", "y"]).sort_values("unbeaten", ascending=False, kind="stable")
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    scale = ax.figure.dpi / 72
    centres = ax.transData.transform(shown[["x", "y"]])
    taken = [Bbox([centre - 3.5 * scale, centre + 3.5 * scale]) for centre in centres]
    taken += [legend.get_window_extent()] if (legend := ax.get_legend()) else []
    for row, centre in zip(shown.to_dict("records"), centres, strict=True):
        if not row["text"]:
            continue
        style: dict[str, Any] = {"fontsize": "x-small", "parse_math": math, "color": "0.15"}
        words = wrapped(row["text"], 26)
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


def _without_value(points: pd.DataFrame, x: str, y: str) -> str:
    """A sentence on the rows that cannot be drawn, or an empty string."""
    rows = points[points[["x", "y"]].isna().any(axis=1)]
    names = [
        ", ".join(filter(None, [value_text(row["hue"]), row["text"]])) or f"row {number + 1}"
        for number, row in rows.to_dict("index").items()
    ]
    return f"Not drawn, as they have no {x} or {y}: {first_few(names)}." if names else ""


@type_checked
def plot_roc(audits: Any, ax: Axes | None = None) -> Axes:
    """Draw the ROC curves of audits, with the line of chance.

    Args:
        audits: What `fcmi.audit` returned, or a mapping from names to several such.
        ax: The axis to draw on, in place of the current one. A further call adds to it.

    Returns:
        The axis.

    Example:
        >>> ax = fcmi.plot_roc({"LiRA": fcmi.audit(store, attack="lira")})
        >>> ax.get_xscale()
        'log'
    """
    named = audits if isinstance(audits, Mapping) else {getattr(audits, "attack", ""): audits}
    if not len(named) or not all(hasattr(audit, "roc") for audit in named.values()):
        raise FcmiError("audits: give what fcmi.audit returned, or a mapping from names to such")
    ax = ax or plt.gca()
    _draw_roc_curves(ax, [(hue_name("", name), audit.roc) for name, audit in named.items()])
    add_legend(ax, fontsize="small", loc="lower right")
    return ax


def draw_roc(table: pd.DataFrame, layout: Layout, paths: Sequence[Path]) -> None:
    """Save a ROC curve for each value of the column `hue`, from the columns fpr and tpr."""
    formats = FigureCanvasBase.get_supported_filetypes()
    if unknown := [path for path in paths if path.suffix[1:].lower() not in formats]:
        raise FcmiError(f"{unknown[0]}: a figure's name must end in .pdf, .png or .svg")
    curves = table.groupby("hue", sort=False, dropna=False)
    with saved_figure(paths, (3.8, 4.1 + 0.1 * curves.ngroups), layout) as (figure, colors):
        ax = figure.subplots()
        named = [(hue_name(layout.hue_label, value), curve) for value, curve in curves]
        _draw_roc_curves(ax, named, colors)
        apply_labels_and_limits(ax, layout)
        finish(figure, layout)


def _draw_roc_curves(ax: Axes, curves: list[tuple[str, pd.DataFrame]], colors: Any = None) -> None:
    """Draw named curves on log-log axes. Each starts at its finest step, and is linear in a tie."""
    least = ax.get_xlim()[0] if ax.get_xscale() == "log" else 0.01
    styles = recoloured(unused_styles(ax, len(curves)), [name for name, _ in curves], colors)
    for index, (name, curve) in enumerate(curves):
        fpr, tpr = curve["fpr"].to_numpy(), curve["tpr"].to_numpy()
        start = float(np.clip(np.diff(fpr)[np.diff(fpr) > 0].min(), LEAST_RATE, 0.01))
        rates, step = np.geomspace(start, 1, ROC_POINTS), ROC_POINTS // ROC_MARKERS
        marks: dict[str, Any] = {"markevery": (index * step // 3 % step, step)}
        label = f"{name} (AUC {np.trapezoid(tpr, fpr):.2f})"
        line = {"x": rates, "y": np.interp(rates, fpr, tpr), "estimator": None, "legend": False}
        sns.lineplot(**line, ax=ax, label=label, **marks, **styles[index])
        least = min(least, start)
    ax.plot([LEAST_RATE, 1], [LEAST_RATE, 1], **CHANCE)
    add_legend_entry(ax, "Chance", **CHANCE)
    ax.set(xscale="log", yscale="log", xlim=(least, 1), ylim=(least, 1.15))
    ax.set(xlabel="False positives", ylabel="Members found")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        axis.set_minor_formatter("")
