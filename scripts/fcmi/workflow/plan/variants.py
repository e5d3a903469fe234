"""A variant is an experiment at one value of each sweep: its pool, and the keys of its files.

Each file lies under a key made from all that decides its content. A changed setting therefore
writes elsewhere, and changing it back finds the old runs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fcmi.base.files import digest, file_stamp
from fcmi.base.records import Json
from fcmi.base.redaction import redacted, short_path
from fcmi.data import summary
from fcmi.data.builtin import BUILT_IN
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
from fcmi.data.sources import files_of
from fcmi.data.summary import PoolSummary
from fcmi.learners.base import Problem
from fcmi.pretrained.models import HUB_PREFIX, by_content
from fcmi.runs import keys
from fcmi.runs.keys import Training
from fcmi.runs.sources import UserCode, parsed
from fcmi.sweeps import Choice
from fcmi.workflow import paths
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import Experiment

GUESSED_FEATURES = 768


def fingerprints(code: UserCode, depends_on: Sequence[str] = ()) -> Json:
    """A hash for each of the user's files, so that a reason can name the one that has changed."""
    declared = zip(depends_on, code.hashes[len(code.references) :], strict=True)
    sources = ((str(file), parsed(file, text).syntax) for file, text in code.texts.items())
    return {short_path(name): value for name, value in sorted([*sources, *declared])}


@dataclass(frozen=True)
class Variant:
    """An experiment with a value filled in for each setting that it sweeps."""

    name: str
    settings: Experiment
    plan_cache: PlanCache
    swept: tuple[Choice, ...] = ()

    @cached_property
    def label(self) -> str:
        """Its name in the DAG, such as `grid+Tree+0.2`. It stays when a sweep gains a value."""
        return "+".join([self.name, *(c.sweep.words[c.index] for c in self.swept)])

    @cached_property
    def pool(self) -> PoolSummary:
        """A user's files are read again only when one of them is touched."""
        data = self.source
        if isinstance(data, GaussianData):
            return summary.of_clusters(data)
        if isinstance(data, BuiltInData):
            return summary.of_built_in(data)
        stamps = {str(file): file_stamp(file) for file in files_of(data)}
        question = ["pool", self._reading.plain(), stamps]
        found = self.plan_cache.answer(question, lambda: summary.of_files(self._reading).plain())
        return PoolSummary.of(found)

    @cached_property
    def pool_key(self) -> str:
        """A user's pool is keyed by what was read."""
        data = self.source
        if isinstance(data, GaussianData):
            return keys.gaussian_key(data)
        if isinstance(data, BuiltInData):
            noise_seed = self.settings.seed if self.has_noise else None
            return keys.built_in_key(data, summary.chosen_classes(data), noise_seed)
        return str(self.pool.checksum)[:16]

    @property
    def _reading(self) -> PoolSettings:
        data, returns = self.source, self.settings.loss.returns
        assert not isinstance(data, GaussianData)
        seed, real = self.settings.seed if self.has_noise else 0, returns.is_real
        return PoolSettings(data=data, real=real, needs_label=returns.needs_label, seed=seed)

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
        if isinstance(data, GaussianData) or not self.has_noise:
            return self
        clean = replace(data, label_noise=0.0, random_labels=0.0)
        return replace(self, settings=replace(self.settings, data=clean))

    @property
    def has_noise(self) -> bool:
        data = self.settings.data
        return not isinstance(data, GaussianData) and bool(data.noise(self.settings.seed))

    @cached_property
    def model_key(self) -> str | None:
        return digest(by_content(self.embedding).model) if self.embedding else None

    @cached_property
    def features_key(self) -> str | None:
        if not self.embedding:
            return None
        return keys.features_key(self.noiseless.pool_key, by_content(self.embedding))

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
        inputs = digest([self.pool_key, self.features_key]) if self.embedding else self.pool_key
        return Training.declared(settings, settings.learner, self.code, inputs, settings.data)

    @cached_property
    def masks_key(self) -> str:
        """Masks depend on the seed, and never on the data."""
        return keys.draw_key("masks", self.settings.seed)

    @property
    def pool_settings(self) -> PoolSettings:
        return replace(self._reading, checksum=self.pool.checksum)

    @property
    def data_files(self) -> list[str]:
        """The user's files that the pool is read from. A folder stands for its images."""
        data = self.source
        if not isinstance(data, OwnData):
            return []
        return [str(file) for file in ([data.file] if data.file.is_dir() else files_of(data))]

    @cached_property
    def shown(self) -> Json:
        """What decides its runs, as commands and logs may show it. The key covers the rest."""
        data = {name: value for name, value in self.settings.data.plain().items() if name != "path"}
        checksum = {"checksum": self.pool_key} if self.pool.checksum else {}
        training = self.training
        return {
            "data": redacted(data) | checksum,
            "learner": redacted(training.learner.plain()),
            "code": fingerprints(self.code, self.settings.learner.files_read()),
            "runs": {"seed": training.seed, "seeding": training.seeding, "key": self.run_key}
            | {"output": training.output, "scores": training.scores},
        }

    @property
    def needs_form(self) -> bool:
        """Whether its runs are reused only if they record their form. See `RunFile.reusable`."""
        return bool(self.code.references or self.embedding)

    @cached_property
    def run_key(self) -> str:
        return self.training.key

    def pool_files(self) -> list[str]:
        """The pool's one file, or none for generated data."""
        return [] if self.draw.gaussian else [paths.POOL.format(key=self.pool_key)]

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
