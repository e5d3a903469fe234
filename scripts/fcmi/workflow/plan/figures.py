"""Which tables each figure reads, and what it must say about itself."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import ClassVar

from fcmi.base.errors import FcmiError
from fcmi.base.files import users_path
from fcmi.base.records import Json, Record
from fcmi.base.redaction import redacted, short_path
from fcmi.base.validation import validated
from fcmi.base.yaml_files import read_yaml
from fcmi.data.settings import Location
from fcmi.plots.captions import reading_of_curves, reading_of_trade_off
from fcmi.plots.settings import (
    AUDIT_CURVES,
    CORRECTED,
    Layout,
    Selection,
    Table,
    result_key,
    split_curve,
)
from fcmi.sweeps import readable
from fcmi.workflow import paths
from fcmi.workflow.paths import Curves
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import Config, Experiment, Figure
from fcmi.workflow.plan.facets import Facets, varying
from fcmi.workflow.plan.figure_checks import check_figure, series_of
from fcmi.workflow.plan.loading import read_preset
from fcmi.workflow.plan.points import Point, trained

PASSED_ON = ["size", "x_limits", "y_limits", "log_x", "log_y", "bare", "math", "legend"]
PASSED_ON += ["names", "colors"]
STORES_PER_JOB = 5
"""Starting a job costs more than a few bounds of one store do."""
QUOTED = CORRECTED + "fast_rate"
"""The curve of the bound that `fcmi.summary` quotes."""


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

    def requests(self, curves: Sequence[str]) -> list[Curves]:
        """The jobs that some curves need: for the built-in bounds, and for each own one."""
        groups: dict[str, list[str]] = {}
        for curve in sorted(set(curves) - AUDIT_CURVES.keys()):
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
                    every_epoch=self.figure.x == "epoch",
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
        labels, x = self.facets.labels, self.facets.x
        texts = {name for row in labels for name, value in row.items() if isinstance(value, str)}
        return sorted(texts | ({"x"} if x in texts else set()))

    @property
    def selection(self) -> Selection:
        sizes = {point.n for point in self.points}
        return Selection(
            figure=self.name,
            x=self.facets.x or "",
            n=sizes.pop() if len(sizes) == 1 and self.figure.x != "n" else None,
            curves=self.curves,
            floors=self.figure.floors is not False,
            hue="hue" if self.facets.hue else None,
            intervals=bool(self.figure.intervals),
            points=tuple(f"{point.experiment}/{point.name}" for point in self.points),
            reduced=self.reduced,
        )

    @property
    def table(self) -> Table:
        figure = self.figure
        return Table(x=self.selection.x, digits=figure.digits, names=figure.names, math=figure.math)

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
        # Neither paper has an experiment on embedded data, or an audit.
        is_ours = "embed" in self.points[0].settings.get("data", {}) or self.audits
        protocol = "protocol" if is_ours else "published protocol"
        warning = f"Reduced run ({self.preset} preset): not the full {protocol}."
        losses = dict.fromkeys(point.loss_label for point in self.points)
        return Layout(
            title=figure.title or self.name,
            x_label=self.selection.x if figure.x_label is None else figure.x_label,
            y_label=figure.y_label,
            loss_label=next(iter(losses)) if len(losses) == 1 else "several losses",
            hue_label=self.facets.hue_label,
            **{key: getattr(figure, key) for key in PASSED_ON},
            even=figure.spacing == "even"
            and not (figure.x == "epoch" or figure.log_x or figure.x_limits),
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
            notes.append("Bands: one standard deviation.")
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
            figures.setdefault(name, _default_figure(name, points[name]))
    if taken := figures.keys() & {*theory_figures(folder), "comparison"}:
        raise FcmiError(f"{min(taken)}: a built-in figure has this name")
    planned = {}
    for name, figure in figures.items():
        if name in paper["figures"] and _no_longer_drawable(figure, points):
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


def _no_longer_drawable(figure: Figure, points: dict[str, list[Point]]) -> bool:
    """Whether the user changed a built-in figure's experiment so that it cannot be drawn."""
    if len(figure.experiment) > 1 or figure.experiment[0] not in points:
        return False
    point = points[figure.experiment[0]][0]
    lacks_epochs = figure.x == "epoch" and not point.may_have_epochs
    return lacks_epochs or bool(point.swept and figure.x in ("n", "epoch") and not figure.hue)


def _default_figure(name: str, points: list[Point]) -> Figure:
    """Along its last swept setting that has numbers, or else its last, or else n.

    Given stores need form no grid, so if they have several n, the figure is along n.
    """
    sweeps = [choice.sweep for choice in points[0].swept]
    numeric = [s for s in sweeps if not s.names and {*map(type, s.values)} <= {int, float}]
    is_along_n = not sweeps or (not trained(points) and len({point.n for point in points}) > 1)
    return Figure(experiment=(name,), x="n" if is_along_n else (numeric or sweeps)[-1].setting)


def _with_curves(figure: Figure, facets: Facets) -> Figure:
    """By default the gap and the bound to quote and, with scores, the audit, all with intervals."""
    if figure.curves or figure.trade_off:
        return figure
    figure = replace(figure, intervals=figure.intervals is not False, floors=bool(figure.floors))
    if not all(point.is_bounded for point in facets.points):
        return replace(figure, curves=("audit:auc", "audit:nats"))
    is_audited = figure.x != "epoch" and all(point.has_scores for point in facets.points)
    return replace(
        figure,
        curves=("gap", QUOTED, *["audit:auc"] * is_audited),
        names={QUOTED: "Bound to quote (corrected)"} | (figure.names or {}),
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
        if figure.x == "n"
        else [paper["figures"].get(name, {}).get("n", published.n[-1])]
    )
    enough = {point.n for point in shown if point.supersamples >= published.supersamples[0]}
    theirs = published.plain()
    same = all(ours.settings.get(k) == theirs[k] for k in ("data", "learner", "seeding", "loss"))
    return not (same and ours.masks >= published.masks and enough >= set(sizes))
