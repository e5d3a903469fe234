"""Where a setting's values go on an axis, and the axis's scale and ticks."""

from collections.abc import Sequence
from textwrap import fill, wrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryConverter, StrCategoryLocator
from matplotlib.ticker import AutoLocator, LogLocator, MaxNLocator

from fcmi.errors import FcmiError
from fcmi.plotting.values import are_numbers, in_order, readable

CHARACTERS_ACROSS = 48
"""What fits below an axis, in the ticks' labels."""
SLANTED_CHARACTERS = 28


def is_of_names(ax: Axes) -> bool:
    return isinstance(ax.xaxis.get_major_locator(), StrCategoryLocator)


def positions(ax: Axes, x: pd.Series, even: bool) -> pd.Series:
    """Names, and numbers if `even`, are evenly spaced. What is already on `ax` keeps its place."""
    lines = [line for line in ax.lines if line.get_transform() is ax.transData]  # Not axhline's.
    earlier = {float(at) for line in lines for at in np.asarray(line.get_xydata())[:, 0]}
    earlier = {at for at in earlier if np.isfinite(at)}
    if is_of_names(ax) or not are_numbers(x):
        if earlier and not is_of_names(ax):
            raise FcmiError("this axis holds numbers, so it cannot take names: use another")
        return _of_names(ax, x.map(readable))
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


def _of_names(ax: Axes, names: pd.Series) -> pd.Series:
    """Long names are wrapped and, where that leaves no room, slanted."""
    ax.xaxis.update_units(names.tolist())
    formatter = StrCategoryConverter.axisinfo(ax.xaxis.get_units(), ax.xaxis).majfmt
    listed = formatter.format_ticks(list(ax.get_xticks()))
    room = max(CHARACTERS_ACROSS // len(listed), 1)
    parts = [part for name in listed for part in wrap(name, 12, break_long_words=False)]
    is_slanted = any(len(part) > room for part in parts)
    shown = [fill(name, SLANTED_CHARACTERS if is_slanted else room) for name in listed]
    ax.xaxis.set_major_formatter(lambda at, _: dict(enumerate(shown)).get(round(at), ""))
    if is_slanted:
        for text in ax.get_xticklabels():
            text.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(listed) - 0.5)
    return pd.Series(ax.xaxis.convert_units(names.tolist()), names.index)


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
