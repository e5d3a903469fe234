"""All that the rest of fcmi asks of a kind of learner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

from fcmi.data.pool import Label
from fcmi.errors import FcmiError
from fcmi.pretrained.weights import Weights
from fcmi.records import Record, Texts, added
from fcmi.training.runner import missing_values
from fcmi.training.task import Learner

NESTED = ("module", "estimator", "function")
"""The keys that name code at any depth of a learner's settings."""


@dataclass(frozen=True)
class Problem:
    """What is known of an experiment's data before any run."""

    shape: tuple[int, ...]
    """Of one example."""
    classes: int
    real: bool = False
    """Whether the labels are real targets."""
    form: str = "numbers"
    """From `fcmi.data.rows.form_of`."""
    gaps: tuple[str, ...] = ()
    """The columns that have missing values."""


class Corrections(Record):
    """Where a learner is trained otherwise than fcmi 1.0 would have, which its key must show."""

    labels: tuple[Label, ...] | None = None
    """Its settings name labels, so it is fitted on these and not on class indices."""
    own_seeds: bool = added(default=False)
    """It has a seed that is no `random_state`."""


@dataclass(frozen=True)
class Machine:
    """Where a learner is built."""

    device: str = "cpu"
    cuda_graphs: bool = False
    weights: str | None = None
    """The file that holds the learner's pretrained weights."""
    jobs_per_gpu: int = 1


class LearnerSettings(Record):
    """A subclass declares its settings as fields, and must give `key` and `build`."""

    key: ClassVar[str]
    """The config key that selects this kind. It is one of its fields."""
    revision: ClassVar[int] = 1
    """Raised when the same settings come to give other results. See `fcmi.revisions`."""
    uses_gpu: ClassVar[bool] = False
    needs_numbers: ClassVar[bool] = True
    """Whether it takes only a dense array of numbers, with none missing."""
    code_fields: ClassVar[tuple[str, ...]] = ()
    """Those that name the user's code."""

    def build(self, machine: Machine) -> Learner:
        raise NotImplementedError

    def check(self, problem: Problem) -> None:
        """Raise FcmiError, before any training, if this learner cannot take such data."""
        if self.needs_numbers and problem.form != "numbers":
            raise FcmiError(f"a `{self.key}` needs a dense array of numbers, not {problem.form}")
        if self.needs_numbers and problem.gaps:
            raise FcmiError(f"a `{self.key}` needs every value, but {missing_values(problem.gaps)}")

    def corrections(self, labels: Sequence[Label]) -> Corrections:
        """It may build the learner."""
        return Corrections()

    def needs_inspection(self, labels: Sequence[Label]) -> bool:
        """Whether it may have corrections. It must not build the learner."""
        return False

    def guessed_corrections(self, labels: Sequence[Label]) -> Corrections:
        """From the settings alone, where the learner cannot be built."""
        return Corrections()

    def is_pairwise(self) -> bool:
        """Whether its inputs are a kernel or distances between examples."""
        return False

    def seconds_per_run(self, problem: Problem, n: int, gpu: bool) -> float:
        """A guess, for the plan and for cluster requests."""
        return 1 + 1e-5 * n * prod(problem.shape)

    def is_instant(self, problem: Problem, n: int) -> bool:
        """Whether a run is sure to take milliseconds, so that starting a job costs more."""
        return False

    def megabytes(self, gpu: bool) -> float:
        """The memory that it needs beside the libraries and the data."""
        return 0

    def allows_tf32(self) -> bool:
        """Whether a GPU may round the factors of float32 products to 10 bits."""
        return False

    def predicted_epochs(self) -> list[int] | None:
        """The epochs of its store, if the store has that dimension."""
        return None

    def may_have_epochs(self) -> bool:
        return bool(self.predicted_epochs())

    def sgld_attributes(self, n: int) -> dict[str, int | str]:
        """What the SGLD bound needs to know, if the learner tracks its sum."""
        return {}

    def pretrained(self) -> Weights | None:
        """The weights to fetch before any run."""
        return None

    def references(self) -> list[str]:
        """The names of the user's code that it runs."""
        return []

    def files_read(self) -> tuple[str, ...]:
        """Other files and folders whose content decides its results."""
        return ()


class CodeSettings(LearnerSettings):
    """A learner whose `code_fields` may name the user's code."""

    depends_on: Texts | None = None

    def references(self) -> list[str]:
        plain = self.plain()
        others = [plain[name] for name in self.code_fields if name in plain and name not in NESTED]
        return [*_references(plain), *others]

    def files_read(self) -> tuple[str, ...]:
        return self.depends_on or ()


def _references(value: Any) -> Iterator[str]:
    """Those of a pipeline's steps included. Their order is part of a run's key."""
    if isinstance(value, dict):
        for key, item in sorted(value.items(), key=str):
            if key in NESTED and isinstance(item, str):
                yield item
            else:
                yield from _references(item)
    elif isinstance(value, list):
        for item in value:
            yield from _references(item)
