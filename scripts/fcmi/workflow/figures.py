"""Which tables each figure reads, and what it must say about itself."""

import csv
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from fcmi.data.settings import Location
from fcmi.errors import FcmiError
from fcmi.estimation.formulas import QUANTITIES
from fcmi.estimation.statistics import SCOPES
from fcmi.plots.settings import AUDIT_CURVES, CORRECTED, Layout, Selection, split_curve
from fcmi.records import Json, Record
from fcmi.redaction import redacted
from fcmi.validation import validated
from fcmi.workflow import paths
from fcmi.workflow.arrangement import Arrangement, value_at
from fcmi.workflow.config import Config, Experiment, Figure, readable
from fcmi.workflow.loading import read_preset, read_yaml
from fcmi.workflow.points import Point

PASSED_ON = ("size", "x_limits", "y_limits", "log_x", "log_y", "names", "bare")


QUOTED = CORRECTED + "fast_rate"
"""The curve of the bound that `fcmi.summary` quotes."""


@dataclass(frozen=True)
class PlannedFigure:
    name: str
    figure: Figure
    """The declaration, with its `curves` and `intervals` filled in."""
    arrangement: Arrangement
    reduced: bool
    """Whether it is a figure of the papers, at less than or other than their protocol."""
    preset: str

    @property
    def points(self) -> list[Point]:
        return self.arrangement.points

    @property
    def curves(self) -> tuple[str, ...]:
        return tuple(map(_series, self.figure.curves or ()))

    @property
    def declaration(self) -> Json:
        """The figure's settings, as a user would write them."""
        (first, *others), plain = self.figure.experiment, self.figure.plain()
        where = {k: redacted(v, k, "params" in k) for k, v in plain.get("where", {}).items()}
        plain |= {"where": where} if where else {}
        return plain if others else plain | {"experiment": first}

    def tables(self, estimate: str) -> list[str]:
        """Each point's table of `bounds` or of `corrected`, if a curve needs it."""
        bounds = (curve for curve in self.curves if curve not in AUDIT_CURVES)
        used = {"corrected" if curve.startswith(CORRECTED) else "bounds" for curve in bounds}
        return [point.table(estimate) for point in self.points] if estimate in used else []

    @property
    def audits(self) -> list[str]:
        """Each point's row of the audit, if a curve needs it."""
        is_needed = any(curve in AUDIT_CURVES for curve in self.curves)
        return [point.file(paths.AUDIT_ROW) for point in self.points] if is_needed else []

    def table(self, estimate: str) -> str:
        """A figure over epochs reads one point's table, so that no other n is trained for it."""
        if self.figure.x == "epoch":
            return self.points[0].table(estimate)
        return paths.TABLE.format(estimate=estimate, experiment=self.figure.experiment[0])

    @property
    def joined_tables(self) -> list[str]:
        """A figure of one whole experiment brings that experiment's tables with it."""
        if len(self.figure.experiment) > 1 or self.figure.where:
            return []
        return [self.table(estimate) for estimate in paths.ESTIMATES if self.tables(estimate)]

    @property
    def selection(self) -> Selection:
        sizes = {point.n for point in self.points}
        return Selection(
            figure=self.name,
            x=self.arrangement.x or "",
            n=sizes.pop() if len(sizes) == 1 and self.figure.x != "n" else None,
            curves=self.curves,
            floors=self.figure.floors,
            hue="hue" if self.arrangement.hue else None,
            intervals=bool(self.figure.intervals),
            reduced=self.reduced,
            names=self.figure.names,
        )

    @property
    def layout(self) -> Layout:
        figure = self.figure
        # Neither paper has an experiment on embedded data, or an audit.
        is_ours = self.points[0].variant.embedding or self.audits
        protocol = "protocol" if is_ours else "published protocol"
        warning = f"Reduced run ({self.preset} preset): not the full {protocol}."
        y_label = "" if figure.trade_off or self.audits else Layout.y_label  # Not all are errors.
        return Layout(
            title=figure.title or self.name,
            x_label=self.selection.x if figure.x_label is None else figure.x_label,
            y_label=y_label if figure.y_label is None else figure.y_label,
            hue_label=self.arrangement.hue_label,
            **{key: getattr(figure, key) for key in PASSED_ON},
            even=figure.spacing == "even"
            and not (figure.x == "epoch" or figure.log_x or figure.x_limits),
            zoom=tuple(map(_series, figure.zoom or ())),
            note=self._note(),
            warning=warning if self.reduced else "",
        )

    def _note(self) -> str:
        notes = sizes_of(self.points, with_n=self.arrangement.x != "n")
        notes += [
            f"{name} = {readable(v)}." for name, v in self.declaration.get("where", {}).items()
        ]
        if self.figure.trade_off:
            return " ".join(notes)
        if self.figure.intervals:
            notes.append("Bands and bars: 95% intervals.")
        elif any(point.supersamples > 1 for point in self.points):
            notes.append("Bands: one standard deviation.")
        return " ".join(notes)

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
            if name in paper["figures"] and figures[name].experiment != (name,):
                raise FcmiError(f"experiments.{name}: a built-in figure has this name")
            figures.setdefault(name, _default_figure(name, experiment))
    if taken := figures.keys() & {*theory_figures(folder), "comparison"}:
        raise FcmiError(f"{min(taken)}: a built-in figure has this name")
    planned = {}
    for name, figure in figures.items():
        if name in paper["figures"] and _outgrown(figure, config):
            continue
        try:
            arranged = Arrangement.of(figure, points)
            figure = _with_curves(figure, arranged)
            _check_curves(figure, config)
            _check_axis(figure, arranged)
        except FcmiError as error:
            raise FcmiError(f"figures.{name}.{error}") from error
        reduced = any(
            _is_reduced(name, figure, [p for p in arranged.points if p.variant.name == used], paper)
            for used in {point.variant.name for point in arranged.points} & {*paper["experiments"]}
        )
        planned[name] = PlannedFigure(name, figure, arranged, reduced, config.preset)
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
    if len(figure.experiment) > 1 or figure.experiment[0] not in config.experiments:
        return False
    experiment = config.experiments[figure.experiment[0]]
    lacks_epochs = figure.x == "epoch" and not experiment.learner.may_have_epochs()
    return lacks_epochs or bool(experiment.sweep and figure.x in ("n", "epoch") and not figure.hue)


