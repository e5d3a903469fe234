"""A point is an experiment at one n and one value of each sweep: one store, and the runs in it.

Each file lies under a key made from all that decides its content. A changed setting therefore
writes elsewhere, and changing it back finds the old runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from pathlib import Path

from fcmi.data.builtin import BUILT_IN
from fcmi.data.settings import BuiltInData, Data, DrawSettings, Embedding, GaussianData, Location
from fcmi.errors import FcmiError, about
from fcmi.files import digest
from fcmi.pretrained.embedding import check_embeddable
from fcmi.pretrained.hub import HUB_PREFIX
from fcmi.runs import keys
from fcmi.runs.description import Description
from fcmi.runs.division import Division
from fcmi.runs.legacy.adoption import Adoption
from fcmi.runs.settings import Training
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds.base import Problem
from fcmi.training.repairs import Repairs, guessed_repairs
from fcmi.validation import validated
from fcmi.workflow import paths
from fcmi.workflow.config.loading import with_precision
from fcmi.workflow.config.schema import Experiment
from fcmi.workflow.config.sweeps import WHOLE, Choice, filled_in, grid
from fcmi.workflow.planning.findings import Findings
from fcmi.workflow.planning.inspection import inspected
from fcmi.workflow.planning.pools import PoolSummary, embedding_in_keys, summarise

MOST_JOBS = 100_000
MOST_VARIANTS = 1000
GUESSED_FEATURES = 768
INSTANT_SUPERSAMPLES_PER_JOB = 5


@dataclass(frozen=True)
class Variant:
    """An experiment with a value filled in for each setting that it sweeps."""

    name: str
    settings: Experiment
    findings: Findings
    swept: tuple[Choice, ...] = ()

    @cached_property
    def pool(self) -> PoolSummary:
        return summarise(self.source, self.settings.loss.returns, self.settings.seed, self.findings)

    @property
    def embedding(self) -> Embedding | None:
        return getattr(self.settings.data, "embed", None)

    @property
    def source(self) -> Data:
        """The data before it is embedded."""
        data = self.settings.data
        return data if isinstance(data, GaussianData) else replace(data, embed=None)

    @cached_property
    def noiseless(self) -> "Variant":
        """Its pool is the one that is embedded, so that label noise embeds nothing again."""
        data = self.settings.data
        if isinstance(data, GaussianData) or not data.label_noise:
            return self
        return replace(self, settings=replace(self.settings, data=replace(data, label_noise=0.0)))

    @cached_property
    def keyed_embedding(self) -> Embedding | None:
        return self.embedding and embedding_in_keys(
            self.embedding, self.noiseless.pool, self.findings
        )

    @property
    def model_key(self) -> str | None:
        return digest(self.keyed_embedding.model) if self.keyed_embedding else None

    @cached_property
    def features_key(self) -> str | None:
        embedding = self.keyed_embedding
        return keys.features_key(self.noiseless.pool.key, embedding) if embedding else None

    @property
    def problem(self) -> Problem:
        pool, returns = self.pool, self.settings.loss.returns
        if self.embedding:
            return Problem((GUESSED_FEATURES,), pool.classes, returns)
        return Problem(pool.shape, pool.classes, returns, pool.container, pool.gaps)

    @property
    def draw(self) -> DrawSettings:
        data = self.settings.data
        clusters = data.gaussian if isinstance(data, GaussianData) else None
        return DrawSettings(seed=self.settings.seed, gaussian=clusters)

    @cached_property
    def draw_key(self) -> str:
        inputs = digest([self.pool.key, self.features_key]) if self.embedding else self.pool.key
        return keys.draw_key(inputs, self.settings.seed)

    @cached_property
    def weights_key(self) -> str | None:
        weights = self.settings.learner.pretrained()
        return keys.weights_key(weights) if weights else None

    @cached_property
    def files(self) -> UserFiles:
        return UserFiles.of(self.settings.learner)

    @cached_property
    def repairs(self) -> Repairs | None:
        """None if the learner cannot be built here."""
        return inspected(self.settings.learner, self.pool.labels, self.files, self.findings)

    @cached_property
    def adoption(self) -> Adoption:
        files = self.files
        present, first = self._training(files.hashes), self._training(files.first_hashes)
        return Adoption.of(files, present, first, paths.ALL_RUNS)

    @property
    def training(self) -> Training:
        return self.adoption.training

    def _training(self, own_files: list[str | None]) -> Training:
        learner = self.settings.learner
        code = keys.code_key(learner, own_files, self.settings.data)
        repairs = self.repairs or guessed_repairs(learner, self.pool.labels)
        return self.settings.training(learner, self.draw_key, code, repairs)

    @cached_property
    def run_key(self) -> str:
        return self.training.key

    def pool_files(self) -> list[str]:
        """None for generated data, and otherwise one."""
        return [] if self.draw.gaussian else [paths.POOL.format(key=self.pool.key)]

    def features_files(self) -> list[str]:
        return [paths.FEATURES.format(key=self.features_key)] if self.embedding else []

    def weights_files(self) -> list[str]:
        return [paths.WEIGHTS.format(key=self.weights_key)] if self.weights_key else []

    def needs_download(self, location: Location) -> bool:
        data, weights = self.settings.data, self.settings.learner.pretrained()
        if isinstance(data, BuiltInData) and BUILT_IN[data.name].needs_download(location.folder):
            return True
        is_fetched = self.embedding and self.embedding.model.startswith(HUB_PREFIX)
        return bool(is_fetched or (weights and not weights.is_local))


@dataclass(frozen=True)
class Point:
    variant: Variant
    n: int
    supersamples: int

    @property
    def name(self) -> str:
        return f"n{self.n}" + "".join(f".v{choice.index}" for choice in self.variant.swept)

    @property
    def position(self) -> dict[str, float | str]:
        """The columns that lead this point's rows in a table."""
        return {"n": self.n} | {choice.setting: choice.cell for choice in self.variant.swept}

    def file(self, pattern: str, **wildcards: str) -> str:
        return pattern.format(experiment=self.variant.name, point=self.name, **wildcards)

    @property
    def store(self) -> str:
        return self.file(paths.STORE)

    def table(self, estimate: str) -> str:
        """`estimate` is `bounds`, for the plug-in, or `corrected`."""
        return self.file(paths.POINT_TABLE, estimate=estimate)

    def check_bounded(self) -> None:
        if not self.variant.settings.loss.is_bounded:
            raise FcmiError(
                f"the loss of {self.variant.name} has no `range` or `scale`, which the bounds need"
            )

    @property
    def description(self) -> Description:
        settings = self.variant.settings
        described = settings.described(
            settings.learner,
            self.n,
            self.variant.training.code,
            self.variant.pool.labels,
            settings.data,
        )
        return replace(
            described, reading=self.variant.pool.reading, pool_size=self.variant.pool.size
        )

    @cached_property
    def supersamples_per_job(self) -> int:
        """Instant runs share a job, unless their folder already has a file for each supersample."""
        variant = self.variant
        if variant.settings.supersamples_per_job:
            return variant.settings.supersamples_per_job
        cost = variant.settings.learner.cost(variant.problem, self.n, gpu=False)
        if variant.pool.grouped or not cost.is_instant:
            return 1
        if self.supersamples == 1 or any(Path(self.run_folder).glob("s0-0_r*")):
            return 1
        return INSTANT_SUPERSAMPLES_PER_JOB

    @property
    def division(self) -> Division:
        settings = self.variant.settings
        return Division(
            run_folder=self.run_folder,
            supersample_folder=paths.SUPERSAMPLE_FOLDER.format(key=self.variant.draw_key, n=self.n),
            supersamples=self.supersamples,
            supersamples_per_job=self.supersamples_per_job,
            masks=settings.masks,
            masks_per_job=settings.masks_per_job,
        )

    def run_files(self) -> list[str]:
        return self.division.run_files()

    @property
    def run_folder(self) -> str:
        return paths.RUN_FOLDER.format(key=self.variant.run_key, n=self.n)


