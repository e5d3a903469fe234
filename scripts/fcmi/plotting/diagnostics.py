"""Would more masks help, and which examples leak?"""

from collections.abc import Sequence
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from fcmi.plotting.axes import use_log_x
from fcmi.plotting.curves import draw_curves
from fcmi.plotting.style import COLOURS, legend_and_notes, saved_figure, set_title

PICTURES, PICTURES_A_ROW = 24, 8


def draw_diagnostics(
    numbers: pd.DataFrame, pairs: pd.DataFrame, title: str, paths: Sequence[Path]
) -> None:
    """Estimates against the number of masks, beside the spread of information over pairs."""
    with saved_figure(paths, (8.6, 4.3)) as figure:
        left, right = figure.subplots(1, 2)
        draw_curves(left, numbers, "Masks used")
        use_log_x(left, numbers["x"].unique())
        bins = np.linspace(0, np.log(2) + 1e-9, 29).tolist()
        right.hist(pairs["information"], bins, color=COLOURS[1], alpha=0.7, label="Measured")
        right.hist(pairs["floor"], bins, color="0.2", histtype="step", linestyle=":", label="Floor")
        right.set(xlabel="Information in a pair (nats)", ylabel="Pairs", yscale="log")
        right.yaxis.set_major_formatter("{x:g}")
        right.yaxis.set_minor_formatter("")
        right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize="small")
        set_title(figure, title)
        legend_and_notes(figure, "Bands: one standard deviation over supersamples.")


def draw_leaks(leaks: pd.DataFrame, images: np.ndarray, title: str, paths: Sequence[Path]) -> None:
    """The pictures that leak the most beyond their floor. `images` is the pool's."""
    top = leaks[leaks["excess"] > 0].drop_duplicates("example").head(PICTURES)
    rows = max(1, ceil(len(top) / PICTURES_A_ROW))
    with saved_figure(paths, (1.1 * PICTURES_A_ROW, 1.4 * rows + 0.5)) as figure:
        axes = figure.subplots(rows, PICTURES_A_ROW).ravel()
        for ax in axes:
            ax.set_axis_off()
        for ax, leak in zip(axes, top.to_dict("records"), strict=False):
            ax.imshow(_picture(images[leak["example"]]), cmap="gray")
            ax.set_title(
                f"{str(leak.get('group', leak.get('label', '')))[:14]}\n{leak['excess']:.2f}",
                fontsize="small",
            )
        set_title(figure, title)
        note = (
            "Above each picture: its label or group, and its information less its floor, in nats."
        )
        legend_and_notes(figure, note if len(top) else "No example is above its floor.")


def _picture(image: np.ndarray) -> np.ndarray:
    if image.ndim == 3 and len(image) in (1, 3):
        image = np.moveaxis(image, 0, -1)
    return image if image.dtype == np.uint8 else (image - image.min()) / (np.ptp(image) or 1)
