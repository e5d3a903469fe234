"""Which tables each figure reads, and what it must say about itself."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import ClassVar

from fcmi.base.errors import FcmiError, about
from fcmi.base.files import users_path
from fcmi.base.quoted import QUOTED
from fcmi.base.records import Json, Record
from fcmi.base.redaction import redacted, short_path
from fcmi.base.validation import validated
from fcmi.base.yaml_files import read_yaml
from fcmi.data.settings import Location
from fcmi.plots.captions import reading_of_curves, reading_of_trade_off
from fcmi.plots.settings import (
    AUDIT_CURVES,
    CORRECTED,
    CURVE,
    Layout,
    Selection,
    Table,
    axis_label,
    result_key,
    split_curve,
    under_any_spelling,
)
from fcmi.sweeps import filled_in, grid, readable
from fcmi.workflow import paths
from fcmi.workflow.paths import Curves
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import Config, Experiment, Figure, StoredExperiment
from fcmi.workflow.plan.facets import ABSENT, Facets, value_at, varying, with_panels
from fcmi.workflow.plan.figure_checks import check_figure, series_of
from fcmi.workflow.plan.loading import read_preset
from fcmi.workflow.plan.points import Point, trained

PASSED_ON = ["size", "x_limits", "y_limits", "log_y", "bare", "math", "legend"]
PASSED_ON += ["names", "colors"]
STORES_PER_JOB = 5
"""Starting a job costs more than a few bounds of one store do."""
QUOTED_CURVE = CORRECTED + ":".join(QUOTED)
LOG_SPAN = 100
"""Swept numbers that span this factor get a logarithmic axis."""


@dataclass(frozen=True)
class PlannedFigure:
    name: str
    figure: Figure
    """The declaration, with its `curves` and `intervals` filled in."""
    facets: Facets
    reduced: bool
    """Whether it is a figure of the papers, at less than or other than their protocol."""
    preset: str
    own_bounds: dict[str, str]
    """The config's own bounds, by name."""

    @property
    def points(self) -> list[Point]:
        return self.facets.points

    @property
    def curves(self) -> tuple[str, ...]:
        return tuple(map(series_of, self.figure.curves or ()))

    @property
    def declaration(self) -> Json:
        """The figure's settings, as a user would write them."""
        (first, *others), plain = self.figure.experiment, self.figure.plain()
        where = {k: redacted(v, k, "params" in k) for k, v in plain.get("where", {}).items()}
        plain |= {"where": where} if where else {}
        plain |= {key: short_path(plain[key]) for key in ("style", "curves_from") if key in plain}
        return plain if others else plain | {"experiment": first}

    @property
    def shown_bounds(self) -> dict[str, str]:
        """The own bounds that are among its curves."""
        return {k: v for request in self.requests(self.curves) for k, v in request.own.items()}

    def requests(self, curves: Sequence[str]) -> list[Curves]:
        """The jobs that some curves need: for the built-in bounds, and for each own one."""
        groups: dict[str, list[str]] = {}
        for curve in sorted({*curves, *["gap"] * (self.facets.x == "gap")} - AUDIT_CURVES.keys()):
            bound = split_curve(curve)[0]
            groups.setdefault(bound if bound in self.own_bounds else "", []).append(curve)
        requests = []
        for experiment, (bound, names) in product(self.figure.experiment, groups.items()):
            points = [point.name for point in self.points if point.experiment == experiment]
            requests += [
                Curves(
                    experiment=experiment,
                    points=tuple(points[start : start + STORES_PER_JOB]),
                    results=tuple(map(result_key, names)),
                    own={bound: self.own_bounds[bound]} if bound else {},
                    every_epoch=self.facets.every_epoch,
                    epochs=self.facets.epochs,
                )
                for start in range(0, len(points), STORES_PER_JOB)
            ]
        return requests

    def estimates(self, curves: Sequence[str]) -> list[str]:
        """The outputs of those jobs."""
        return [
            paths.CURVES.format(experiment=r.experiment, key=r.key) for r in self.requests(curves)
        ]

    @property
    def audits(self) -> list[str]:
        """Each point's row of the audit, if a curve needs it."""
        is_needed = any(curve in AUDIT_CURVES for curve in self.curves)
        return self.files(paths.AUDIT_ROW) if is_needed else []

    def files(self, pattern: str) -> list[str]:
        return [pattern.format(experiment=p.experiment, point=p.name) for p in self.points]

    @property
    def trade_off(self) -> Json | None:
        """The columns that a trade-off shows, or None for any other figure."""
        if not self.figure.trade_off:
            return None
        hue = self.facets.hue
        written = [name for name in varying(self.points) if name not in hue]
        return {
            "x": self.figure.error or "test_error",
            "y": self.figure.trade_off,
            "hue": "hue" if hue else None,
            "label": written,
        }

    @property
    def text_columns(self) -> list[str]:
        """The columns of its numbers that hold names, even if they look like numbers."""
        labels, x = self.facets.columns, self.facets.x
        texts = {name for row in labels for name, value in row.items() if isinstance(value, str)}
        renamed = {"x": x} | self.facets.panels
        return sorted(texts | {key for key, name in renamed.items() if name in texts})

    @property
    def selection(self) -> Selection:
        sizes = {point.n for point in self.points}
        return Selection(
            figure=self.name,
            x=self.facets.x or "",
            n=sizes.pop() if len(sizes) == 1 and self.figure.x != "n" else None,
            curves=self.curves,
            floors=self.figure.floors is not False,
            hue=self.facets.hue_column,
            by=self.facets.further or None,
            hue_has_epoch=len(self.facets.hue) > 1 and "epoch" in self.facets.hue,
            intervals=bool(self.figure.intervals),
            points=tuple(f"{point.experiment}/{point.name}" for point in self.points),
            reduced=self.reduced,
        )

    @property
    def table(self) -> Table:
        figure, facets = self.figure, self.facets
        columns = facets.further | ({"hue": facets.hue[0]} if len(facets.hue) == 1 else {})
        return Table(
            x=axis_label(self.layout.x_label),
            against_gap=facets.x == "gap",
            settings={key: facets.heading(name) for key, name in columns.items()} or None,
            digits=figure.digits,
            names=figure.names,
            math=figure.math,
        )

    @property
    def _is_log_x(self) -> bool:
        figure, x = self.figure, self.selection.x
        if (
            figure.spacing
            or figure.x_limits
            or figure.curves_from
            or x in ("", "n", "epoch", "gap")
        ):
            return figure.log_x
        values = {value_at(point, x) for point in self.points}
        is_positive = all(type(value) in (int, float) and value > 0 for value in values)
        is_wide = is_positive and len(values) > 2 and max(values) / min(values) > LOG_SPAN - 1e-6
        return figure.log_x or is_wide

    @property
    def reading(self) -> str:
        """The sentences of its caption that say how to read it."""
        if y := self.figure.trade_off:
            return reading_of_trade_off(y)
        floors, given = self.selection.floors, bool(self.given_files)
        return reading_of_curves(self.curves, self.layout, floors, given)

    @property
    def given_files(self) -> list[str]:
        return [str(users_path(self.figure.curves_from))] if self.figure.curves_from else []

    @property
    def layout(self) -> Layout:
        figure = self.figure
        # Neither paper has an experiment on embedded data, an audit or a sweep.
        is_ours = "embed" in self.points[0].settings.get("data", {}) or bool(self.audits)
        is_ours |= any(point.swept for point in self.points)
        protocol = "protocol" if is_ours else "published protocol"
        warning = f"Reduced run ({self.preset} preset): not the full {protocol}."
        losses = dict.fromkeys(point.loss_label for point in self.points)
        x, panels = self.selection.x, self.facets.panels
        is_even = figure.spacing == "even" or (figure.spacing is None and x == "n")
        return Layout(
            title=figure.title or self.name,
            x_label=self.facets.names.get(x, x) if figure.x_label is None else figure.x_label,
            y_label=figure.y_label,
            loss_label=next(iter(losses)) if len(losses) == 1 else "several losses",
            hue_label=self.facets.hue_label,
            **{key: getattr(figure, key) for key in PASSED_ON},
            panels={k: v if v == CURVE else self.facets.prefix(v) for k, v in panels.items()}
            or None,
            against_gap=x == "gap",
            log_x=self._is_log_x,
            even=is_even and not (x in ("epoch", "gap") or figure.log_x or figure.x_limits),
            zoom=tuple(map(series_of, figure.zoom or ())),
            note=self._note(),
            warning=warning if self.reduced else "",
        )

    def _note(self) -> str:
        notes = sizes_of(self.points, with_n=self.facets.x != "n")
        notes += [
            f"{name} = {readable(v)}." for name, v in self.declaration.get("where", {}).items()
        ]
        if self.figure.trade_off:
            return " ".join(notes)
        if self.figure.intervals:
            notes.append("Bands and bars: 95% intervals.")
        elif any(point.supersamples > 1 for point in self.points):
            notes.append(
                f"{'Bars' if self.facets.x == 'gap' else 'Bands'}: one standard deviation."
            )
        return " ".join(notes)

    def needs_download(self, location: Location) -> bool:
        return any(point.variant.needs_download(location) for point in trained(self.points))


