"""The keys of a config: experiments, their sweeps, figures and the cluster's queues.

config/schema.json is made from these records.
"""

import json
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import product
from typing import Annotated, Any, Literal

from fcmi.data.settings import Data, Location, OwnData
from fcmi.errors import FcmiError
from fcmi.learners import LEARNER_KINDS, AnyLearner
from fcmi.learners.torch.options import Precision
from fcmi.plots.settings import TRADE_OFF_LABELS, LegendPlace
from fcmi.records import (
    ONE_OR_MORE,
    After,
    Before,
    Count,
    Json,
    Limits,
    OneOf,
    Params,
    Record,
    Reference,
    Size,
    Texts,
    added,
    distinct,
    with_keys_restored,
)
from fcmi.redaction import SECRET, redacted
from fcmi.runs.settings import Device, Masks, Placement, Protocol, Seed, SupersampleCount
from fcmi.validation import json_schema

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"


def _safe_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"the name {name!r} becomes a file name: use up to 64 of A-Z a-z 0-9 _ -")
    return name


Name = Annotated[str, After(_safe_name)]
Inches = Annotated[float, Limits(ge=1.5, le=40)]
TWO = Limits(min_length=2, max_length=2)


WHOLE = ("data", "learner", "loss")
"""The parts of an experiment that a sweep may replace, or reach into."""


class Sweep(Record):
    """Several values for one setting. Several sweeps make a grid."""

    setting: Annotated[str, Limits(pattern=rf"^({'|'.join(WHOLE)})(\.\w+)*$")]
    values: Annotated[tuple[Any, ...], *ONE_OR_MORE, Before(with_keys_restored), After(distinct)]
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
        """The value as a table shows it."""
        if self.sweep.names or self.setting in WHOLE:
            return self.label
        return self._shown if type(self._shown) in (int, float) else str(self._shown)

    @property
    def _shown(self) -> Any:
        *parents, name = self.setting.split(".")
        shown = redacted(self.value, name, is_param="params" in parents)
        return f"value {self.index}" if SECRET in str(shown) else shown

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


class Experiment(Protocol):
    data: Data
    learner: AnyLearner
    n: Annotated[tuple[Size, ...], *ONE_OR_MORE, After(distinct)]
    supersamples: Annotated[tuple[SupersampleCount, ...], *ONE_OR_MORE] = (5,)
    sweep: Sweeps | None = None
    masks_per_job: Count = 30
    supersamples_per_job: Count | None = None

    def __post_init__(self) -> None:
        if len(self.supersamples) not in (1, len(self.n)):
            raise ValueError("`supersamples` must be one number, or one for each n")
        data = self.data
        has_classes = not isinstance(data, OwnData) or data.classes or data.label_noise
        if self.loss.returns.is_real and has_classes:
            raise ValueError(
                "a loss for regression needs real targets from `path`, so `name`, "
                "`gaussian`, `classes` and `label_noise` do not apply"
            )


class StoredExperiment(Record):
    """An experiment from finished stores, which trains nothing."""

    stores: Texts


AnyExperiment = Annotated[
    Experiment | StoredExperiment,
    OneOf({"stores": StoredExperiment, "n": Experiment}),
    Before(with_swept_parts),
]


class Figure(Record):
    experiment: Texts
    x: str = "n"
    hue: Texts | None = None
    where: Params | None = None
    curves: Texts | None = None
    intervals: bool | None = None
    trade_off: Literal[*TRADE_OFF_LABELS] | None = None  # type: ignore[valid-type]
    n: Size | None = None
    title: str = ""
    spacing: Literal["even", "linear"] = "even"
    floors: bool | None = None
    zoom: Texts | None = None
    size: Annotated[tuple[Inches, ...], TWO] | None = None
    x_label: str | None = None
    y_label: str | None = None
    x_limits: Annotated[tuple[float, ...], TWO] | None = None
    y_limits: Annotated[tuple[float, ...], TWO] | None = None
    log_x: bool = added(default=False)
    log_y: bool = added(default=False)
    names: dict[str, str] | None = None
    bare: bool = added(default=False)
    math: bool = added(default=False)
    legend: LegendPlace = added(default="below")

    def __post_init__(self) -> None:
        if self.trade_off and (self.curves or self.zoom or self.names or self.x != "n"):
            raise ValueError("a `trade_off` has no `x`, `curves`, `zoom` or `names`")
        for axis, limits, is_log in (
            ("x", self.x_limits, self.log_x),
            ("y", self.y_limits, self.log_y),
        ):
            if limits and (limits[0] >= limits[1] or (is_log and limits[0] <= 0)):
                raise ValueError(f"`{axis}_limits` must rise, and on a log axis be above 0")


class Queue(Record):
    partition: str | None = None
    account: str | None = None


class GpuQueue(Queue):
    gres: Annotated[str, Limits(pattern=r"^\w+(:[\w.]+)?(:\d+)?$")] | None = None
    model: Annotated[str, Limits(pattern=r"^[\w.]+$")] | None = None

    def __post_init__(self) -> None:
        if self.gres and self.model:
            raise ValueError("with `gres`, name the model there, as in gpu:a100:1")


class Slurm(Record):
    gpu: GpuQueue = GpuQueue()
    cpu: Queue = Queue()
    max_runtime: Count | None = None
    """In minutes."""


class Config(Record):
    preset: Literal["quick", "paper"]
    data_dir: str
    mirror: Annotated[str, Limits(pattern=r"^https?://")] | None = None
    device: Device
    jobs_per_gpu: Count
    cuda_graphs: bool
    seed: Seed | None = None
    masks: Masks | None = None
    supersamples: SupersampleCount | None = None
    masks_per_job: Count | None = None
    precision: Precision | None = None
    progress_bar: bool = False
    slurm: Slurm = Slurm()
    experiments: dict[Name, AnyExperiment] = field(default_factory=dict)
    figures: dict[Name, Figure] = field(default_factory=dict)
    bounds: dict[Name, Reference] = field(default_factory=dict)

    @property
    def location(self) -> Location:
        return Location(data_dir=self.data_dir, mirror=self.mirror)

    @property
    def placement(self) -> Placement:
        return Placement(
            device=self.device, jobs_per_gpu=self.jobs_per_gpu, cuda_graphs=self.cuda_graphs
        )


if __name__ == "__main__":
    print(json.dumps(json_schema(Config), indent=2))
