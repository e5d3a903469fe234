"""A figure's axes: where values lie on them, and the text of their ticks and labels."""

from collections.abc import Sequence
from textwrap import fill, wrap
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import StrCategoryConverter, StrCategoryLocator
from matplotlib.ticker import AutoLocator, FixedLocator, LogLocator, MaxNLocator

from fcmi.base.errors import FcmiError
from fcmi.plots.checks import fault_of_math
from fcmi.plots.series import are_numbers, in_order, value_text
from fcmi.plots.settings import Layout

CHARACTERS_ACROSS, SLANTED_CHARACTERS = 48, 28
"""The characters of tick labels that fit below an axis, and in one line of a slanted label."""
CHANCE: dict[str, Any] = {"color": "0.5", "linestyle": "--", "linewidth": 0.8, "zorder": 1}
AUC_OF_CHANCE = "Chance (AUC 0.5)"


def set_math(ax: Axes, math: bool = False) -> None:
    """Make a `$` in the labels of a user's axis a dollar sign, unless it is to begin `math`."""
    legend = ax.get_legend()
    labels = [ax.xaxis.label, ax.yaxis.label, *(legend.get_texts() if legend else ())]
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
            labels += [tick for tick in axis.get_ticklabels() if "$" in tick.get_text()]
    for text in labels:
        if math and (fault := fault_of_math(text.get_text())):
            raise FcmiError(f"math: {fault}")
        text.set_parse_math(math)


def wrapped(text: str, width: int) -> str:
    """The text in lines of some width. Mathematics is never broken."""
    return text if "$" in text and mpl.rcParams["text.parse_math"] else fill(text, width)


def apply_labels_and_limits(ax: Axes, layout: Layout) -> None:
    """Replace the labels and the limits of `ax` by those that the layout gives."""
    ax.set(xlabel=layout.x_label or ax.get_xlabel(), ylabel=layout.y_label or ax.get_ylabel())
    ax.set(xlim=layout.x_limits or ax.get_xlim(), ylim=layout.y_limits or ax.get_ylim())


def has_name_axis(ax: Axes) -> bool:
    return isinstance(ax.xaxis.get_major_locator(), StrCategoryLocator)


def x_positions(ax: Axes, x: pd.Series, even: bool) -> pd.Series:
    """Set the ticks of `ax` for a setting's values, and return each value's position.

    Names, and numbers if `even`, are evenly spaced. What is already on `ax` keeps its place.
    """
    lines = [line for line in ax.lines if line.get_transform() is ax.transData]  # Not axhline's.
    earlier = {float(at) for line in lines for at in np.asarray(line.get_xydata())[:, 0]}
    earlier = {at for at in earlier if np.isfinite(at)}
    if has_name_axis(ax) or not are_numbers(x):
        if earlier and not has_name_axis(ax):
            raise FcmiError("this axis holds numbers, so it cannot take names: use another")
        return _positions_of_names(ax, x.map(value_text))
    if even:
        listed = in_order(x)
        ax.set_xticks(range(len(listed)), [f"{value:g}" for value in listed])
        return x.map({value: index for index, value in enumerate(listed)})
    listed = sorted({*x, *earlier})
    if len(listed) <= 10 and len(set(np.diff(listed).round(9))) <= 1:
        ax.set_xticks(listed)
    elif all(float(value).is_integer() for value in listed):
        ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    elif ax.get_xscale() == "linear":
        ax.xaxis.set_major_locator(AutoLocator())
    return x


def _positions_of_names(ax: Axes, names: pd.Series) -> pd.Series:
    """Put names on the x axis. Long ones are wrapped and, where that leaves no room, slanted."""
    ax.xaxis.update_units(names.tolist())
    formatter = StrCategoryConverter.axisinfo(ax.xaxis.get_units(), ax.xaxis).majfmt
    listed = formatter.format_ticks(list(ax.get_xticks()))
    room = max(CHARACTERS_ACROSS // len(listed), 1)
    parts = [part for name in listed for part in wrap(name, 12, break_long_words=False)]
    is_slanted = any(len(part) > room for part in parts)
    shown = [wrapped(name, SLANTED_CHARACTERS if is_slanted else room) for name in listed]
    ax.xaxis.set_major_formatter(lambda at, _: dict(enumerate(shown)).get(round(at), ""))
    if is_slanted:
        for text in ax.get_xticklabels():
            text.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(listed) - 0.5)
    return pd.Series(ax.xaxis.convert_units(names.tolist()), names.index)


def use_log_y(ax: Axes) -> None:
    ax.set_yscale("log")
    _plain_log_ticks(ax.yaxis, *ax.get_ylim(), decades=3)


def use_log_x(ax: Axes, ticks: Sequence[float] | np.ndarray | None) -> None:
    """With no `ticks`, they lie at round numbers."""
    ax.set_xscale("log")
    _plain_log_ticks(ax.xaxis, *ax.get_xlim(), decades=1.5)
    if ticks is not None:
        ax.set_xticks(ticks)
        ax.minorticks_off()


def _plain_log_ticks(axis: Axis, low: float, high: float, decades: float) -> None:
    """Plain numbers, as the usual labels need mathematics. Under `decades`, 2 and 5 get one too."""
    is_short = low > 0 and np.log10(high / low) < decades
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_short else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