class TheoryFigure(Record):
    settings: dict[str, int | float | list[int]]
    """The arguments of its function in `fcmi.exact.studies`."""
    layout: Layout
    reading: str

    points: ClassVar[list[Point]] = []
    text_columns: ClassVar[list[str]] = []
    trade_off: ClassVar[None] = None


def plan_figures(
    config: Config, points: dict[str, list[Point]], folder: Path, plan_cache: PlanCache
) -> dict[str, PlannedFigure]:
    """The declared figures, and one named after each of the user's own experiments."""
    paper = read_preset(folder, "paper")
    figures = dict(config.figures)
    for name in config.experiments:
        if name not in paper["experiments"]:
            if name in paper["figures"] and figures[name].experiment != (name,):
                raise FcmiError(f"experiments.{name}: a built-in figure has this name")
            if name not in figures:
                is_given = isinstance(config.experiments[name], StoredExperiment)
                with about(f"figures.{name}"):
                    figures[name] = _default_figure(name, points[name], is_given)
    if taken := figures.keys() & {*theory_figures(folder), "comparison"}:
        raise FcmiError(f"{min(taken)}: a built-in figure has this name")
    planned = {}
    for name, figure in figures.items():
        if name in paper["figures"] and _no_longer_drawable(figure, paper["figures"][name], points):
            continue
        try:
            facets = Facets.of(figure, points)
            figure = _with_curves(figure, facets)
            check_figure(name, figure, facets, config, plan_cache)
        except FcmiError as error:
            raise FcmiError(f"figures.{name}.{error}") from error
        reduced = any(
            _is_reduced(name, figure, [p for p in facets.points if p.experiment == used], paper)
            for used in {point.experiment for point in facets.points} & {*paper["experiments"]}
        )
        planned[name] = PlannedFigure(name, figure, facets, reduced, config.preset, config.bounds)
    return planned


