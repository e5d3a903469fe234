"""ROC curves of membership attacks, on logarithmic axes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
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

CHANCE: dict[str, Any] = {"color": "0.5", "linestyle": "--", "linewidth": 0.8}
LEAST_RATE = 1e-5
POINTS, MARKERS = 400, 6


@type_checked
def plot_roc(audits: Any, ax: Axes | None = None) -> Axes:
    """Draw the ROC curves of audits, with the line of chance.

    Args:
        audits: What `fcmi.audit` returned, or a mapping from names to several such.
        ax: The axis to draw on, in place of the current one. A further call adds to it.
    """
    named = audits if isinstance(audits, Mapping) else {getattr(audits, "attack", ""): audits}
    if not len(named) or not all(hasattr(audit, "roc") for audit in named.values()):
        raise FcmiError("audits: give what fcmi.audit returned, or a mapping from names to such")
    ax = ax or current_axis()
    _draw(ax, [(hue_name("", name), audit.roc) for name, audit in named.items()])
    ax.legend(fontsize="small", loc="lower right")
    as_text(ax)
    return ax


def draw_roc(table: pd.DataFrame, layout: Layout, paths: Sequence[Path]) -> None:
    """`table` has the columns fpr and tpr, and a curve for each value of `hue`."""
    formats = FigureCanvasBase.get_supported_filetypes()
    if unknown := [path for path in paths if path.suffix[1:].lower() not in formats]:
        raise FcmiError(f"{unknown[0]}: a figure's name must end in .pdf, .png or .svg")
    curves = table.groupby("hue", sort=False, dropna=False)
    width, height = layout.size or (3.8, 4.1 + 0.1 * curves.ngroups)
    with saved_figure(paths, (width, height)) as figure:
        ax = figure.subplots()
        _draw(ax, [(hue_name(layout.hue_label, value), curve) for value, curve in curves])
        ax.set(xlabel=layout.x_label or ax.get_xlabel(), ylabel=layout.y_label or ax.get_ylabel())
        ax.set(xlim=layout.x_limits or ax.get_xlim(), ylim=layout.y_limits or ax.get_ylim())
        if not layout.bare:
            set_title(figure, layout.title)
        legend_and_notes(figure, "" if layout.bare else layout.note, layout.warning)


def _draw(ax: Axes, curves: list[tuple[str, pd.DataFrame]]) -> None:
    """A curve begins at its finest step. Within a tie it is straight before the logarithm."""
    least = ax.get_xlim()[0] if ax.get_xscale() == "log" else 0.01
    for index, ((name, curve), look) in enumerate(
        zip(curves, unused_looks(ax, len(curves)), strict=True)
    ):
        fpr, tpr = curve["fpr"].to_numpy(), curve["tpr"].to_numpy()
        start = float(np.clip(np.diff(fpr)[np.diff(fpr) > 0].min(), LEAST_RATE, 0.01))
        rates, step = np.geomspace(start, 1, POINTS), POINTS // MARKERS
        marks: dict[str, Any] = {"markevery": (index * step // 3 % step, step), "markersize": 4}
        label = f"{name} (AUC {np.trapezoid(tpr, fpr):.2f})"
        ax.plot(rates, np.interp(rates, fpr, tpr), label=label, **marks, **look)
        least = min(least, start)
    ax.plot([LEAST_RATE, 1], [LEAST_RATE, 1], zorder=1, **CHANCE)
    add_key(ax, "Chance", **CHANCE)
    ax.set(xscale="log", yscale="log", xlim=(least, 1), ylim=(least, 1.15))
    ax.set(xlabel="False positives", ylabel="Members found")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(lambda rate, _: f"{100 * rate:g}%")
        axis.set_minor_formatter("")
