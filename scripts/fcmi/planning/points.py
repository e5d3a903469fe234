"""A point is an experiment at one n and one value of its sweep: one store, and the runs in it.

Each file lies under a key made from all that decides its content. A changed setting therefore
writes elsewhere, and changing it back finds the old runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from fcmi.data.sources import BUILT_IN
from fcmi.data.weights import is_local
from fcmi.errors import FcmiError
from fcmi.files import file_checksum
from fcmi.losses import LOSSES
from fcmi.planning.config import validated
from fcmi.planning.fingerprint import digest, library_fingerprint, training_fingerprint
from fcmi.planning.pools import PoolSummary, summarise
from fcmi.planning.schema import Experiment, Protocol
from fcmi.training.learners import uses_trainer

MOST_JOBS = 100_000


@dataclass(frozen=True)
class Variant:
    """An experiment with its swept setting, if any, filled in."""

    name: str
    settings: Experiment
    suffix: str = ""
    swept: tuple[str, Any] | None = None

    @cached_property
    def data(self) -> dict[str, Any]:
        return self.settings.data.plain()

    @cached_property
    def learner(self) -> dict[str, Any]:
        return self.settings.learner.plain()

    @property
    def output(self) -> str:
        return LOSSES[self.settings.loss.name].output

    @cached_property
    def pool(self) -> PoolSummary:
        return summarise(self.data, self.output == "values", self.settings.seed)

    @cached_property
    def draw_key(self) -> str:
        code = library_fingerprint("fcmi.data.supersamples")
        return digest([self.pool.key, self.settings.seed, code])

    @cached_property
    def weights_key(self) -> str | None:
        if not (source := self.learner.get("weights")):
            return None
        if is_local(source) and not Path(source).expanduser().is_file():
            raise FcmiError(f"weights: {source} is no file, `torchvision` or `hf:OWNER/NAME`")
        content = file_checksum(Path(source).expanduser()) if is_local(source) else source
        return digest([self.learner["network"], content])

    @cached_property
    def training(self) -> dict[str, Any]:
        """Everything that decides a run's predictions, beside n and the run's position."""
        learner = self.learner | ({"weights": self.weights_key} if self.weights_key else {})
        return {
            "draw": self.draw_key,
            "learner": learner,
            "output": self.output,
            "seed": self.settings.seed,
            "seeding": self.settings.seeding,
            "code": training_fingerprint(learner),
        }

    @cached_property
    def run_key(self) -> str:
        return digest(self.training)

    @property
    def recorded(self) -> dict[str, Any]:
        """The settings that a store records."""
        protocol = {key: self.settings.plain()[key] for key in Protocol.model_fields}
        code = self.training["code"]
        return {"data": self.data, "learner": self.learner, **protocol, "code": code}

    def needs_download(self, data_dir: Path) -> bool:
        data = "name" in self.data and BUILT_IN[self.data["name"]].needs_download(data_dir)
        return data or not is_local(self.learner.get("weights", ""))


@dataclass(frozen=True)
class Point:
    variant: Variant
    n: int
    supersamples: int

    @property
    def name(self) -> str:
        return f"n{self.n}{self.variant.suffix}"

    @property
    def position(self) -> dict[str, Any]:
        """The columns that lead this point's rows in a table."""
        if not self.variant.swept:
            return {"n": self.n}
        setting, value = self.variant.swept
        return {"n": self.n, setting: value if type(value) in (int, float) else str(value)}

    @property
    def store(self) -> str:
        return f"results/stores/{self.variant.name}/{self.name}.nc"

    def supersample_files(self) -> list[str]:
        folder = f"results/supersamples/{self.variant.draw_key}/n{self.n}"
        return [f"{folder}/s{block}.npz" for block in self._supersample_blocks()]

    def run_files(self) -> list[str]:
        settings = self.variant.settings
        return [
            f"{self.run_folder}/s{supersamples}_r{runs}.npz"
            for supersamples in self._supersample_blocks()
            for runs in _blocks(settings.masks, settings.masks_per_job)
        ]

    @property
    def run_folder(self) -> str:
        return f"results/runs/{self.variant.run_key}/n{self.n}"

    def _supersample_blocks(self) -> list[str]:
        return _blocks(self.supersamples, self.variant.settings.supersamples_per_job)


def points_of(name: str, experiment: Experiment) -> list[Point]:
    """The experiment's points, once its settings are checked against its data."""
    counts = experiment.supersamples * (len(experiment.n) // len(experiment.supersamples))
    points = [
        Point(variant, n, count)
        for variant in _variants(name, experiment)
        for n, count in sorted(zip(experiment.n, counts, strict=True))
    ]
    per_job = min(experiment.masks, experiment.masks_per_job) * experiment.supersamples_per_job
    if sum(point.supersamples for point in points) * experiment.masks > MOST_JOBS * per_job:
        raise FcmiError(f"experiments.{name}: over {MOST_JOBS:,} jobs; raise masks_per_job")
    for point in points:
        _check(point)
    return points


def _variants(name: str, experiment: Experiment) -> Iterator[Variant]:
    if not (sweep := experiment.sweep):
        yield Variant(name, experiment)
        return
    for index, value in enumerate(sweep.values):
        changed = experiment.plain()
        *parents, last = sweep.setting.split(".")
        section = changed
        for key in parents:
            section = section.setdefault(key, {})
            if not isinstance(section, dict):
                raise FcmiError(f"experiments.{name}.sweep.setting: `{key}` holds no settings")
        section[last] = value
        settings = validated(Experiment, changed, "experiments", name)
        yield Variant(name, settings, f".v{index}", (sweep.setting, value))


def _check(point: Point) -> None:
    variant, where = point.variant, f"experiments.{point.variant.name}"
    try:
        pool = variant.pool
    except FcmiError as error:
        raise FcmiError(f"{where}.data: {error}") from error
    if pool.size is not None and 2 * point.n > pool.size:
        raise FcmiError(
            f"{where}.n: {point.n} pairs need {2 * point.n} examples, but the pool has {pool.size}"
        )
    try:
        if uses_trainer(variant.learner):
            check_shape(variant.learner, pool.shape)
        variant.run_key  # noqa: B018 - computing it checks the files that the learner names
    except FcmiError as error:
        raise FcmiError(f"{where}.learner: {error}") from error


def check_shape(learner: dict[str, Any], shape: list[int]) -> None:
    """Refuse a torch learner that cannot take examples of this shape."""
    network, resize = learner.get("network"), learner.get("resize")
    if (network or resize or learner["augment"]) and len(shape) != 3:
        raise FcmiError(f"it needs images (channel, height, width), but an example is {shape}")
    for key in ("mean", "std"):
        if len(learner[key]) not in (1, shape[0]):
            raise FcmiError(f"`{key}` has {len(learner[key])} numbers, for {shape[0]} channels")
    if network == "cnn" and ([shape[0], resize, resize] if resize else shape) != [1, 28, 28]:
        raise FcmiError(f"the cnn needs grey 28 x 28 images, but an example is {shape}")
    if network and network != "cnn" and shape[0] != 3:
        raise FcmiError(f"{network} needs colour images, but an example is {shape}")


def _blocks(count: int, size: int) -> list[str]:
    return [f"{start}-{min(start + size, count) - 1}" for start in range(0, count, size)]
