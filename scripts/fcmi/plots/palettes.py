"""The colour and the marker of each curve.

The colours are from seaborn's and Paul Tol's palettes for colour-blind readers.
"""

from collections.abc import Mapping, Sequence
from itertools import count, cycle, islice
from typing import Any
from zlib import crc32

import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from fcmi.plots.settings import result_key, under_any_spelling

Style = dict[str, Any]
COLOURS = sns.color_palette("colorblind").as_hex()
"""For the values of a setting, in turn."""
BLUE, ORANGE, GREEN, RED, PURPLE, BROWN, _, GREY, _, SKY = COLOURS
MARKERS = "os^DvP*Xh<"
BOUND_STYLES = {
    "gap": (BLUE, "o"),
    "train_error": (GREY, "X"),
    "test_error": (PURPLE, "D"),
    "fcmi": (RED, "s"),
    "ecmi": (ORANGE, "v"),
    "loss_difference": (SKY, "P"),
    "loss_difference_cmi": ("#88ccee", "<"),
    "single_loss": ("#44aa99", ">"),
    "channel": ("#ddcc77", "h"),
    "interpolation": ("#117733", "p"),
    "weighted": ("#882255", "v"),
    "fast_rate": ("#aa4499", "s"),
    "variance": ("#999933", "D"),
    "sharpness": ("#332288", "*"),
    "binary_kl": (BROWN, "X"),
    "linear": ("#ee99aa", "d"),
    "binary_js": (GREEN, "^"),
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


def _style(index: int) -> Style:
    """A colour and a marker. Once the colours are used up, they come again with other markers."""
    marker = MARKERS[(index + index // len(COLOURS)) % len(MARKERS)]
    return {"color": COLOURS[index % len(COLOURS)], "marker": marker}


def curve_styles(ax: Axes, curves: Sequence[str]) -> list[Style]:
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


def unused_styles(ax: Axes, wanted: int) -> list[Style]:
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


def recoloured(styles: Sequence[Style], names: Sequence[str], colors: Any) -> list[Style]:
    """The styles of curves or hues in the user's colours: by name, in turn, or of a palette."""
    if isinstance(colors, Mapping):
        chosen = [under_any_spelling(colors, name) for name in names]
    elif colors:
        palette = sns.color_palette(colors, len(names)) if isinstance(colors, str) else colors
        chosen = [*islice(cycle(palette), len(names))]
    else:
        return [*styles]
    pairs = zip(styles, chosen, strict=True)
    return [style if own is None else style | {"color": to_hex(own)} for style, own in pairs]
