"""A point is an experiment at one n and one value of each sweep: one store, and the runs in it.

Each file lies under a key made from all that decides its content. A changed setting therefore
writes elsewhere, and changing it back finds the old runs.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.inputs import Container, container_of, shape_of
from fcmi.data.leakage import refuse_copies
from fcmi.data.pool import Label, typed_labels
from fcmi.data.settings import (
    BuiltInData,
    Data,
    DrawSettings,
    Embedding,
    GaussianData,
    Location,
    OwnData,
    PoolSettings,
)
from fcmi.data.sources import files_of, load_pool
from fcmi.data.supersamples import GAUSSIAN_FEATURES
from fcmi.errors import FcmiError, about
from fcmi.files import digest, file_stamp
from fcmi.learners.base import Problem
from fcmi.outputs import Output
from fcmi.pretrained.embedding import check_embeddable
from fcmi.pretrained.models import HUB_PREFIX, by_content
from fcmi.records import Record
from fcmi.runs import keys
from fcmi.runs.keys import Training
from fcmi.runs.settings import Description, check_store_size
from fcmi.runs.sources import UserCode
from fcmi.validation import validated
from fcmi.workflow import paths
from fcmi.workflow.cache import Findings
from fcmi.workflow.config import WHOLE, Choice, Experiment, filled_in, grid
from fcmi.workflow.loading import with_precision
from fcmi.workflow.paths import Division

MOST_JOBS = 100_000
MOST_VARIANTS = 1000
GUESSED_FEATURES = 768
INSTANT_SUPERSAMPLES_PER_JOB = 5


class PoolSummary(Record):
    """What is known of an experiment's data before any job starts."""

    key: str
    size: int | None = None
    """The number of examples, which are rows or groups. None for generated data."""
    shape: tuple[int, ...]
    classes: int
    labels: tuple[Label, ...] = ()
    container: Container = Container.NUMBERS
    gaps: tuple[str, ...] = ()
    grouped: bool = False
    checksum: str | None = None
    """The checksum of a user's pool. Built-in data is verified against official ones instead."""
    reading: str | None = None
    """How a user's file was read, as JSON."""
    column_checksums: str | None = None


def summarise(data: Data, returns: Output, seed: int, findings: Findings) -> PoolSummary:
    if isinstance(data, GaussianData):
        key, classes = keys.gaussian_key(data), data.gaussian.classes
        return PoolSummary(
            key=key, shape=(GAUSSIAN_FEATURES,), classes=classes, labels=(*range(classes),)
        )
    noise_seed = seed if data.label_noise else None
    if isinstance(data, BuiltInData):
        return _built_in(data, noise_seed)
    return _own(data, pool_settings(data, returns, noise_seed or 0), findings)


def pool_settings(data: BuiltInData | OwnData, returns: Output, seed: int) -> PoolSettings:
    return PoolSettings(data=data, real=returns.is_real, needs_label=returns.needs_label, seed=seed)


def _built_in(data: BuiltInData, noise_seed: int | None) -> PoolSummary:
    source = BUILT_IN[data.name]
    classes = [class_name(choice, source.names) for choice in data.classes or ()]
    if source.names and (unknown := set(classes) - set(source.names)):
        raise FcmiError(f"classes: {data.name} has no class {min(unknown)!r}: {source.names}")
    # Where the names are known only from the files, the classes are all of one size.
    counts = [source.counts[source.names.index(name) if source.names else 0] for name in classes]
    counts = counts or list(source.counts)
    key = keys.built_in_key(data, classes, noise_seed)
    labels = typed_labels(classes or list(source.names)) or (*range(len(counts)),)
    return PoolSummary(
        key=key, size=sum(counts), shape=source.shape, classes=len(counts), labels=labels
    )


def _own(data: OwnData, settings: PoolSettings, findings: Findings) -> PoolSummary:
    """A user's pool is keyed by what was read. It is read again only when a file is touched."""
    stamps = {str(file): file_stamp(file) for file in files_of(data)}
    question = ["pool", settings.plain(), stamps]
    return PoolSummary.of(findings.answer(question, lambda: _read(settings).plain()))


