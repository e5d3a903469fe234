"""Which points a figure shows, and how its x axis and its colours tell them apart.

Points differ in their *dimensions*: the experiment, n, and each swept setting.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json, listed
from fcmi.plots.settings import CURVE
from fcmi.sweeps import readable
from fcmi.workflow.plan.config import Figure
from fcmi.workflow.plan.points import Point, trained

ABSENT: Any = object()
MOST_COLOURS, MOST_PANELS = 4, 12
"""What stays readable: the colours that each have several curves, and the values of a panel."""


@dataclass(frozen=True)
class Facets:
    points: list[Point]
    x: str | None
    """A dimension, `epoch` or `gap`. A trade-off has none."""
    hue: tuple[str, ...]
    """The dimensions whose values, together, get a colour. `epoch` may be among them."""
    panels: dict[str, str] = field(default_factory=dict)
    """The dimension, `epoch` or `curve` of the `row` and of the `column`."""
    epochs: tuple[int, ...] | None = None
    """The epochs that `where` has chosen."""
    names: dict[str, str] = field(default_factory=dict)
    """The user's names for dimensions."""
    every_epoch: bool = False

    @classmethod
    def of(cls, figure: Figure, points: dict[str, list[Point]]) -> "Facets":
        if unknown := set(figure.experiment) - points.keys():
            raise FcmiError(f"experiment: there is no experiment {min(unknown)!r}")
        every = [point for name in figure.experiment for point in points[name]]
        x = None if figure.trade_off else _x_of(figure, every)
        panels = {
            k: name
            for k, name in (("row", figure.row), ("column", figure.column))
            if name is not None
        }
        _check_keys(figure, x, panels, every)
        where, placed = dict(figure.where or {}), [x, *(figure.hue or ()), *panels.values()]
        epochs = _chosen_epochs(where.pop("epoch")) if "epoch" in where else None
        shown = _chosen(every, where)
        shows_n = "n" in placed or (x in (None, "gap") and not figure.n)
        shown = shown if shows_n else _at_one_n(shown, figure.n)
        free = [name for name in varying(shown) if name not in (x, *panels.values())]
        if figure.trade_off:  # The other dimensions are written beside the points.
            return cls(shown, x, figure.hue or tuple(free[:-1][:1]))
        _check_epochs(epochs, shown)
        free += ["epoch"] * (len(epochs or ()) > 1 and "epoch" not in (x, *panels.values()))
        hue = figure.hue or tuple(name for name in free if x != "gap" or name == "experiment")
        every_epoch = figure.every_epoch or "epoch" in (*placed, *hue)
        facets = cls(shown, x, hue, panels, epochs, figure.names or {}, every_epoch)
        if x != "gap":
            facets._check_told_apart([name for name in free if name not in hue])
        return facets

    def heading(self, name: str) -> str:
        """A dimension's name in a legend, a title or a table."""
        return self.names.get(name, _short(name))

    def prefix(self, name: str) -> str:
        """What goes before each of a dimension's values in a legend or a title."""
        return "" if _needs_no_name(name, self.points) else self.heading(name)

    @property
    def hue_label(self) -> str:
        return self.prefix(self.hue[0]) if len(self.hue) == 1 else ""

    @property
    def hue_column(self) -> str | None:
        """The column of the estimates that the colours come from."""
        return "epoch" if self.hue == ("epoch",) else "hue" if self.hue else None

    @property
    def labels(self) -> list[Json]:
        """For each point, its place along x, its colour and its n."""
        names = [self.x] if self.x else varying(self.points)
        return [
            {name: label_at(point, name) for name in names if name not in ("n", "epoch", "gap")}
            | ({"hue": self._hue_at(point)} if self.hue_column == "hue" else {})
            | {"n": point.n}
            for point in self.points
        ]

    @property
    def further(self) -> dict[str, str]:
        """The columns that a figure's numbers need beside x and hue, each with its dimension.

        They are those of the panels, and each setting that `hue` alone does not hold.
        """
        panels = {key: name for key, name in self.panels.items() if name != CURVE}
        names = [*self.hue]
        if self.x == "gap":
            names += [*varying(self.points), *["epoch"] * (self.every_epoch or bool(self.epochs))]
        held = [*panels.values(), *(self.hue if len(self.hue) == 1 else ())]
        return panels | {name: name for name in names if name not in held}

    @property
    def columns(self) -> list[Json]:
        """For each point, all the columns that lead its rows of estimates."""
        names = [name for name in self.further.values() if name != "epoch"]
        return [
            labels | {name: label_at(point, name) for name in names}
            for point, labels in zip(self.points, self.labels, strict=True)
        ]

    def _hue_at(self, point: Point) -> float | str:
        if len(self.hue) == 1:
            return label_at(point, self.hue[0])
        names = [name for name in self.hue if name != "epoch"]
        return described(point, names, self.points, self.names)

    def _check_told_apart(self, left: Sequence[str]) -> None:
        keys = [self.x or "", "hue", *self.panels.values()]
        places = {tuple(map(columns.get, keys)) for columns in self.columns}
        if len(places) < len(self.points) or "epoch" in left:
            raise FcmiError(
                f"hue: several stores have one place and colour. Add {' or '.join(left)} to `hue`, "
                "or choose one of its values in `where`, or make it the `column` or the `row`"
                if left
                else "hue: several values have one label. Give their sweep `names`"
            )


def with_panels(figure: Figure, points: list[Point]) -> Figure:
    """A default figure, with a `column` and then a `row` while it would have too many colours."""
    facets = Facets.of(figure, {figure.experiment[0]: points})
    free, panels = [*facets.hue], {}

    def count(*names: str) -> int:
        return len({tuple(label_at(point, name) for name in names) for point in facets.points})

    for key in ("column", "row"):
        fitting = [name for name in free if count(name) <= MOST_PANELS]
        if count(*free) > MOST_COLOURS and fitting:
            panels[key] = max(fitting, key=count)
            free.remove(panels[key])
    return replace(figure, column=panels.get("column"), row=panels.get("row"))


