"""A variant is an experiment at one value of each sweep: its pool, and the keys of its files.

Each file lies under a key made from all that decides its content. A changed setting therefore
writes elsewhere, and changing it back finds the old runs.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property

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
from fcmi.errors import FcmiError
from fcmi.files import digest, file_stamp
from fcmi.learners.base import Problem
from fcmi.outputs import Output
from fcmi.pretrained.models import HUB_PREFIX, by_content
from fcmi.records import Record
from fcmi.runs import keys
from fcmi.runs.keys import Training
from fcmi.runs.sources import UserCode
from fcmi.workflow import paths
from fcmi.workflow.cache import Findings
from fcmi.workflow.config import Choice, Experiment

GUESSED_FEATURES = 768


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