def _read(settings: PoolSettings) -> PoolSummary:
    pool = load_pool(settings)
    if not getattr(settings.data, "allow_copies", True):
        refuse_copies(pool)
    checksum = pool.checksum()
    return PoolSummary(
        key=checksum[:16],
        size=len(pool.sizes),
        shape=shape_of(pool.x)[1:],
        labels=pool.labels,
        container=container_of(pool.x),
        gaps=pool.gaps,
        grouped=pool.groups is not None,
        classes=pool.classes,
        checksum=checksum,
        reading=json.dumps(pool.reading) if pool.reading else None,
        column_checksums=json.dumps(pool.column_checksums()),
    )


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
        """The variant without label noise. Its pool is embedded once for all levels of noise."""
        data = self.settings.data
        if isinstance(data, GaussianData) or not data.label_noise:
            return self
        return replace(self, settings=replace(self.settings, data=replace(data, label_noise=0.0)))

    @cached_property
    def model_key(self) -> str | None:
        return digest(by_content(self.embedding).model) if self.embedding else None

    @cached_property
    def features_key(self) -> str | None:
        if not self.embedding:
            return None
        return keys.features_key(self.noiseless.pool.key, by_content(self.embedding))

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
    def weights_key(self) -> str | None:
        weights = self.settings.learner.pretrained()
        return keys.weights_key(weights) if weights else None

    @cached_property
    def code(self) -> UserCode:
        """The user's files behind the learner."""
        return UserCode.of(self.settings.learner.references(), self.settings.learner.files_read())

    @cached_property
    def loss_code(self) -> UserCode:
        return UserCode.of([self.settings.loss.function])

    @cached_property
    def training(self) -> Training:
        settings = self.settings
        inputs = digest([self.pool.key, self.features_key]) if self.embedding else self.pool.key
        return Training.declared(settings, settings.learner, self.code, inputs, settings.data)

    @property
    def needs_form(self) -> bool:
        """Whether its runs are reused only if they record their form. See `RunFile.reusable`."""
        return bool(self.code.references or self.embedding)

    @cached_property
    def run_key(self) -> str:
        return self.training.key

    def pool_files(self) -> list[str]:
        """The pool's one file, or none for generated data."""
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
        """The path of the bounds table. `estimate` is `bounds`, for the plug-in, or `corrected`."""
        return self.file(paths.POINT_TABLE, estimate=estimate)

    def check_bounded(self) -> None:
        if not self.variant.settings.loss.is_bounded:
            raise FcmiError(
                f"the loss of {self.variant.name} has no `range` or `scale`, which the bounds need"
            )

    def check_scored(self) -> None:
        settings = self.variant.settings
        if settings.loss.returns.has_classes and not settings.scores:
            raise FcmiError(
                f"the audit of {self.variant.name} needs `scores: true`, as an attack on predicted "
                "classes finds far less than there is. For that attack, run fcmi audit "
                f"{self.store} --signal loss"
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
        pool = self.variant.pool
        return replace(
            described,
            reading=pool.reading,
            pool_size=pool.size,
            column_checksums=pool.column_checksums,
        )

    @cached_property
    def division(self) -> Division:
        """Each supersample has jobs of its own, unless its runs take no time."""
        variant, settings = self.variant, self.variant.settings
        cost = settings.learner.cost(variant.problem, self.n, gpu=False)
        usual = INSTANT_SUPERSAMPLES_PER_JOB if cost.is_instant and not variant.pool.grouped else 1
        return Division(
            run_key=variant.run_key,
            draw_key=variant.training.draw,
            n=self.n,
            supersamples=self.supersamples,
            supersamples_per_job=settings.supersamples_per_job or usual,
            masks=settings.masks,
            masks_per_job=settings.masks_per_job,
        )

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
    with about(where):
        check_store_size(
            point.supersamples, variant.settings.masks, point.n, variant.settings.learner
        )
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
        variant.loss_code  # noqa: B018 - computing it checks the file that the loss names
