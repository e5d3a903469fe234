"""One look for every figure: its colours and markers, axes, legend, notes and saved files.

The colours are from seaborn's and Paul Tol's palettes for colour-blind readers. Fonts are embedded.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count, islice
from pathlib import Path
from textwrap import fill, wrap
from typing import Any
from zlib import crc32

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.category import StrCategoryConverter, StrCategoryLocator
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import AutoLocator, FixedLocator, LogLocator, MaxNLocator

from fcmi.errors import FcmiError
from fcmi.files import MADE_BY, atomic
from fcmi.plots.series import are_numbers, in_order, value_text
from fcmi.plots.settings import Layout, LegendPlace, result_key

COLOURS = [
    *("#0173b2", "#d55e00", "#029e73", "#cc78bc", "#de8f05"),
    *("#56b4e9", "#ca9161", "#949494", "#fbafe4", "#ece133"),
]
"""For the values of a setting, in turn."""
MARKERS = "os^DvP*Xh<"
BOUND_STYLES = {
    "gap": ("#0173b2", "o"),
    "train_error": ("#949494", "X"),
    "test_error": ("#cc78bc", "D"),
    "fcmi": ("#d55e00", "s"),
    "ecmi": ("#de8f05", "v"),
    "loss_difference": ("#56b4e9", "P"),
    "loss_difference_cmi": ("#88ccee", "<"),
    "single_loss": ("#44aa99", ">"),
    "channel": ("#ddcc77", "h"),
    "interpolation": ("#117733", "p"),
    "weighted": ("#882255", "v"),
    "fast_rate": ("#029e73", "^"),
    "variance": ("#999933", "D"),
    "sharpness": ("#332288", "*"),
    "binary_kl": ("#ca9161", "X"),
    "linear": ("#ee99aa", "d"),
    "binary_js": ("#aa4499", "s"),
    "f_kl": ("#cc6677", "P"),
    "f_hellinger": ("#6699cc", "h"),
    "f_js": ("#997700", "<"),
    "sgld": ("#555555", "^"),
    "sgld_published": ("#222222", "p"),
    "auc": ("#004488", "h"),
    "tpr_1": ("#994455", "P"),
    "tpr_01": ("#eecc66", "<"),
    "nats": ("#225555", "*"),
    "epsilon": ("#663333", "d"),
    "mu": ("#666633", ">"),
}
"""The colour and the marker that a quantity has in every figure."""
OTHER_COLOURS = ("#000000", "#ee3377", "#7b3294", "#8c510a", "#00a5b5")
"""For any other name, such as that of a user's bound. Its checksum picks one."""
RC: dict[Any, Any] = {
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "text.color"), "0.15"),
    **dict.fromkeys(("xtick.color", "ytick.color"), "0.15"),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), "small"),
    **dict.fromkeys(("axes.spines.right", "axes.spines.top", "legend.frameon"), False),
    "axes.axisbelow": True,
    "axes.grid": True,
    "font.sans-serif": ["DejaVu Sans"],
    "grid.color": "0.92",
    "lines.linewidth": 1.2,
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.hashsalt": "fcmi",
}
FONT_SIZE, NARROW_FONT_SIZE, NARROW_INCHES = 10, 8.5, 3.6
NOTE: dict[str, Any] = {"fontsize": 7, "color": "0.35", "parse_math": False}
WARNING: dict[str, Any] = {"fontsize": 8, "color": "firebrick", "parse_math": False}
CHARACTERS_AN_INCH = 18
"""The characters of the legend that fit in an inch."""
CHARACTERS_ACROSS, SLANTED_CHARACTERS = 48, 28
"""The characters of tick labels that fit below an axis, and in one line of a slanted label."""
UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}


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


def fault_of_math(text: str) -> str:
    """Why Matplotlib cannot set the mathematics in a text, or an empty string if it can."""
    try:
        for line in text.splitlines() if "$" in text else ():
            MathTextParser("path").parse(line)
    except ValueError as error:
        return f"cannot set {text}: {str(error).strip().splitlines()[-1]}"
    return ""


def wrapped(text: str, width: int) -> str:
    """The text in lines of some width. Mathematics is never broken."""
    return text if "$" in text and mpl.rcParams["text.parse_math"] else fill(text, width)


def set_title(figure: Figure, title: str) -> None:
    """Set a wrapped title. Matplotlib's own wrapping would read `$...$` as mathematics."""
    lines = [wrapped(line, int(figure.get_figwidth() * 13)) for line in title.splitlines()]
    figure.suptitle("\n".join(lines), fontsize="medium")


