"""Which points a figure shows, and how its x axis and its colours tell them apart.

Points differ in their *dimensions*: the experiment, n, and each swept setting.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json
from fcmi.sweeps import readable
from fcmi.workflow.plan.config import Figure
from fcmi.workflow.plan.points import Point

ABSENT: Any = object()


@dataclass(frozen=True)
class Facets:
    points: list[Point]
    x: str | None
    """A dimension, or `epoch`. A trade-off has none."""
    hue: tuple[str, ...]
    """The dimensions whose values, together, get a colour."""

    @classmethod
    def of(cls, figure: Figure, points: dict[str, list[Point]]) -> "Facets":
        if unknown := set(figure.experiment) - points.keys():
            raise FcmiError(f"experiment: there is no experiment {min(unknown)!r}")
        every = [point for name in figure.experiment for point in points[name]]
        x = None if figure.trade_off else _x_of(figure, every)
        for key, names in (("hue", figure.hue or ()), ("where", figure.where or {})):
            for name in names:
                if all(value_at(point, name) is ABSENT for point in every):
                    raise FcmiError(f"{key}: {_unknown(name, every)}")
        shown = _chosen(every, figure.where or {})
        shows_n = "n" in (x, *(figure.hue or ())) or (figure.trade_off and not figure.n)
        shown = shown if shows_n else _at_one_n(shown, figure.n)
        free = [name for name in varying(shown) if name != x]
        if figure.trade_off:  # The other dimensions are written beside the points.
            return cls(shown, x, figure.hue or tuple(free[:-1][:1]))
        facets = cls(shown, x, figure.hue or tuple(free))
        facets._check_told_apart([name for name in free if name not in facets.hue])
        return facets

    @property
    def hue_label(self) -> str:
        """What goes before each colour's value in the legend."""
        is_bare = len(self.hue) != 1 or _needs_no_name(self.hue[0], self.points)
        return "" if is_bare else _short(self.hue[0])

    @property
    def labels(self) -> list[Json]:
        """For each point, the columns that lead its rows."""
        names = [self.x] if self.x else varying(self.points)
        return [
            {name: _label_at(point, name) for name in names if name not in ("n", "epoch")}
            | ({"hue": self._hue_at(point)} if self.hue else {})
            | {"n": point.n}
            for point in self.points
        ]

    def _hue_at(self, point: Point) -> float | str:
        if len(self.hue) == 1:
            return _label_at(point, self.hue[0])
        return described(point, self.hue, self.points)

    def _check_told_apart(self, left: Sequence[str]) -> None:
        places = {(labels.get(self.x or ""), labels.get("hue")) for labels in self.labels}
        if len(places) < len(self.points):
            raise FcmiError(
                f"hue: several stores have one place and colour. Add {' or '.join(left)} to `hue`, "
                "or choose one of its values in `where`"
                if left
                else "hue: several values have one label. Give their sweep `names`"
            )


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


def described(point: Point, names: Sequence[str], among: Sequence[Point]) -> str:
    """Such as "tree, label_noise = 0.2", less the settings that only other experiments sweep."""
    swept = dimensions(among)
    own = [name for name in names if name in dimensions([point]) or name not in swept]
    return ", ".join(
        ("" if _needs_no_name(name, among) else f"{_short(name)} = ") + str(_label_at(point, name))
        for name in own
    )


def _label_at(point: Point, name: str) -> float | str:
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
        if not all(point.may_have_epochs for point in points):
            raise FcmiError(
                "x: `epoch` needs a learner with `predict_every`, or a function that returns epochs"
            )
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
            values = ", ".join(dict.fromkeys(str(_label_at(point, name)) for point in points))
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
