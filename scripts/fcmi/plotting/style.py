"""One look for every figure: colour-blind safe, with markers, and with embedded fonts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryLocator
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator

from fcmi.files import atomic
from fcmi.plotting.values import readable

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
"""In the legend."""
UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}


def as_text(ax: Axes) -> None:
    """Outside `saved_figure` too, a `$` in a label is a dollar sign."""
    legend = ax.get_legend()
    labels = [ax.xaxis.label, ax.yaxis.label, *(legend.get_texts() if legend else ())]
    for axis in (ax.xaxis, ax.yaxis):
        if isinstance(axis.get_major_locator(), FixedLocator | StrCategoryLocator):
            labels += [tick for tick in axis.get_ticklabels() if "$" in tick.get_text()]
    for text in labels:
        text.set_parse_math(False)


def set_title(figure: Figure, title: str) -> None:
    """Matplotlib's own wrapping reads text between dollar signs as mathematics."""
    lines = [fill(line, int(figure.get_figwidth() * 13)) for line in title.splitlines()]
    figure.suptitle("\n".join(lines), fontsize="medium")


def current_axis() -> Axes:
    import matplotlib.pyplot as plt  # It starts a backend, which a saved figure does not need.

    return plt.gca()


def look(index: int) -> dict[str, Any]:
    """Once the colours are used up, they come again with other markers."""
    marker = MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]
    return {"color": COLOURS[index % len(COLOURS)], "marker": marker}


def unused_looks(ax: Axes, wanted: int) -> list[dict[str, Any]]:
    """The first that no line or bar of `ax` has. Past them all, they repeat."""
    used = {(to_hex(line.get_color()), line.get_marker()) for line in ax.lines}
    used |= {(to_hex(bar.get_facecolor()), marker) for bar in ax.patches for marker in MARKERS}
    distinct = len(COLOURS) * len(MARKERS)
    looks = (
        look(index)
        for index in count()
        if index >= distinct or (to_hex(look(index)["color"]), look(index)["marker"]) not in used
    )
    return list(islice(looks, wanted))


def legend_text(text: str) -> str:
    """Matplotlib leaves a label out of the legend if it begins with an underscore."""
    return re.sub("^_", "\N{ZERO WIDTH SPACE}_", text)


def hue_name(setting: str, value: Any) -> str:
    return legend_text(f"{setting} = {readable(value)}" if setting else readable(value))


def add_key(ax: Axes, text: str, **style: Any) -> None:
    """An entry of the legend that explains a kind of mark. It replaces that of an earlier call."""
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
                figure.savefig(temporary, metadata=UNDATED.get(path.suffix))


def legend_and_notes(figure: Figure, note: str = "", warning: str = "") -> None:
    """The first panel's legend and the notes go below the panels, where they cover nothing."""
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
        place: dict[str, Any] = {
            "loc": "lower center",
            "bbox_to_anchor": (0.5, top),
            "borderaxespad": 0.2,
        }
        longest = max(int(CHARACTERS_AN_INCH * width) - 12, 20)
        labels = [fill(text, longest) if len(text) > longest else text for text in labels]
        columns = 2 if 2 * (max(map(len, labels)) + 6) <= CHARACTERS_AN_INCH * width else 1
        legend = figure.legend(
            handles,
            labels,
            ncols=columns,
            fontsize="small",
            columnspacing=1,
            **place,
        )
        top = legend.get_window_extent().y1 / figure.bbox.height
    figure.set_layout_engine("constrained", rect=(0, top, 1, 1 - top))