def current_axis() -> Axes:
    import matplotlib.pyplot as plt  # It starts a backend, which a saved figure does not need.

    return plt.gca()


def _style(index: int) -> dict[str, Any]:
    """A colour and a marker. Once the colours are used up, they come again with other markers."""
    marker = MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]
    return {"color": COLOURS[index % len(COLOURS)], "marker": marker}


def curve_styles(ax: Axes, curves: Sequence[str]) -> list[dict[str, Any]]:
    """Each curve's quantity's own colour and marker, or unused ones if `ax` already has that."""
    taken = {to_hex(line.get_color()) for line in ax.lines}
    taken |= {to_hex(bar.get_facecolor()) for bar in ax.patches}
    quantities = [result_key(curve)[0].removesuffix("_risk") for curve in curves]
    spare, styles = iter(unused_styles(ax, len(curves) + len(COLOURS))), {}
    for name in dict.fromkeys(quantities):
        number = crc32(name.encode())
        others = [
            OTHER_COLOURS[(number + k) % len(OTHER_COLOURS)] for k in range(len(OTHER_COLOURS))
        ]
        free = next((colour for colour in others if colour not in taken), others[0])
        colour, marker = BOUND_STYLES.get(name, (free, MARKERS[number % len(MARKERS)]))
        style = {"color": colour, "marker": marker}
        styles[name] = (
            next((s for s in spare if s["color"] not in taken), style) if colour in taken else style
        )
        taken.add(styles[name]["color"])
    return [styles[name] for name in quantities]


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
def saved_figure(
    paths: Sequence[Path], size: tuple[float, float], math: bool = False
) -> Iterator[Figure]:
    """A figure to draw on, which is then saved in the format of each path."""
    font_size = NARROW_FONT_SIZE if size[0] < NARROW_INCHES else FONT_SIZE
    with mpl.rc_context(RC | {"text.parse_math": math, "font.size": font_size}):
        figure = Figure(size, layout="constrained")
        yield figure
        for path in paths:
            with atomic(path) as temporary:
                undated = UNDATED.get(path.suffix.lower())
                metadata = None if undated is None else undated | {"Creator": MADE_BY}
                figure.savefig(temporary, metadata=metadata)
            figure.set_layout_engine(None)  # The first format's layout serves the others.


def finish(figure: Figure, layout: Layout, note: str = "", warning: str = "") -> None:
    """Add a layout's title, the legend, and its note and warning, each followed by the given."""
    if not layout.bare:
        set_title(figure, layout.title)
    note = "" if layout.bare else f"{layout.note} {note}".strip()
    legend_and_notes(figure, note, f"{layout.warning} {warning}".strip(), layout.legend)


def legend_and_notes(
    figure: Figure,
    note: str = "",
    warning: str = "",
    place: LegendPlace = "below",
    panels: int | None = None,
) -> None:
    """Put the notes below the panels, and the legend of the first `panels`, or all, at `place`."""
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
    entries: dict[str, Any] = {}
    for ax in figure.axes[:panels]:
        handles, labels = ax.get_legend_handles_labels()
        entries = entries | {k: v for k, v in zip(labels, handles, strict=True) if k not in entries}
    room = int(CHARACTERS_AN_INCH * width * FONT_SIZE / mpl.rcParams["font.size"])
    labels = [
        wrapped(text, max((room if place == "below" else room // 2) - 12, 20)) for text in entries
    ]
    handles, right = [*entries.values()], 1.0
    if labels and place == "below":
        columns = 2 if 2 * (max(map(len, labels)) + 6) <= room else 1
        spacing: dict[str, Any] = {"ncols": columns, "columnspacing": 1, "borderaxespad": 0.2}
        legend = figure.legend(
            handles,
            labels,
            fontsize="small",
            loc="lower center",
            bbox_to_anchor=(0.5, top),
            **spacing,
        )
        top = legend.get_window_extent().y1 / figure.bbox.height
    elif labels and place == "right":
        legend = figure.legend(
            handles, labels, fontsize="small", loc="center right", borderaxespad=0.2
        )
        right = legend.get_window_extent().x0 / figure.bbox.width
    elif labels and place != "none":
        inside: dict[str, Any] = {
            "loc": place,
            "frameon": True,
            "edgecolor": "none",
            "labelspacing": 0.3,
        }
        figure.axes[0].legend(handles, labels, fontsize="small", **inside).set_in_layout(False)
    figure.set_layout_engine("constrained", rect=(0, top, right, 1 - top))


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