@cache
def theory_figures(folder: Path) -> dict[str, TheoryFigure]:
    return {name: TheoryFigure.of(f) for name, f in read_yaml(folder / "theory.yaml").items()}


@cache
def published_curves(folder: Path) -> dict[str, list[str]]:
    """For each figure that has published values, the curves that a comparison with them needs."""
    curves: dict[str, list[str]] = {}
    with (folder / "published.csv").open(encoding="utf-8") as stream:
        for row in csv.DictReader(stream):
            curve = row["series"].replace("binary_kl_risk", "binary_kl")
            needed = [curve] if curve == row["series"] else [curve, "train_error"]
            curves.setdefault(row["figure"], []).extend(needed)
    return curves


def _no_longer_drawable(figure: Figure, built_in: Json, points: dict[str, list[Point]]) -> bool:
    """Whether the user changed a built-in figure's experiment so that it cannot be drawn."""
    if len(figure.experiment) > 1 or figure.experiment[0] not in points:
        return False
    point = points[figure.experiment[0]][0]
    lacks_epochs = figure.x == "epoch" and not point.may_have_epochs
    if column := built_in.get(
        "column"
    ):  # It is for one sweep, and the measures that the preset takes.
        has_measures = point.settings.get("learner", {}).get("measures")
        return lacks_epochs or not has_measures or value_at(point, column) is ABSENT
    return lacks_epochs or bool(point.swept and figure.x in ("n", "epoch") and not figure.hue)


