"""One look for every figure: its colours and markers, axes, legend, notes and saved files.

The colours are safe for colour-blind readers, and the fonts are embedded.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from textwrap import fill, wrap
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryConverter, StrCategoryLocator
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator, FixedLocator, LogLocator, MaxNLocator

from fcmi.errors import FcmiError
from fcmi.files import MADE_BY, atomic
from fcmi.plots.series import are_numbers, in_order, value_text
from fcmi.plots.settings import Layout

COLOURS = [sns.color_palette("colorblind")[index] for index in (0, 3, 2, 4, 1, 9, 5, 7, 6, 8)]
MARKERS = "os^DvP*Xh<"
RC: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=1.05),
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "0.92",
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.hashsalt": "fcmi",
    "text.parse_math": False,  # A `$` in a user's label is a dollar sign.
}
NOTE: dict[str, Any] = {"fontsize": "x-small", "color": "0.35"}
WARNING: dict[str, Any] = {"fontsize": "small", "color": "firebrick"}
CHARACTERS_AN_INCH = 18
"""The characters of the legend that fit in an inch."""
CHARACTERS_ACROSS, SLANTED_CHARACTERS = 48, 28
"""The characters of tick labels that fit below an axis, and in one line of a slanted label."""
UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}


def disable_math(ax: Axes) -> None:
    """Make a `$` in a label a dollar sign on a user's axis, as it is within `saved_figure`."""
    legend = ax.get_legend()
    labels = [ax.xaxis.label, ax.yaxis.label, *(legend.get_texts() if legend else ())]
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
            labels += [tick for tick in axis.get_ticklabels() if "$" in tick.get_text()]
    for text in labels:
        text.set_parse_math(False)


def set_title(figure: Figure, title: str) -> None:
    """Set a wrapped title. Matplotlib's own wrapping would read `$...$` as mathematics."""
    lines = [fill(line, int(figure.get_figwidth() * 13)) for line in title.splitlines()]
    figure.suptitle("\n".join(lines), fontsize="medium")


def current_axis() -> Axes:
    import matplotlib.pyplot as plt  # It starts a backend, which a saved figure does not need.

    return plt.gca()


def _style(index: int) -> dict[str, Any]:
    """A colour and a marker. Once the colours are used up, they come again with other markers."""
    marker = MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]
    return {"color": COLOURS[index % len(COLOURS)], "marker": marker}


def unused_styles(ax: Axes, wanted: int) -> list[dict[str, Any]]:
    """The first colours and markers that no line or bar of `ax` has. Past all, they repeat."""
    used = {(to_hex(line.get_color()), line.get_marker()) for line in ax.lines}
    used |= {(to_hex(bar.get_facecolor()), marker) for bar in ax.patches for marker in MARKERS}
    distinct = len(COLOURS) * len(MARKERS)
    styles = (
        _style(index)
        for index in count()
        if index >= distinct
        or (to_hex(_style(index)["color"]), _style(index)["marker"]) not in used
    )
    return list(islice(styles, wanted))


def legend_text(text: str) -> str:
    """The text, guarded from Matplotlib, which drops a label that begins with an underscore."""
    return re.sub("^_", "\N{ZERO WIDTH SPACE}_", text)


def hue_name(setting: str, value: Any) -> str:
    return legend_text(f"{setting} = {value_text(value)}" if setting else value_text(value))


def add_legend_entry(ax: Axes, text: str, **style: Any) -> None:
    """Add an entry that explains a kind of mark. It replaces the same from an earlier call."""
    style.setdefault("color", "0.3")
    key = Line2D([], [], label=legend_text(text), **style)
    for line in list(ax.lines):
        is_same = (line.get_label(), line.get_linestyle()) == (key.get_label(), key.get_linestyle())
        if is_same and not np.size(line.get_xdata()):
            line.remove()
    ax.add_line(key)


@contextmanager
def saved_figure(paths: Sequence[Path], size: tuple[float, float]) -> Iterator[Figure]:
    """A figure to draw on, which is then saved in the format of each path."""
    with mpl.rc_context(RC):
        figure = Figure(size, layout="constrained")
        yield figure
        for path in paths:
            with atomic(path) as temporary:
                undated = UNDATED.get(path.suffix.lower())
                metadata = None if undated is None else undated | {"Creator": MADE_BY}
                figure.savefig(temporary, metadata=metadata)


def finish(figure: Figure, layout: Layout, note: str = "", warning: str = "") -> None:
    """Add a layout's title, the legend, and its note and warning, each followed by the given."""
    if not layout.bare:
        set_title(figure, layout.title)
    note = "" if layout.bare else f"{layout.note} {note}".strip()
    legend_and_notes(figure, note, f"{layout.warning} {warning}".strip())


def legend_and_notes(figure: Figure, note: str = "", warning: str = "") -> None:
    """Put the first panel's legend and the notes below the panels, where they cover nothing."""
    width, height = figure.get_size_inches()
    top = 0.0
    lines = [
        figure.text(0.5, 0, fill(text, int(width * per_inch)), ha="center", va="bottom", **style)
        for text, per_inch, style in ((warning, 14, WARNING), (note, 18, NOTE))
        if text
    ]
    for line in lines:
        line.set_y(top + 0.04 / height)
        top = line.get_window_extent().y1 / figure.bbox.height
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        longest = max(int(CHARACTERS_AN_INCH * width) - 12, 20)
        labels = [fill(text, longest) if len(text) > longest else text for text in labels]
        columns = 2 if 2 * (max(map(len, labels)) + 6) <= CHARACTERS_AN_INCH * width else 1
        place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, top)}
        spacing: dict[str, Any] = {"ncols": columns, "columnspacing": 1, "borderaxespad": 0.2}
        legend = figure.legend(handles, labels, fontsize="small", **place, **spacing)
        top = legend.get_window_extent().y1 / figure.bbox.height
    figure.set_layout_engine("constrained", rect=(0, top, 1, 1 - top))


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
    shown = [fill(name, SLANTED_CHARACTERS if is_slanted else room) for name in listed]
    ax.xaxis.set_major_formatter(lambda at, _: dict(enumerate(shown)).get(round(at), ""))
    if is_slanted:
        for text in ax.get_xticklabels():
            text.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")
    ax.set_xlim(-0.5, len(listed) - 0.5)
    return pd.Series(ax.xaxis.convert_units(names.tolist()), names.index)


def use_log_y(ax: Axes) -> None:
    """Make the y axis logarithmic, with plain numbers: the usual labels need mathematics."""
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if np.log10(high / low) < 3 else (1,)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")


def use_log_x(ax: Axes, ticks: Sequence[float] | np.ndarray) -> None:
    ax.set_xscale("log")
    ax.set_xticks(ticks)
    ax.minorticks_off()
    ax.xaxis.set_major_formatter("{x:g}")
