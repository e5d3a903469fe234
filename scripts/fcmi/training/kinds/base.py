"""All that the rest of fcmi asks of a kind of learner."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any, ClassVar

from fcmi.data.weights import Weights
from fcmi.records import Before, Limits, Record, Texts, with_scalars_read
from fcmi.training.task import Learner

Reference = Annotated[Any, Limits(type="str", pattern=r"^.+[.:]\w+$")]
"""`package.module.name` or `file.py:name`. `fcmi.measure` puts the object itself here."""
Params = Annotated[dict[str, Any], Before(with_scalars_read)]


@dataclass(frozen=True)
class Problem:
    """What is known of an experiment's data before any run."""

    shape: tuple[int, ...]
    """Of one example."""
    classes: int
    real: bool = False
    """Whether the labels are real targets."""


@dataclass(frozen=True)
class Machine:
    """Where a learner is built."""

    device: str = "cpu"
    cuda_graphs: bool = False
    weights: str | None = None
    """The file that holds the learner's pretrained weights."""


class LearnerSettings(Record):
    """A subclass declares its settings as fields, and must give `key` and `build`."""

    key: ClassVar[str]
    """The config key that selects this kind. It is one of its fields."""
    revision: ClassVar[int] = 1
    """Raised when the same settings come to give other results. See `fcmi.revisions`."""
    uses_gpu: ClassVar[bool] = False

    def build(self, machine: Machine) -> Learner:
        raise NotImplementedError

    def check(self, problem: Problem) -> None:
        """Raise FcmiError, before any training, if this learner cannot take such data."""

    def seconds_per_run(self, problem: Problem, n: int, gpu: bool) -> float:
        """A guess, for the plan and for cluster requests."""
        return 1 + 1e-5 * n * prod(problem.shape)

    def megabytes(self, gpu: bool) -> float:
        """The memory that it needs beside the libraries and the data."""
        return 0

    def predicted_epochs(self) -> list[int] | None:
        """The epochs of its store, if the store has that dimension."""
        return None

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
    """A learner whose `key` names the user's code, which is called with `params`."""

    depends_on: Texts | None = None

    def references(self) -> list[str]:
        return list(_references(self.plain(), {self.key, "module", "estimator", "function"}))

    def files_read(self) -> tuple[str, ...]:
        return self.depends_on or ()


def _references(value: Any, keys: set[str]) -> Iterator[str]:
    """Those of a pipeline's steps included. Their order is part of a run's key."""
    if isinstance(value, dict):
        for key, item in sorted(value.items(), key=str):
            if key in keys and isinstance(item, str):
                yield item
            else:
                yield from _references(item, keys)
    elif isinstance(value, list):
        for item in value:
            yield from _references(item, keys)
