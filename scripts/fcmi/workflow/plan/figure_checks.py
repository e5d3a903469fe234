"""Refuse a figure that could not be drawn, before anything is trained for it."""

from pathlib import Path

from fcmi.base.errors import FcmiError, about
from fcmi.base.files import users_path
from fcmi.base.outputs import MEASURE
from fcmi.estimation.formulas import QUANTITIES
from fcmi.estimation.statistics import SCOPES
from fcmi.plots.settings import AUDIT_CURVES, CORRECTED, split_curve
from fcmi.workflow.paths import is_literal
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import Config, Figure
from fcmi.workflow.plan.facets import Facets, value_at
from fcmi.workflow.plan.points import trained


def check_figure(
    name: str, figure: Figure, facets: Facets, config: Config, plan_cache: PlanCache
) -> None:
    """Each message begins with the key at fault."""
    _check_curves(figure, facets, config)
    _check_axis(figure, facets)
    labels = [str(label) for row in facets.columns for label in row.values()]
    texts = [figure.title, figure.x_label, figure.y_label, *(figure.names or {}).values(), *labels]
    for text in {text for text in texts if figure.math and text and "$" in text}:
        if cause := plan_cache.call("fcmi.plots.checks:fault_of_math", text):
            raise FcmiError(f"math: {cause}")
    check_style(figure.style, plan_cache)
    if figure.colors is not None:
        with about("colors"):
            plan_cache.call("fcmi.plots.checks:check_colors", figure.colors)
    given = []
    if figure.curves_from is not None:
        with about("curves_from"):
            file = _input_file(figure.curves_from)
            arguments = str(file), name, _has_numeric_x(facets)
            given = plan_cache.call("fcmi.data.curves:names_of_curves", *arguments, file=file)
    _check_names(figure, facets, given)


def check_style(name: str | None, plan_cache: PlanCache) -> None:
    if name is not None:
        with about("style"):
            plan_cache.call(
                "fcmi.plots.checks:check_style", str(file := _input_file(name)), file=file
            )


def _input_file(name: str) -> Path:
    if not (file := users_path(name)).is_file():
        raise FcmiError(f"there is no file {name!r} (paths start from the working folder)")
    if not is_literal(name):
        raise FcmiError(f"Snakemake would take a part of {name} for a variable. Rename the file")
    return file


def _check_names(figure: Figure, facets: Facets, given: list[str]) -> None:
    curves = {*map(series_of, figure.curves or ())}
    known = {*given, facets.x, *facets.hue, *facets.further.values()}
    if unknown := [n for n in figure.names or {} if n not in known and series_of(n) not in curves]:
        raise FcmiError(f"names: {unknown[0]!r} is not among the figure's curves and settings")
    if "epoch" in facets.hue:  # The epochs of a function are not known yet.
        return
    hues = [row["hue"] for row in facets.labels if "hue" in row]
    hues = [*dict.fromkeys(f"{hue:.12g}" if isinstance(hue, float) else str(hue) for hue in hues)]
    for key in figure.colors if isinstance(figure.colors, dict) else ():
        if key not in (*hues, *given) and (hues or series_of(key) not in curves):
            coloured = ", ".join([*(hues or figure.curves or ()), *given])
            raise FcmiError(f"colors: {key!r} has no colour here. Those that have: {coloured}")


def series_of(curve: str) -> str:
    """A curve's name as in published.csv, with the scope spelled out if the bound has several."""
    (bound, scope), prefix = split_curve(curve), CORRECTED if curve.startswith(CORRECTED) else ""
    if curve in AUDIT_CURVES or curve.startswith(MEASURE):
        return curve
    has_one_scope = len(QUANTITIES.get(bound, SCOPES)) == 1
    return prefix + (bound if has_one_scope else f"{bound}:{scope or 'conditional'}")


def _check_curves(figure: Figure, facets: Facets, config: Config) -> None:
    curves = set(map(series_of, figure.curves or ()))
    if (facets.every_epoch or facets.epochs) and curves & AUDIT_CURVES.keys():
        raise FcmiError("curves: the audit is of the last epoch, so no key can name `epoch`")
    for curve in sorted({*(figure.curves or ()), *(figure.zoom or ())} - AUDIT_CURVES.keys()):
        bound, scope = split_curve(curve)
        if curve.startswith(MEASURE):
            _check_measure(curve, facets)
        elif (scope or "conditional") not in QUANTITIES.get(
            bound, SCOPES if bound in config.bounds else ()
        ):
            raise FcmiError(
                f"curves: there is no {curve!r}. docs/bounds.md lists bounds and scopes"
            )
    if not set(map(series_of, figure.zoom or [])) <= curves:
        raise FcmiError("zoom: it may list only the figure's curves")


def _check_measure(curve: str, facets: Facets) -> None:
    """The measures of a function, or of a given store, are checked when the store is read."""
    for point in trained(facets.points):
        learner = point.variant.settings.learner
        if (
            learner.key != "function"
            and curve.removeprefix(MEASURE) not in learner.measure_references()
        ):
            raise FcmiError(
                f"curves: the learner of {point.experiment} has no {curve!r} in `measures`"
            )


def _has_numeric_x(facets: Facets) -> bool:
    values = (value_at(point, str(facets.x)) for point in facets.points)
    return facets.x in ("epoch", "gap") or all(isinstance(value, int | float) for value in values)


def _check_axis(figure: Figure, facets: Facets) -> None:
    has_scores = any(point.has_scores for point in facets.points)
    if f"audit:{figure.trade_off}" in AUDIT_CURVES and not has_scores:
        raise FcmiError(f"trade_off: `{figure.trade_off}` needs experiments with `scores: true`")
    if facets.x in (None, "epoch", "gap"):
        return
    values = [value_at(point, str(facets.x)) for point in facets.points]
    if (figure.log_x or figure.x_limits) and not _has_numeric_x(facets):
        raise FcmiError("x: `log_x` and `x_limits` need a sweep over numbers")
    if figure.log_x and any(isinstance(value, int | float) and value <= 0 for value in values):
        raise FcmiError("log_x: the sweep has a value that is not above 0")
