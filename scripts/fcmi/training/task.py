"""The interface between an experiment and its learner, built-in or not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fcmi.data.pool import Label
from fcmi.data.rows import Rows, shape_of
from fcmi.losses import Output


@dataclass(frozen=True)
class Task:
    """What a learner is told about some runs on one supersample.

    Row `r` of `rows` and `y` is all that run `r` may learn from. No held-out label is here.
    """

    x: Rows
    """The inputs to predict on: 2n rows or, with groups, all the rows of 2n groups."""
    rows: np.ndarray
    """(run, n): the rows of `x` that each run trains on."""
    y: np.ndarray
    """(run, n): their class indices, or real targets."""
    seeds: Sequence[int]
    runs: Sequence[int]
    """Each run's number within its supersample."""
    classes: int
    """The number of classes in the pool; 1 for real targets."""
    output: Output = "labels"
    progress: Callable[[float], object] = lambda runs: None
    """Takes the work done since the last call, in runs."""
    labels: tuple[Label, ...] | None = None
    """The classes' own labels, if the learner is to be fitted on them."""
    array_first: bool = False
    """Whether a function should first be given `x`, a DataFrame of numbers, as an array."""
    form: str = ""
    """One of the learner's `forms`."""

    @property
    def size(self) -> int:
        """How many inputs there are to predict on."""
        return shape_of(self.x)[0]

    def part(self, runs: slice) -> "Task":
        return replace(
            self, rows=self.rows[runs], y=self.y[runs], seeds=self.seeds[runs], runs=self.runs[runs]
        )


@dataclass(frozen=True)
class Outcome:
    outputs: Any
    """(run, epoch, 2n), with a last axis of classes for probabilities."""
    sgld_sum: np.ndarray | None = None
    """(run, epoch): the sum under the root of the SGLD bound, if the runs were tracked."""
    epochs: Sequence[int] | None = None
    """Their numbers, unless the learner's settings say them."""


class Learner(Protocol):
    """It may also have `forms(task)`: the names of several ways to hand over the inputs.

    Its first run tries them in order, and all later runs take the one that worked.
    """

    @property
    def together(self) -> int:
        """The most runs that one task may hold."""

    def __call__(self, task: Task, /) -> Outcome: ...
