"""Which tables each figure reads, and what it must say about itself."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fcmi.data.settings import Location
from fcmi.errors import FcmiError
from fcmi.estimation.formulas import ROWS
from fcmi.estimation.scopes import SCOPES
from fcmi.plotting.names import CORRECTED, parts_of
from fcmi.plotting.settings import Layout, Selection
from fcmi.records import Json, Record
from fcmi.validation import validated
from fcmi.workflow import paths
from fcmi.workflow.config.loading import read_preset, read_yaml
from fcmi.workflow.config.schema import Config, Experiment, Figure
from fcmi.workflow.planning.points import Point

PASSED_ON = ("size", "x_limits", "y_limits", "log_x", "log_y", "names", "bare")


@dataclass(frozen=True)
class PlannedFigure:
    name: str
    figure: Figure
    points: list[Point]
    reduced: bool
    """Whether it is a figure of the papers, at less than or other than their protocol."""
    preset: str

    def table(self, estimate: str) -> str:
        """A figure over epochs reads one point's table, so that no other n is trained for it."""
        if self.figure.x == "epoch":
            return self.points[0].table(estimate)
        return paths.TABLE.format(estimate=estimate, experiment=self.figure.experiment)

    def tables(self, estimate: str) -> list[str]:
        """That of `bounds` or of `corrected`, if a curve needs it."""
        used = {"corrected" if c.startswith(CORRECTED) else "bounds" for c in self.figure.curves}
        return [self.table(estimate)] if estimate in used else []

    @property
    def selection(self) -> Selection:
        first, x = self.points[0], self.figure.x
        return Selection(
            figure=self.name,
            x=first.variant.swept[0] if x == "sweep" and first.variant.swept else x,
            n=None if x == "n" else first.n,
            curves=tuple(map(_series, self.figure.curves)),
            floors=self.figure.floors,
            reduced=self.reduced,
            names=self.figure.names,
        )

    @property
    def layout(self) -> Layout:
        figure, first = self.figure, self.points[0]
        counts = [point.supersamples for point in self.points]
        fewest, most = min(counts), max(counts)
        supersamples = str(most) if fewest == most else f"{fewest} to {most}"
        notes = [f"Supersamples: {supersamples}.", f"Masks: {first.variant.settings.masks}."]
        if figure.x != "n":
            notes.append(f"n = {first.n}.")
        if most > 1:
            notes.append("Bands: one standard deviation.")
        # Neither paper has an experiment on embedded data.
        protocol = "protocol" if first.variant.embedding else "published protocol"
        warning = f"Reduced run ({self.preset} preset): not the full {protocol}."
        return Layout(
            title=figure.title or self.name,
            x_label=self.selection.x if figure.x_label is None else figure.x_label,
            y_label=Layout.y_label if figure.y_label is None else figure.y_label,
            **{key: getattr(figure, key) for key in PASSED_ON},
            even=figure.spacing == "even"
            and not (figure.x == "epoch" or figure.log_x or figure.x_limits),
            zoom=tuple(map(_series, figure.zoom or ())),
            note=" ".join(notes),
            warning=warning if self.reduced else "",
        )

    def needs_download(self, location: Location) -> bool:
        return any(point.variant.needs_download(location) for point in self.points)


class TheoryFigure(Record):
    settings: dict[str, int | float | list[int]]
    """The arguments of its function in `fcmi.exact.studies`."""
    layout: Layout


def plan_figures(
    config: Config, points: dict[str, list[Point]], folder: Path
) -> dict[str, PlannedFigure]:
    """The declared figures, and one named after each of the user's own experiments."""
    paper = read_preset(folder, "paper")
    figures = dict(config.figures)
    for name, experiment in config.experiments.items():
        if name not in paper["experiments"]:
            if name in paper["figures"] and figures[name].experiment != name:
                raise FcmiError(f"experiments.{name}: a built-in figure has this name")
            figures.setdefault(name, _default_figure(name, experiment))
    if taken := figures.keys() & {*theory_figures(folder), "comparison"}:
        raise FcmiError(f"{min(taken)}: a built-in figure has this name")
    planned = {}
    for name, figure in figures.items():
        if name in paper["figures"] and _outgrown(figure, config):
            continue
        try:
            shown = _points_shown(figure, points, config)
        except FcmiError as error:
            raise FcmiError(f"figures.{name}.{error}") from error
        reduced = figure.experiment in paper["experiments"] and _is_reduced(
            name, figure, shown, paper
        )
        planned[name] = PlannedFigure(name, figure, shown, reduced, config.preset)
    return planned