def points_of(
    name: str, experiment: Experiment, precision: str | None, findings: Findings
) -> list[Point]:
    """The experiment's points, once its settings are checked against its data."""
    counts = experiment.supersamples * (len(experiment.n) // len(experiment.supersamples))
    points = [
        Point(variant, n, count)
        for variant in _variants(name, experiment, precision, findings)
        for n, count in sorted(zip(experiment.n, counts, strict=True))
    ]
    per_job = min(experiment.masks, experiment.masks_per_job)
    per_job *= experiment.supersamples_per_job or 1
    if sum(point.supersamples for point in points) * experiment.masks > MOST_JOBS * per_job:
        raise FcmiError(f"experiments.{name}: over {MOST_JOBS:,} jobs; raise masks_per_job")
    for point in points:
        _check(point)
    return points


def _variants(
    name: str, experiment: Experiment, precision: str | None, findings: Findings
) -> Iterator[Variant]:
    if not (sweeps := experiment.sweep):
        yield Variant(name, experiment, findings)
        return
    if prod(len(sweep.values) for sweep in sweeps) > MOST_VARIANTS:
        raise FcmiError(f"experiments.{name}.sweep: the grid has over {MOST_VARIANTS:,} points")
    unswept = replace(experiment, sweep=None).plain()
    for choices in grid(sweeps):
        with about(f"experiments.{name}.sweep.setting"):
            changed = filled_in(unswept, choices)
        changed["learner"] = with_precision(changed["learner"], precision)
        settings = validated(Experiment, changed, _where(name, choices))
        yield Variant(name, settings, findings, choices)


def _where(name: str, choices: tuple[Choice, ...]) -> str:
    """An experiment's key in a message, with the name of any whole part that is swept."""
    parts = ", ".join(str(choice.label) for choice in choices if choice.setting in WHOLE)
    return f"experiments.{name}" + (f"[{parts}]" if parts else "")


def _check(point: Point) -> None:
    variant, where = point.variant, _where(point.variant.name, point.variant.swept)
    with about(f"{where}.data"):
        pool = variant.pool
    if pool.size is not None and 2 * point.n > pool.size:
        needed = f"{2 * point.n} {'groups' if pool.grouped else 'examples'}"
        raise FcmiError(f"{where}.n: {point.n} pairs need {needed}, but the pool has {pool.size}")
    if variant.embedding:
        with about(f"{where}.data.embed"):
            check_embeddable(pool.shape, pool.container, pool.gaps)
            variant.features_key  # noqa: B018 - computing it checks a model's folder
    with about(f"{where}.learner"):
        variant.settings.learner.check(variant.problem)
        variant.run_key  # noqa: B018 - computing it checks the files that the learner names
    with about(f"{where}.loss"):
        UserFiles.of_code(variant.settings.loss.function)