def _check_keys(figure: Figure, x: str | None, panels: dict[str, str], points: list[Point]) -> None:
    """Each key must name what the points have, and a panel's setting can have no other role."""
    named = {"hue": figure.hue or (), "where": figure.where or ()}
    for key, names in (named | {key: [name] for key, name in panels.items()}).items():
        for name in names:
            if name == "epoch":
                if figure.trade_off:
                    raise FcmiError(f"{key}: a `trade_off` is of the last epoch")
                _require_epochs(key, points)
            elif key in panels and name == CURVE:
                continue
            elif all(value_at(point, name) is ABSENT for point in points):
                raise FcmiError(f"{key}: {_unknown(name, points)}")
    if figure.every_epoch:
        _require_epochs("every_epoch", points)
    for key, name in panels.items():
        if [x, *(figure.hue or ()), *panels.values()].count(name) > 1:
            raise FcmiError(f"{key}: {name} can be only one of `x`, `hue`, `row` and `column`")


def _require_epochs(key: str, points: list[Point]) -> None:
    if not all(point.may_have_epochs for point in points):
        raise FcmiError(
            f"{key}: `epoch` needs a learner with `predict_every`, or a function that returns "
            "epochs"
        )


def _chosen_epochs(given: Any) -> tuple[int, ...]:
    epochs = listed(given)
    if not epochs or any(type(epoch) is not int for epoch in epochs):
        raise FcmiError(f"where: `epoch` must be a whole number or a list of some, not {given!r}")
    return tuple(sorted(set(epochs)))


def _check_epochs(epochs: tuple[int, ...] | None, points: list[Point]) -> None:
    """The epochs of a function, or of a given store, are checked when the store is read."""
    for point in trained(points):
        held = point.variant.settings.learner.predicted_epochs()
        if held and (lacking := set(epochs or ()) - set(held)):
            raise FcmiError(f"where: epoch is never {min(lacking)}, only {str(held)[1:-1]}")


def value_at(point: Point, name: str) -> Any:
    """A dimension's label at a point, whether its experiment sweeps that setting or fixes it."""
    if name in ("experiment", "n"):
        return point.experiment if name == "experiment" else point.n
    for choice in point.swept:
        if choice.setting == name:
            return choice.label
    value: Any = point.settings
    for key in name.split("."):
        value = value.get(key, ABSENT) if isinstance(value, dict) else ABSENT
    return value if value is ABSENT else readable(value)


def dimensions(points: Sequence[Point]) -> list[str]:
    swept = dict.fromkeys(choice.setting for point in points for choice in point.swept)
    return ["experiment", *swept, "n"]


def varying(points: Sequence[Point]) -> list[str]:
    return [name for name in dimensions(points) if len({value_at(p, name) for p in points}) > 1]


def described(
    point: Point, names: Sequence[str], among: Sequence[Point], headings: Json | None = None
) -> str:
    """Such as "tree, label_noise = 0.2", less the settings that only other experiments sweep."""
    swept = dimensions(among)
    own = [name for name in names if name in dimensions([point]) or name not in swept]
    return ", ".join(
        ("" if _needs_no_name(name, among) else f"{(headings or {}).get(name, _short(name))} = ")
        + str(label_at(point, name))
        for name in own
    )


def label_at(point: Point, name: str) -> float | str:
    return "not set" if (value := value_at(point, name)) is ABSENT else value


def _short(name: str) -> str:
    return name.rpartition(".")[2]


def _needs_no_name(name: str, points: Sequence[Point]) -> bool:
    sweeps = [c.sweep for point in points for c in point.swept if c.setting == name]
    return name in ("experiment", "learner", "store", "learner.estimator") or any(
        sweep.names for sweep in sweeps
    )


def _unknown(name: str, points: Sequence[Point]) -> str:
    return f"{name!r} is not set here. The stores differ in {', '.join(dimensions(points))}"


def _x_of(figure: Figure, points: list[Point]) -> str:
    if figure.x == "epoch":
        _require_epochs("x", points)
    if figure.x in ("epoch", "gap"):
        return figure.x
    if figure.x == "sweep":
        if len(swept := dimensions(points)[1:-1]) != 1:
            choices = ", ".join(dimensions(points))
            raise FcmiError(f"x: `sweep` needs one swept setting. Name one of {choices}")
        return swept[0]
    if all(value_at(point, figure.x) is ABSENT for point in points):
        raise FcmiError(f"x: {_unknown(figure.x, points)}")
    return figure.x


def _chosen(points: list[Point], where: Json) -> list[Point]:
    for name, value in where.items():
        found = [point for point in points if value_at(point, name) == readable(value)]
        if not found:
            values = ", ".join(dict.fromkeys(str(label_at(point, name)) for point in points))
            raise FcmiError(f"where: {name} is never {value!r}, only {values}")
        points = found
    return points


def _at_one_n(points: list[Point], wanted: int | None) -> list[Point]:
    """Overriding an experiment's n must not break a figure, so the nearest n is taken.

    Several experiments are shown at an n that they share, if they have one.
    """
    sizes: dict[str, list[int]] = {}
    for point in points:
        sizes.setdefault(point.experiment, []).append(point.n)
    shared = sorted(set.intersection(*map(set, sizes.values())))
    nearest = {
        name: min(shared or own, key=lambda n: abs(n - (wanted or 10**9)))
        for name, own in sizes.items()
    }
    return [point for point in points if point.n == nearest[point.experiment]]