@cache
def theory_figures(folder: Path) -> dict[str, TheoryFigure]:
    return {name: TheoryFigure.of(f) for name, f in read_yaml(folder / "theory.yaml").items()}


@cache
def published_figures(folder: Path) -> set[str]:
    with (folder / "published.csv").open(encoding="utf-8") as stream:
        return {row["figure"] for row in csv.DictReader(stream)}


def _outgrown(figure: Figure, config: Config) -> bool:
    """Whether the user changed a built-in figure's experiment so that it cannot be drawn."""
    return figure.experiment in config.experiments and bool(
        _x_fault(figure, config.experiments[figure.experiment])
    )


def _x_fault(figure: Figure, experiment: Experiment) -> str | None:
    if bool(experiment.sweep) != (figure.x == "sweep"):
        return "it must be `sweep` if the experiment has a sweep, and only then"
    if figure.x == "epoch" and not experiment.learner.may_have_epochs():
        return "`epoch` needs a learner with `predict_every`, or a function that returns epochs"
    return None


def _default_figure(name: str, experiment: Experiment) -> Figure:
    is_grouped = getattr(experiment.data, "group", None)
    information = "fcmi" if experiment.loss.name == "zero_one" and not is_grouped else "ecmi"
    x: Any = "sweep" if experiment.sweep else "n"
    return Figure(experiment=name, x=x, curves=("gap", information, "fast_rate:pooled"))


def _series(curve: str) -> str:
    """As published.csv names it: the scope is spelled out if the bound has several."""
    (bound, scope), prefix = parts_of(curve), CORRECTED if curve.startswith(CORRECTED) else ""
    has_one_scope = len(ROWS.get(bound, SCOPES)) == 1
    return prefix + (bound if has_one_scope else f"{bound}:{scope or 'conditional'}")


def _points_shown(figure: Figure, points: dict[str, list[Point]], config: Config) -> list[Point]:
    if figure.experiment not in points:
        raise FcmiError(f"experiment: there is no experiment {figure.experiment!r}")
    for curve in [*figure.curves, *(figure.zoom or [])]:
        bound, scope = parts_of(curve)
        if (scope or "conditional") not in ROWS.get(
            bound, SCOPES if bound in config.bounds else ()
        ):
            raise FcmiError(
                f"curves: there is no {curve!r}. docs/bounds.md lists bounds and scopes"
            )
    if not set(map(_series, figure.zoom or [])) <= set(map(_series, figure.curves)):
        raise FcmiError("zoom: it may list only the figure's curves")
    if unknown := set(map(_series, figure.names or {})) - set(map(_series, figure.curves)):
        raise FcmiError(f"names: {min(unknown)!r} is not among the figure's curves")
    own = points[figure.experiment]
    if fault := _x_fault(figure, own[0].variant.settings):
        raise FcmiError(f"x: {fault}")
    values = [point.position.get(point.variant.swept[0]) for point in own if point.variant.swept]
    if (figure.log_x or figure.x_limits) and any(isinstance(value, str) for value in values):
        raise FcmiError("x: `log_x` and `x_limits` need a sweep over numbers")
    if figure.log_x and any(isinstance(value, int | float) and value <= 0 for value in values):
        raise FcmiError("log_x: the sweep has a value that is not above 0")
    if figure.x == "n":
        return own
    # Overriding an experiment's n must not break the other figures, so the nearest n is taken.
    n = min((point.n for point in own), key=lambda n: abs(n - (figure.n or 10**9)))
    return [point for point in own if point.n == n]


def _is_reduced(name: str, figure: Figure, shown: list[Point], paper: Json) -> bool:
    published = validated(Experiment, paper["experiments"][figure.experiment])
    ours = shown[0].variant.settings
    sizes = (
        published.n
        if figure.x == "n"
        else [paper["figures"].get(name, {}).get("n", published.n[-1])]
    )
    enough = {point.n for point in shown if point.supersamples >= published.supersamples[0]}
    same = all(
        getattr(ours, key) == getattr(published, key)
        for key in ("data", "learner", "seeding", "loss")
    )
    return not (same and ours.masks >= published.masks and enough >= set(sizes))
