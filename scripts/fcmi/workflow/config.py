"""The keys of a config: experiments, figures and the cluster's queues.

config/schema.json is made from these records.
"""

import json
import re
from dataclasses import field
from typing import Annotated, Any, Literal

from fcmi.data.settings import Data, Location, OwnData
from fcmi.learners import AnyLearner
from fcmi.learners.torch.options import Precision
from fcmi.plots.settings import TRADE_OFF_LABELS, LegendPlace
from fcmi.records import (
    ONE_OR_MORE,
    After,
    Before,
    Count,
    Limits,
    OneOf,
    Params,
    Record,
    Reference,
    Size,
    Texts,
    added,
    distinct,
)
from fcmi.runs.settings import Device, Masks, Placement, Protocol, Seed, SupersampleCount
from fcmi.slurm import minutes_in
from fcmi.sweeps import Sweeps, with_swept_parts
from fcmi.validation import json_schema

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"


def _safe_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"the name {name!r} becomes a file name: use up to 64 of A-Z a-z 0-9 _ -")
    return name


Name = Annotated[str, After(_safe_name)]
Inches = Annotated[float, Limits(ge=1.5, le=40)]
TWO = Limits(min_length=2, max_length=2)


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
    error: Literal["test_error", "balanced_error"] | None = None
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
    colors: str | Annotated[list[str], Limits(min_length=1)] | dict[str, str] | None = None
    style: str | None = None
    digits: Annotated[int, Limits(ge=0, le=8)] = added(default=3)
    curves_from: str | None = None

    def __post_init__(self) -> None:
        of_curves = self.curves or self.curves_from or self.zoom or self.names
        if self.trade_off and (of_curves or self.x != "n"):
            raise ValueError("a `trade_off` has no `x`, `curves`, `curves_from`, `zoom` or `names`")
        if self.error and not self.trade_off:
            raise ValueError("`error` is for a `trade_off`")
        for axis, limits, is_log in (
            ("x", self.x_limits, self.log_x),
            ("y", self.y_limits, self.log_y),
        ):
            if limits and (limits[0] >= limits[1] or (is_log and limits[0] <= 0)):
                raise ValueError(f"`{axis}_limits` must rise, and on a log axis be above 0")


class Queue(Record):
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None


class GpuQueue(Queue):
    gres: Annotated[str, Limits(pattern=r"^\w+(:[\w.]+)?(:\d+)?$")] | None = None
    model: Annotated[str, Limits(pattern=r"^[\w.]+$")] | None = None

    def __post_init__(self) -> None:
        if self.gres and self.model:
            raise ValueError("with `gres`, name the model there, as in gpu:a100:1")


class Slurm(Record):
    gpu: GpuQueue = GpuQueue()
    cpu: Queue = Queue()
    max_runtime: Annotated[Count, Before(minutes_in)] | None = None
    """In minutes, or as SLURM or Snakemake spells a time."""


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
    style: str | None = None
    slurm: Slurm = Slurm()
    experiments: dict[Name, AnyExperiment] = field(default_factory=dict)
    figures: dict[Name, Figure] = field(default_factory=dict)
    bounds: dict[Name, Reference] = field(default_factory=dict)
    user: Any = None
    """Whatever the user's own rules need. fcmi never reads it."""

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
