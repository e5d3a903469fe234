"""The interface between an experiment and its learner, built-in or not."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fcmi.data.pool import Label
from fcmi.data.rows import Rows, shape_of
from fcmi.outputs import OUTPUTS, Output, OutputName
from fcmi.training.forms import Form, Remark


@dataclass(frozen=True)
class Machine:
    """Where a learner is built."""

    device: str = "cpu"
    cuda_graphs: bool = False
    weights: str | None = None
    """The file that holds the learner's pretrained weights."""
    jobs_per_gpu: int = 1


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
    """(run, n, ...): their class indices or real targets, as in a `Pool`."""
    seeds: Sequence[int]
    runs: Sequence[int]
    """Each run's number within its supersample."""
    classes: int
    """The number of classes in the pool; 1 if it has none."""
    output: OutputName = "labels"
    progress: Callable[[float], object] = lambda runs: None
    """Takes the work done since the last call, in runs."""
    scores: bool = False
    """Whether the outcome must have `logits`."""
    labels: Sequence[Label] = ()
    """The user's own label for each class."""
    sample_weight: np.ndarray | None = None
    """(run, n): the weights of `rows`."""
    groups: np.ndarray | None = None
    """The name of the group of each row of `x`."""
    pool_rows: np.ndarray | None = None
    """Where each row of `x` lies in the pool."""
    rows_in_pool: int | None = None
    """How many rows the pool has."""
    array_first: bool = False
    """Whether a function should first be given `x`, a DataFrame of numbers, as an array."""
    form: Form | None = None
    """One of the learner's `forms`; None for the first."""

    @property
    def size(self) -> int:
        """How many inputs there are to predict on."""
        return shape_of(self.x)[0]

    @property
    def returns(self) -> Output:
        return OUTPUTS[self.output]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the outputs of one run after one epoch."""
        return self.returns.shape(self.size, self.classes, self.y.shape[2:])

    def part(self, runs: slice) -> "Task":
        names = ("rows", "y", "seeds", "runs", "sample_weight")
        given = {name: getattr(self, name) for name in names}
        return replace(self, **{k: v[runs] for k, v in given.items() if v is not None})


@dataclass(frozen=True)
class Outcome:
    outputs: Any
    """(run, epoch, *task.shape)."""
    sgld_sum: np.ndarray | None = None
    """(run, epoch): the sum under the root of the SGLD bound, if the runs were tracked."""
    epochs: Sequence[int] | None = None
    """Their numbers, unless the learner's settings say them."""
    logits: np.ndarray | None = None
    """(run, epoch, row, class) in float64, if the task asks for scores."""
    remarks: tuple[Remark, ...] = ()


class Learner(Protocol):
    """It may have two more methods.

    `forms(task)` lists the ways to hand it the data, in the order to try them.
    `may_fail_on(counts)` says whether so many training rows of each class may be too few.
    """

    @property
    def together(self) -> int:
        """The most runs that one task may hold."""

    def __call__(self, task: Task, /) -> Outcome: ...