def _default_figure(name: str, points: list[Point], is_given: bool) -> Figure:
    """Along its last swept setting that has numbers, or else its last, or else n.

    Given stores need form no grid, so if they have several n, the figure is along n.
    """
    sweeps = [choice.sweep for choice in points[0].swept]
    numeric = [s for s in sweeps if not s.names and {*map(type, s.values)} <= {int, float}]
    is_along_n = not sweeps or (is_given and len({point.n for point in points}) > 1)
    x = "n" if is_along_n else (numeric or sweeps)[-1].setting
    return with_panels(Figure(experiment=(name,), x=x), points)


def _with_curves(figure: Figure, facets: Facets) -> Figure:
    """By default the gap and the bound to quote and, with scores, the audit, all with intervals."""
    if figure.x == "gap":
        figure = replace(figure, floors=bool(figure.floors))
    if figure.curves or figure.trade_off:
        return figure
    figure = replace(figure, intervals=figure.intervals is not False, floors=bool(figure.floors))
    if not all(point.is_bounded for point in facets.points):
        return replace(figure, curves=("audit:auc", "audit:nats"))
    is_last = not (facets.every_epoch or facets.epochs or figure.x == "gap")
    is_audited = is_last and all(point.has_scores for point in facets.points)
    names = figure.names or {}
    is_named = under_any_spelling(names, QUOTED_CURVE) is not None
    return replace(
        figure,
        curves=(*["gap"] * (figure.x != "gap"), QUOTED_CURVE, *["audit:auc"] * is_audited),
        names=names if is_named else {QUOTED_CURVE: "Bound to quote (corrected)"} | names,
    )


def sizes_of(points: list[Point], with_n: bool) -> list[str]:
    """Sentences for a figure's note."""
    return [
        f"Supersamples: {_range([point.supersamples for point in points])}.",
        f"Masks: {_range([point.masks for point in points])}.",
        *([f"n = {_range([point.n for point in points])}."] if with_n else []),
    ]


def _range(values: list[int]) -> str:
    return str(values[0]) if len(set(values)) == 1 else f"{min(values)} to {max(values)}"


def _is_reduced(name: str, figure: Figure, shown: list[Point], paper: Json) -> bool:
    published, ours = validated(Experiment, paper["experiments"][shown[0].experiment]), shown[0]
    sizes = (
        published.n
        if figure.x in ("n", "gap")
        else [paper["figures"].get(name, {}).get("n", published.n[-1])]
    )
    enough = {point.n for point in shown if point.supersamples >= published.supersamples[0]}
    theirs = published.plain()
    if published.sweep:  # Its first point, which a change to the sweep's values can move.
        theirs = filled_in(theirs, next(grid(published.sweep)))
    same = all(ours.settings.get(k) == theirs[k] for k in ("data", "learner", "seeding", "loss"))
    return not (same and ours.masks >= published.masks and enough >= set(sizes))
