"""What a figure shows, and how: its curves' names and labels, and its layout.

A curve is `BOUND` or `BOUND:SCOPE`, after `corrected:` if it is the corrected estimate, or else
`audit:METRIC` or `measure:NAME`. Parsing the Snakefile imports this module, so it imports no heavy
library.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from fcmi.base.outputs import MEASURE
from fcmi.base.records import Record, added

FLOOR, CORRECTED, GIVEN = "floor:", "corrected:", "given:"
"""The prefixes of a curve's floor, of its corrected estimate, and of a curve from a user's file."""
CURVE = "curve"
"""The `row` or `column` that gives each curve a panel of its own."""
MEANS = ("gap", "train_error", "test_error", "sgld", "sgld_published")
"""The curves that are plain means, and so the same for every estimator."""
LABELS = {
    "gap": "Generalization gap",
    "fcmi": "f-CMI",
    "ecmi": "e-CMI",
    "binary_kl": "Binary KL",
    "binary_kl_risk": "Binary KL + Ln",
    "binary_js": "Binary JS",
    "loss_difference_cmi": "Loss difference CMI",
    "f_kl": "f-KL",
    "f_hellinger": "f-Hellinger (oracle)",
    "f_js": "f-JS (oracle)",
    "sgld": "SGLD bound",
    "sgld_published": "SGLD bound, as published",
    "prediction_based": "Prediction-based (theorem 3.1)",
    "weight_based": "Weight-based (theorem 2.6)",
    "exact_fcmi": "Exact f-CMI",
    "plug_in": "Plug-in estimate",
    "vc_bound": "VC bound (theorem 4.1)",
    "stability_bound": "Theorem 4.2",
    "direct_bound": "Direct bound, min(1, \N{GREEK SMALL LETTER GAMMA}\N{GREEK SMALL LETTER BETA})",
}
TRADE_OFF_LABELS = {
    "bound": "Bound on the gap (corrected)",
    "gap": LABELS["gap"],
    "auc": "Attack AUC",
    "tpr_1": "True-positive rate at 1% false positives",
    "tpr_01": "True-positive rate at 0.1% false positives",
    "nats": "Information in the scores (nats)",
    "epsilon": "Lower bound on \N{GREEK SMALL LETTER EPSILON}",
    "mu": "Approximate lower limit on \N{GREEK SMALL LETTER MU}",
}
"""The columns of a study's table that are set against the test error. Lower is better in each."""
AUDIT_CURVES = {
    "audit:auc": "Attack AUC",
    "audit:tpr_1": "Attack: true positives at 1% false",
    "audit:tpr_01": "Attack: true positives at 0.1% false",
    "audit:nats": "Attack: information (nats)",
    "audit:epsilon": TRADE_OFF_LABELS["epsilon"],
    "audit:mu": TRADE_OFF_LABELS["mu"],
}
"""The curves that come from a membership audit."""
LegendPlace = Literal[
    "below", "right", "none", "best", "upper left", "upper right", "lower left", "lower right"
]


class Selection(Record):
    """The numbers that a figure takes from a table of results."""

    figure: str
    x: str
    """The column for the x axis."""
    n: int | None = None
    """The one value of n to show, when x is not n."""
    curves: tuple[str, ...]
    floors: bool = True
    hue: str | None = None
    """The column whose values get a colour each."""
    by: dict[str, str] | None = None
    """The further columns of the numbers, such as `row`, each with the column that it is from."""
    hue_has_epoch: bool = added(default=False)
    """Whether the epoch is one of several settings that make up the hue."""
    intervals: bool = False
    points: tuple[str, ...] = ()
    """Each store's name in the column `point` of the estimates."""
    reduced: bool = False


class Table(Record):
    """How a figure's numbers are set as a LaTeX table."""

    x: str | None
    """The heading of the column `x`, if it has one."""
    against_gap: bool = added(default=False)
    """Whether x is the gap, which is rounded as the values are."""
    settings: dict[str, str] | None = None
    """The columns that come before it, each with its heading."""
    digits: int = 3
    names: dict[str, str] | None = None
    math: bool = False


