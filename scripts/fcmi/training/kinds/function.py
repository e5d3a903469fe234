"""Any Python function as a learner."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fcmi.training.kinds.base import CodeSettings, Machine, Params, Reference
from fcmi.training.seeding import seeded
from fcmi.training.task import Outcome, Task
from fcmi.training.usercode import load_object


class FunctionSettings(CodeSettings):
    key = "function"
    revision = 1

    function: Reference
    params: Params = field(default_factory=dict)

    def build(self, machine: Machine) -> "Function":
        return Function(self)


@dataclass(frozen=True)
class Function:
    """Calls `function(x_train, y_train, x, seed, **params)`, which returns its predictions on x."""

    settings: FunctionSettings
    together = 1

    @cached_property
    def _loaded(self) -> Callable[..., Any]:
        return load_object(self.settings.function)

    def __call__(self, task: Task) -> Outcome:
        function, rows, seed = self._loaded, task.rows[0], task.seeds[0]
        with reproducible(seed):
            # Copies, so that a learner that edits its arguments cannot affect the next run.
            arguments = task.x[rows], task.y[0].copy(), task.x.copy(), seed
            outputs = function(*arguments, **self.settings.params)
        task.progress(1)
        return Outcome(np.asarray(outputs)[None, None])


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """Seeded, and on one thread, as the count of threads can change a result."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), seeded(seed):
        yield
