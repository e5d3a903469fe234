"""All that the rest of fcmi asks of a kind of learner."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

from fcmi.data.rows import Container, missing_values
from fcmi.errors import FcmiError
from fcmi.outputs import LABELS, PROBABILITIES, VALUES, Output
from fcmi.pretrained.weights import Weights
from fcmi.records import Record, Texts
from fcmi.training.task import Learner, Machine

NESTED = ("module", "estimator", "function")
"""The keys that name code at any depth of a learner's settings."""


@dataclass(frozen=True)
class Problem:
    """What is known of an experiment's data before any run."""

    shape: tuple[int, ...]
    """Of one example."""
    classes: int
    output: Output = LABELS
    """What the loss needs."""
    container: Container = Container.NUMBERS
    gaps: tuple[str, ...] = ()
    """The columns that have missing values."""
    is_weighted: bool = False


@dataclass(frozen=True)
class Cost:
    """A guess for one run, for the plan and for cluster requests."""

    seconds: float
    megabytes: float = 0
    """Beside the libraries and the data."""
    is_instant: bool = False
    """Whether it is sure to take milliseconds, so that starting a job costs more."""


class LearnerSettings(Record):
    """A subclass declares its settings as fields, and must give `key` and `build`."""

    key: ClassVar[str]
    """The config key that selects this kind. It is one of its fields."""
    revision: ClassVar[int] = 1
    """Raised when the same settings come to give other results. See `fcmi.revisions`."""
    outputs: ClassVar[tuple[Output, ...]] = (LABELS, PROBABILITIES, VALUES)
    """What it can return."""
    predicts_likeliest: ClassVar[bool] = False
    """Whether its label is always the class of the highest probability."""
    has_logits: ClassVar[bool] = False
    """Whether its probabilities come from logits, which say more than their rounding does."""
    takes_weights: ClassVar[bool] = False
    uses_gpu: ClassVar[bool] = False
    needs_numbers: ClassVar[bool] = True
    """Whether it takes only a dense array of numbers, with none missing."""
    code_fields: ClassVar[tuple[str, ...]] = ()
    """Those that name the user's code."""

    def build(self, machine: Machine) -> Learner:
        raise NotImplementedError

    def check(self, problem: Problem) -> None:
        """Raise FcmiError, before any training, if this learner cannot take such data."""
        if problem.output not in self.outputs:
            raise FcmiError(
                f"a `{self.key}` cannot return {problem.output.name}, which the loss needs. "
                "A `function` can"
            )
        if problem.is_weighted and not self.takes_weights:
            raise FcmiError(f"a `{self.key}` takes no `sample_weight`")
        if self.needs_numbers and problem.container != Container.NUMBERS:
            found = problem.container
            raise FcmiError(f"a `{self.key}` needs a dense array of numbers, not {found}")
        if self.needs_numbers and problem.gaps:
            raise FcmiError(f"a `{self.key}` needs every value, but {missing_values(problem.gaps)}")

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        return Cost(1 + 1e-5 * n * prod(problem.shape))

    def predicted_epochs(self) -> list[int] | None:
        """The epochs of its store, if the store has that dimension."""
        return None

    def may_have_epochs(self) -> bool:
        return bool(self.predicted_epochs())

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