class Layout(Record):
    """The texts, axes and size of a saved figure. A reason to draw it again shows few defaults."""

    title: str
    x_label: str
    y_label: str | None = None
    """By default it says what is shown, and names the loss."""
    loss_label: str = ""
    hue_label: str = added(default="")
    """The name that goes before each value of the hue in the legend."""
    panels: dict[str, str] | None = None
    """For `row` and `column`, the name that goes before each value in a title, or `CURVE`."""
    against_gap: bool = added(default=False)
    """Whether x is the gap. The points are then not joined, and the diagonal is drawn."""
    even: bool = False
    """Whether the x values are spaced evenly, whatever they are."""
    log_x: bool = added(default=False)
    log_y: bool = added(default=False)
    x_limits: tuple[float, ...] | None = None
    y_limits: tuple[float, ...] | None = None
    size: tuple[float, ...] | None = None
    """The width and the height, in inches."""
    names: dict[str, str] | None = None
    colors: Any = None
    """A palette's name, a list of colours, or a mapping from curves and hues to colours."""
    style: tuple[str, ...] = added(default=())
    """Matplotlib's style files, in rising order of priority."""
    bare: bool = added(default=False)
    """Whether to leave out the title and the note."""
    math: bool = added(default=False)
    """Whether `$...$` in the title, the labels and the names is mathematics."""
    legend: LegendPlace = added(default="below")
    zoom: tuple[str, ...] = added(default=())
    """The curves to repeat in a second panel."""
    note: str = ""
    warning: str = added(default="")


def split_curve(curve: str) -> tuple[str, str]:
    """A curve's bound, and its scope if that is spelled out."""
    if curve.startswith(MEASURE):
        return curve, ""
    bound, _, scope = curve.removeprefix(CORRECTED).partition(":")
    return bound, scope


def error_label(loss: str, name: str = "Error") -> str:
    return f"{name} ({loss})" if loss else name


def result_key(curve: str) -> tuple[str, str, str]:
    """The quantity, scope and estimator under which a table of results holds a curve."""
    if curve in AUDIT_CURVES:
        return curve.removeprefix("audit:"), "", "attack"
    bound, scope = split_curve(curve)
    return bound, scope or "conditional", "corrected" if curve.startswith(CORRECTED) else "plug-in"


def under_any_spelling(given: Mapping[str, str], curve: str) -> str | None:
    """What the user gave for a curve, with or without its usual scope."""
    short = curve.removesuffix(":conditional").removeprefix(GIVEN)
    return next(
        (given[key] for key in (curve, short, f"{curve}:conditional") if key in given), None
    )


def axis_label(x: str) -> str:
    """The usual label of a horizontal axis, and the heading of its column in a table."""
    return {"epoch": "Epoch", "gap": LABELS["gap"]}.get(x, x)


def curve_label(
    curve: str, others: Sequence[str], names: Mapping[str, str], estimators: Sequence[str] = ()
) -> str:
    """A curve's text for a legend or a heading.

    Unless it is in `names`, it has a bound's `estimators`, and its scope if any is not conditional.
    """
    bound, scope = split_curve(curve)
    name = under_any_spelling(names, curve)
    if name is None:
        name = curve.removeprefix(GIVEN) if curve.startswith(GIVEN) else AUDIT_CURVES.get(curve)
    if name is None and curve.startswith(MEASURE):
        name = curve.removeprefix(MEASURE)
    if name is not None:
        return name
    name = LABELS.get(bound, bound[:1].upper() + bound[1:].replace("_", " "))
    bounds = (other for other in (curve, *others) if other not in AUDIT_CURVES)
    bounds = (other for other in bounds if not other.startswith(GIVEN))
    mixed = any(split_curve(other)[1] not in ("", "conditional") for other in bounds)
    details = [*([scope] if scope and mixed else []), *([] if bound in MEANS else estimators)]
    return f"{name} ({', '.join(details)})" if details else name
