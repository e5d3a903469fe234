"""The look of a saved figure: seaborn's theme, the user's style over it, and embedded fonts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure

from fcmi.base.files import MADE_BY, atomic
from fcmi.plots.checks import read_style
from fcmi.plots.settings import Layout

RC: dict[Any, Any] = {
    **dict.fromkeys(("axes.spines.right", "axes.spines.top", "legend.frameon"), False),
    # By the font's size, so that a style need set only that.
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), "small"),
    **dict.fromkeys(("axes.labelsize", "figure.titlesize"), "medium"),
    "axes.edgecolor": "0.15",
    "axes.titlesize": "small",
    "font.sans-serif": ["DejaVu Sans"],  # It comes with Matplotlib, so every machine has it.
    "grid.color": "0.92",
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.hashsalt": "fcmi",
}
FONT_SIZE, NARROW_FONT_SIZE, NARROW_INCHES = 10, 8.5, 3.6
UNDATED = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}, ".png": {}}


@contextmanager
def saved_figure(
    paths: Sequence[Path], usual_size: tuple[float, float], layout: Layout
) -> Iterator[tuple[Figure, Any]]:
    """A figure to draw on, which is then saved in the format of each path, and the user's colours.

    The layout's size and colours beat those of its style files. No other matplotlibrc is read.
    """
    style: Any = {k: v for file in layout.style for k, v in read_style(Path(file)).items()}
    size = layout.size or style.get("figure.figsize", usual_size)
    cycle = style["axes.prop_cycle"].by_key() if "axes.prop_cycle" in style else {}
    font_size = NARROW_FONT_SIZE if size[0] < NARROW_INCHES else FONT_SIZE
    with mpl.rc_context():
        mpl.rcdefaults()
        sns.set_theme("paper", "whitegrid", "colorblind", color_codes=False, rc=RC)
        mpl.rcParams.update({"font.size": font_size} | style | {"text.parse_math": layout.math})
        figure = Figure((size[0], size[1]), layout="constrained")

        yield figure, layout.colors or cycle.get("color")
        for path in paths:
            with atomic(path) as temporary:
                undated = UNDATED.get(path.suffix.lower())
                metadata = None if undated is None else undated | {"Creator": MADE_BY}
                figure.savefig(temporary, metadata=metadata)
            figure.set_layout_engine(None)  # The first format's layout serves the others.
