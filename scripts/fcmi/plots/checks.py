"""What Matplotlib makes of a user's mathematics, colours and style files.

A config is checked with these before anything is trained, so they do not wait for seaborn.
"""

import logging
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.colors import is_color_like

from fcmi.base.errors import FcmiError

SEABORN_PALETTES = ["deep", "muted", "pastel", "bright", "dark", "colorblind", "hls", "husl"]
SEABORN_PALETTES += ["rocket", "mako", "flare", "crest"]
LARGEST_STYLE_BYTES = 2**20


def fault_of_math(text: str) -> str:
    """Why Matplotlib cannot set the mathematics in a text, or an empty string if it can."""
    from matplotlib.mathtext import MathTextParser

    try:
        for line in text.splitlines() if "$" in text else ():
            MathTextParser("path").parse(line)
    except ValueError as error:
        return f"cannot set {text}: {str(error).strip().splitlines()[-1]}"
    return ""


def check_colors(colors: str | list[str] | dict[str, str]) -> None:
    if isinstance(colors, str):
        if colors not in (*SEABORN_PALETTES, *mpl.colormaps):
            raise FcmiError(f"{colors!r} is no palette. For one colour, write a list of one")
        return
    for colour in colors.values() if isinstance(colors, dict) else colors:
        if not is_color_like(colour):
            raise FcmiError(f'{colour!r} is no colour. Give a name, or a code such as "#0173b2"')


def check_style(file: str) -> None:
    read_style(Path(file))


def read_style(file: Path) -> dict[str, Any]:
    """The settings of a matplotlibrc or style file. Matplotlib would only warn of a faulty line."""
    if file.stat().st_size > LARGEST_STYLE_BYTES:
        raise FcmiError(f"{file} is over the limit of 1 MiB for a style file")
    logger, complaints = logging.getLogger("matplotlib"), BufferingHandler(capacity=10**6)
    complaints.setLevel(logging.WARNING)
    logger.addHandler(complaints)
    try:
        settings = dict(mpl.rc_params_from_file(file, use_default_template=False))
    except UnicodeError:
        raise FcmiError(f"{file} is not UTF-8 text: save it in UTF-8") from None
    finally:
        logger.removeHandler(complaints)
    if complaints.buffer:
        raise FcmiError(complaints.buffer[0].getMessage().strip().splitlines()[0])
    if settings.get("text.usetex"):
        raise FcmiError(
            f"{file}: with text.usetex, LaTeX would read labels and notes as its own source. For "
            "its look, set font.family to serif and mathtext.fontset to cm, and give `math: true`"
        )
    return {name: value for name, value in settings.items() if name != "backend"}
