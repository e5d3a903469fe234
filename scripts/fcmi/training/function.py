"""Any Python function as a learner."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fcmi.imports import load_object
from fcmi.training.task import Outcome, Task


@dataclass(frozen=True)
class Function:
    """Calls `function(x_train, y_train, x, seed, **params)`, which returns its predictions on x."""

    function: str | Callable[..., Any]
    params: dict[str, Any] = field(default_factory=dict)
    together = 1

    @cached_property
    def _loaded(self) -> Callable[..., Any]:
        return load_object(self.function) if isinstance(self.function, str) else self.function

    def __call__(self, task: Task) -> Outcome:
        function, rows, seed = self._loaded, task.rows[0], task.seeds[0]
        with reproducible(seed):
            # Copies, so that a learner that edits its arguments cannot affect the next run.
            outputs = function(task.x[rows], task.y[0].copy(), task.x.copy(), seed, **self.params)
        task.progress(1)
        return Outcome(np.asarray(outputs)[None, None])


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """One thread, and the global generators of Python, NumPy and torch seeded, then restored."""
    with ExitStack() as stack:
        stack.enter_context(threadpool_limits(1))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            stack.enter_context(torch.random.fork_rng([]))
            torch.manual_seed(seed)
        yield
