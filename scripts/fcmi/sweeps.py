"""A sweep gives several values to one setting of an experiment. Several sweeps make a grid."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated, Any

from fcmi.base.errors import FcmiError
from fcmi.base.records import (
    ONE_OR_MORE,
    After,
    Before,
    Json,
    Limits,
    Record,
    Texts,
    distinct,
    with_keys_restored,
)
from fcmi.base.redaction import hides_some, redacted
from fcmi.learners import LEARNER_KINDS

WHOLE = ("data", "learner", "loss")
"""The parts of an experiment that a sweep may replace, or reach into."""


class Sweep(Record):
    """Several values for one setting. Several sweeps make a grid."""

    setting: Annotated[str, Limits(pattern=rf"^({'|'.join(WHOLE)})(\.\w+)*$")]
    """A path of keys that starts with `data`, `learner` or `loss`, such as
    `learner.params.max_depth`."""
    values: Annotated[tuple[Any, ...], *ONE_OR_MORE, Before(with_keys_restored), After(distinct)]
    """Its values. For a whole `data`, `learner` or `loss`, they may be a mapping from names."""
    names: Texts | None = None
    """A label for each value, in tables and figures."""

    def __post_init__(self) -> None:
        if self.names and len(self.names) != len(self.values):
            raise ValueError("`names` must have one name for each of `values`")

    @cached_property
    def words(self) -> list[str]:
        """Each value as part of a file's name, with its index if another is spelt alike."""
        labels = (str(Choice(self, index).label) for index in range(len(self.values)))
        words = [re.sub(r"[^A-Za-z0-9.-]+", "_", label)[:20] for label in labels]
        counts = Counter(word.lower() for word in words)
        return [word + f"~{k}" * (counts[word.lower()] > 1) for k, word in enumerate(words)]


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
        """The value as a table shows it."""
        if self.sweep.names or self.setting in WHOLE:
            return self.label
        return self._shown if type(self._shown) in (int, float) else str(self._shown)

    @property
    def _shown(self) -> Any:
        *parents, name = self.setting.split(".")
        shown = redacted(self.value, name, is_param=any(p.endswith("params") for p in parents))
        return f"value {self.index}" if hides_some(str(shown)) else shown

    @property
    def label(self) -> float | str:
        """The value as a figure shows it."""
        return self.sweep.names[self.index] if self.sweep.names else readable(self._shown)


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
    """Each combination of values, with the last sweep running fastest. No sweep gives one."""
    return product(*([Choice(s, index) for index in range(len(s.values))] for s in sweeps))


def filled_in(experiment: Json, choices: Sequence[Choice]) -> Json:
    """The experiment with the chosen values. A part is replaced before the settings within it."""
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
