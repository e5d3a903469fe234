"""Any Python function as a learner."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fcmi.data.rows import as_numbers, is_numbers, take
from fcmi.errors import FcmiError
from fcmi.records import Params, Reference
from fcmi.training.kinds.base import CodeSettings, Machine
from fcmi.training.seeding import seeded
from fcmi.training.task import Outcome, Task
from fcmi.training.usercode import load_object

AS_GIVEN = "the inputs as they are"
AS_ARRAY = "the inputs as an array of numbers"


class FunctionSettings(CodeSettings):
    key = "function"
    revision = 1
    needs_numbers = False
    code_fields = ("function",)

    function: Reference
    params: Params = field(default_factory=dict)

    def build(self, machine: Machine) -> "Function":
        return Function(self)

    def may_have_epochs(self) -> bool:
        return True


@dataclass(frozen=True)
class Function:
    """Calls `function(x_train, y_train, x, seed, **params)`, which returns its predictions on x."""

    settings: FunctionSettings
    together = 1

    @cached_property
    def _loaded(self) -> Callable[..., Any]:
        return load_object(self.settings.function)

    def forms(self, task: Task) -> list[str]:
        if is_numbers(task.x) or as_numbers(task.x) is None:
            return [AS_GIVEN]
        return [AS_ARRAY, AS_GIVEN] if task.array_first else [AS_GIVEN, AS_ARRAY]

    def __call__(self, task: Task) -> Outcome:
        function, seed = self._loaded, task.seeds[0]
        x = as_numbers(task.x) if task.form == AS_ARRAY else task.x
        with reproducible(seed):
            # Copies, so that a learner that edits its arguments cannot affect the next run.
            arguments = take(x, task.rows[0]), task.y[0].copy(), take(x), seed
            outcome = _outcome(function(*arguments, **self.settings.params), task)
        task.progress(1)
        return outcome


def _outcome(returned: Any, task: Task) -> Outcome:
    """Predictions, or a set for each epoch: a list, a generator, or a mapping from the epoch."""
    epochs = None
    if isinstance(returned, Mapping):
        if not returned or not all(isinstance(epoch, int | np.integer) for epoch in returned):
            raise FcmiError("returned a mapping whose keys are not the numbers of epochs")
        epochs = sorted(returned)
        returned = [returned[epoch] for epoch in epochs]
    elif isinstance(returned, Iterator):
        returned = [np.asarray(predictions).copy() for predictions in returned]
    outputs = np.asarray(returned)
    one = (task.size, task.classes) if task.output == "probabilities" else (task.size,)
    if epochs is None and outputs.shape[1:] in (one, (*one, 1)) and len(outputs):
        epochs = list(range(1, len(outputs) + 1))
    return Outcome(outputs[None] if epochs else outputs[None, None], epochs=epochs)


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """Seeded, and on one thread, as the count of threads can change a result."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), seeded(seed):
        yield
