"""A sweep gives one setting several values, and several sweeps make a grid."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

from fcmi.errors import FcmiError
from fcmi.records import (
    ONE_OR_MORE,
    After,
    Before,
    Json,
    Limits,
    Record,
    Texts,
    distinct,
    with_scalars_read,
)
from fcmi.training.kinds import LEARNER_KINDS

WHOLE = ("data", "learner", "loss")
"""The parts of an experiment that a sweep may replace, or reach into."""


class Sweep(Record):
    setting: Annotated[str, Limits(pattern=rf"^({'|'.join(WHOLE)})(\.\w+)*$")]
    values: Annotated[tuple[Any, ...], *ONE_OR_MORE, Before(with_scalars_read), After(distinct)]
    names: Texts | None = None

    def __post_init__(self) -> None:
        if self.names and len(self.names) != len(self.values):
            raise ValueError("`names` must have one name for each of `values`")


def _with_names_apart(sweep: Any) -> Any:
    """Whole parts may be given as a mapping from their names."""
    is_whole = isinstance(sweep, dict) and sweep.get("setting") in WHOLE
    if is_whole and isinstance(named := sweep.get("values"), dict) and "names" not in sweep:
        return sweep | {"names": list(named), "values": list(named.values())}
    return sweep


def _each_setting_once(sweeps: tuple[Sweep, ...]) -> tuple[Sweep, ...]:
    distinct(tuple(sweep.setting for sweep in sweeps))
    return sweeps


Sweeps = Annotated[
    tuple[Annotated[Sweep, Before(_with_names_apart)], ...], *ONE_OR_MORE, After(_each_setting_once)
]


def with_swept_parts(experiment: Any) -> Any:
    """An experiment may leave out a part that it sweeps whole. The first value then stands in."""
    given = experiment.get("sweep") if isinstance(experiment, dict) else None
    for sweep in map(_with_names_apart, given if isinstance(given, list) else [given]):
        is_whole = isinstance(sweep, dict) and sweep.get("setting") in WHOLE
        if is_whole and isinstance(sweep.get("values"), list) and sweep["values"]:
            experiment = {sweep["setting"]: sweep["values"][0]} | experiment
    return experiment


@dataclass(frozen=True)
class Choice:
    """One value of a sweep."""

    sweep: Sweep
    index: int

    @property
    def setting(self) -> str:
        return self.sweep.setting

    @property
    def value(self) -> Any:
        return self.sweep.values[self.index]

    @property
    def cell(self) -> float | str:
        """As a table has it."""
        if self.sweep.names or self.setting in WHOLE:
            return self.label
        return self.value if type(self.value) in (int, float) else str(self.value)

    @property
    def label(self) -> float | str:
        """As a figure has it."""
        return self.sweep.names[self.index] if self.sweep.names else readable(self.value)


def readable(value: Any) -> float | str:
    """A number stays one. A learner's settings read as a call, such as SVC(C=10)."""
    if type(value) in (int, float):
        return value
    if not (isinstance(value, dict) and (kind := LEARNER_KINDS.key_among(value))):
        return str(value)
    name, params = (kind, value[kind]) if isinstance(value[kind], dict) else (str(value[kind]), {})
    details = {key: item for key, item in value.items() if key not in (kind, "params")}
    details |= params | (value["params"] if isinstance(value.get("params"), dict) else {})
    listed = ", ".join(f"{key}={readable(item)}" for key, item in details.items())
    return name.replace(":", ".").rpartition(".")[2] + (f"({listed})" if listed else "")


def grid(sweeps: Sequence[Sweep]) -> Iterator[tuple[Choice, ...]]:
    """The last sweep runs fastest. With no sweep, the grid has one empty point."""
    return product(*([Choice(s, index) for index in range(len(s.values))] for s in sweeps))


def filled_in(experiment: Json, choices: Sequence[Choice]) -> Json:
    """A part is replaced before the settings within it."""
    changed = deepcopy(experiment)
    for choice in sorted(choices, key=lambda choice: choice.setting.count(".")):
        *parents, last = choice.setting.split(".")
        section = changed
        for key in parents:
            section = section.setdefault(key, {})
            if not isinstance(section, dict):
                raise FcmiError(f"`{key}` holds no settings")
        section[last] = deepcopy(choice.value)
    return changed