def _default_figure(name: str, experiment: Experiment) -> Figure:
    """Along its last swept setting that has numbers, or else its last, or else n."""
    sweeps = experiment.sweep or ()
    numeric = [s for s in sweeps if not s.names and {*map(type, s.values)} <= {int, float}]
    return Figure(experiment=(name,), x=(numeric or sweeps)[-1].setting if sweeps else "n")


def _with_curves(figure: Figure, arranged: Arrangement) -> Figure:
    """By default the gap and the bound to quote, with intervals, and more if there is room."""
    if figure.curves or figure.trade_off:
        return figure
    variants = [point.variant for point in arranged.points]
    if not all(variant.settings.loss.is_bounded for variant in variants):
        curves = ("audit:auc", "audit:nats")
        return replace(figure, curves=curves, intervals=figure.intervals is not False)
    is_plain = all(v.settings.loss.name == "zero_one" and not v.pool.grouped for v in variants)
    plug_ins = () if arranged.hue else ("fcmi" if is_plain else "ecmi", "fast_rate:pooled")
    return replace(
        figure,
        curves=("gap", QUOTED, *plug_ins),
        names={QUOTED: "Bound to quote (corrected)"} | (figure.names or {}),
        intervals=figure.intervals is not False,
        floors=figure.floors and not arranged.hue,
    )


def sizes_of(points: list[Point], with_n: bool) -> list[str]:
    """Sentences for a figure's note."""
    return [
        f"Supersamples: {_range([point.supersamples for point in points])}.",
        f"Masks: {_range([point.variant.settings.masks for point in points])}.",
        *([f"n = {_range([point.n for point in points])}."] if with_n else []),
    ]


def _range(values: list[int]) -> str:
    return str(values[0]) if len(set(values)) == 1 else f"{min(values)} to {max(values)}"


def _series(curve: str) -> str:
    """A curve's name as in published.csv, with the scope spelled out if the bound has several."""
    (bound, scope), prefix = split_curve(curve), CORRECTED if curve.startswith(CORRECTED) else ""
    if curve in AUDIT_CURVES:
        return curve
    has_one_scope = len(QUANTITIES.get(bound, SCOPES)) == 1
    return prefix + (bound if has_one_scope else f"{bound}:{scope or 'conditional'}")


def _check_curves(figure: Figure, config: Config) -> None:
    curves = set(map(_series, figure.curves or ()))
    if figure.x == "epoch" and curves & AUDIT_CURVES.keys():
        raise FcmiError("curves: the audit is of the last epoch, so x cannot be `epoch`")
    for curve in sorted({*(figure.curves or ()), *(figure.zoom or ())} - AUDIT_CURVES.keys()):
        bound, scope = split_curve(curve)
        if (scope or "conditional") not in QUANTITIES.get(
            bound, SCOPES if bound in config.bounds else ()
        ):
            raise FcmiError(
                f"curves: there is no {curve!r}. docs/bounds.md lists bounds and scopes"
            )
    if not set(map(_series, figure.zoom or [])) <= curves:
        raise FcmiError("zoom: it may list only the figure's curves")
    if unknown := set(map(_series, figure.names or {})) - curves:
        raise FcmiError(f"names: {min(unknown)!r} is not among the figure's curves")


def _check_axis(figure: Figure, arranged: Arrangement) -> None:
    has_scores = any(point.variant.settings.scores for point in arranged.points)
    if f"audit:{figure.trade_off}" in AUDIT_CURVES and not has_scores:
        raise FcmiError(f"trade_off: `{figure.trade_off}` needs experiments with `scores: true`")
    if arranged.x in (None, "epoch"):
        return
    values = [value_at(point, str(arranged.x)) for point in arranged.points]
    if (figure.log_x or figure.x_limits) and not all(isinstance(v, int | float) for v in values):
        raise FcmiError("x: `log_x` and `x_limits` need a sweep over numbers")
    if figure.log_x and any(isinstance(value, int | float) and value <= 0 for value in values):
        raise FcmiError("log_x: the sweep has a value that is not above 0")


def _is_reduced(name: str, figure: Figure, shown: list[Point], paper: Json) -> bool:
    published = validated(Experiment, paper["experiments"][shown[0].variant.name])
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
