"""A figure's title, notes and legend, which never covers data."""

import re
from textwrap import fill
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.path import Path

from fcmi.plots.axes import set_math, wrapped
from fcmi.plots.series import value_text
from fcmi.plots.settings import Layout, LegendPlace

NOTE: dict[str, Any] = {"fontsize": "x-small", "color": "0.35", "parse_math": False}
WARNING: dict[str, Any] = {"fontsize": "small", "color": "firebrick", "parse_math": False}
CHARACTERS_AN_INCH = 180
"""The characters of a legend or a note that fit in an inch, times the font's size in points."""
MARKER_POINTS = 3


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


def covers_data(legend: Legend, ax: Axes) -> bool:
    """Whether a legend lies over a line, a marker, a band or a bar."""
    ax.get_xlim()  # Brings the limits up to date.
    box = legend.get_window_extent().padded(MARKER_POINTS * ax.figure.dpi / 72)
    points = [line.get_transform().transform(line.get_xydata()) for line in ax.lines]
    shapes = [
        (Path(xy), False) for xy, line in zip(points, ax.lines, strict=True) if _is_joined(line)
    ]
    shapes += [(bar.get_path().transformed(bar.get_transform()), True) for bar in ax.patches]
    for marks in ax.collections:
        if isinstance(marks, PathCollection):
            points.append(marks.get_offset_transform().transform(marks.get_offsets()))
        else:
            is_filled = isinstance(marks, PolyCollection)
            shapes += [
                (path.transformed(marks.get_transform()), is_filled) for path in marks.get_paths()
            ]
    return any(box.count_contains(xy) for xy in points) or any(
        path.intersects_bbox(box, is_filled) for path, is_filled in shapes if len(path) > 1
    )


def _is_joined(line: Line2D) -> bool:
    return line.get_linestyle() != "None"


def add_legend(ax: Axes, math: bool = False, **options: Any) -> None:
    """Give a user's axis its legend: inside, or to its right if it would cover data there."""
    legend = ax.legend(**options)
    set_math(ax, math)
    figure: Any = ax.get_figure()
    if engine := figure.figure.get_layout_engine():  # It decides the size of the axis.
        engine.execute(figure.figure)
    if not covers_data(legend, ax):
        return
    legend.set_loc("upper left")
    legend.set_bbox_to_anchor((1, 1))
    if (place := ax.get_subplotspec()) and not engine:
        box, needed = place.get_position(figure), legend.get_window_extent().width
        width = max(box.width - needed / figure.bbox.width, box.width / 3)
        ax.set_position((box.x0, box.y0, width, box.height))
        ax.set_in_layout(True)  # So that a later tight_layout still arranges it.


def finish(
    figure: Figure, layout: Layout, note: str = "", warning: str = "", panels: int | None = None
) -> None:
    """Add the title, the legend of the first `panels` or of all, and the notes below them.

    `note` and `warning` follow the layout's own.
    """
    width, height = figure.get_size_inches()
    room = int(CHARACTERS_AN_INCH * width / mpl.rcParams["font.size"])
    if not layout.bare:  # Matplotlib's own wrapping would read `$...$` as mathematics.
        figure.suptitle("\n".join(wrapped(t, int(0.72 * room)) for t in layout.title.splitlines()))
    note = "" if layout.bare else f"{layout.note} {note}".strip()
    warning, top = f"{layout.warning} {warning}".strip(), 0.0
    for text, share, style in ((warning, 0.75, WARNING), (note, 1, NOTE)):
        if text:
            lines, bottom = fill(text, int(share * room)), top + 0.04 / height
            shown = figure.text(0.5, bottom, lines, ha="center", va="bottom", **style)
            top = shown.get_window_extent().y1 / figure.bbox.height
    entries: dict[str, Any] = {}
    for ax in figure.axes[:panels]:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            entries.setdefault(label, handle)
    figure.set_layout_engine("constrained", rect=(0, top, 1, 1 - top))
    if entries and layout.legend != "none":
        _place_legend(figure, entries, layout.legend, room, top)


def _place_legend(
    figure: Figure, entries: dict[str, Any], place: LegendPlace, room: int, top: float
) -> None:
    """`room` is the figure's width in characters, and `top` is the upper edge of its notes."""
    labels = [wrapped(t, max((room if place == "below" else room // 2) - 12, 20)) for t in entries]
    handles, right = [*entries.values()], 1.0
    if place == "below":
        columns = 2 if 2 * (max(map(len, labels)) + 6) <= room else 1
        spacing: dict[str, Any] = {"ncols": columns, "columnspacing": 1, "borderaxespad": 0.2}
        legend = figure.legend(
            handles, labels, loc="lower center", bbox_to_anchor=(0.5, top), **spacing
        )
        top = legend.get_window_extent().y1 / figure.bbox.height
    elif place == "right":
        legend = figure.legend(handles, labels, loc="center right", borderaxespad=0.2)
        right = legend.get_window_extent().x0 / figure.bbox.width
    else:
        inside: Any = {"loc": place, "frameon": True, "edgecolor": "none", "labelspacing": 0.3}
        legend = (ax := figure.axes[0]).legend(handles, labels, **inside)
        legend.set_in_layout(False)
        figure.draw_without_rendering()
        box = legend.get_window_extent()
        if covers_data(legend, ax) or ax.bbox.count_contains(box.corners()) < 4:
            legend.remove()
            _place_legend(figure, entries, "below", room, top)
        return
    figure.set_layout_engine("constrained", rect=(0, top, right, 1 - top))
