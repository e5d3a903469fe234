"""Any Python function as a learner."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fcmi.base.arrays import as_numpy
from fcmi.base.errors import FcmiError
from fcmi.base.outputs import LABELS, OUTPUTS, ROW_LOSSES, class_indices, logits_of
from fcmi.base.records import Params, Reference
from fcmi.data.inputs import as_numbers, is_numbers, is_sparse, take
from fcmi.learners.base import CodeSettings, Form, Learner, Machine, Outcome, Task
from fcmi.learners.reproducibility import reproducible
from fcmi.learners.usercode import load_object


class FunctionSettings(CodeSettings):
    key = "function"
    revision = 1
    outputs = tuple(OUTPUTS.values())
    needs_numbers = False
    takes_weights = True
    predicts_likeliest = True
    code_fields = ("function",)

    function: Reference
    """Your `f(x_train, y_train, x, seed, **params)`, which returns its predictions on x."""
    params: Params = field(default_factory=dict)
    """Its further arguments."""
    inputs: Literal["given", "array"] | None = None
    """`array` converts the inputs to an array of numbers. By default they are as `given`."""
    labels: Literal["own", "indices"] | None = None
    """Whether it gets and returns class `indices`, the default, or your `own` labels."""
    by_epoch: bool | None = None
    """Whether the first axis of what it returns is the epoch. `false` says that a square tuple of
    arrays holds rows."""

    def build(self, machine: Machine) -> "Function":
        return Function(self)

    def may_have_epochs(self) -> bool:
        return True


@dataclass(frozen=True)
class Function(Learner):
    """Calls `function(x_train, y_train, x, seed, **params)`, which returns its predictions on x."""

    settings: FunctionSettings

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return load_object(self.settings.function)

    def form(self, task: Task) -> Form:
        """A function gets the inputs as they were given, and class indices to predict classes."""
        inputs = self.settings.inputs or "given"
        labels = self.settings.labels or ("indices" if task.returns.has_classes else "own")
        may_be_array = inputs == "given" and not (is_numbers(task.x) or is_sparse(task.x))
        may_be_own = labels == "indices" and list(task.labels) not in ([], [*range(task.classes)])
        return Form(
            inputs,
            labels if task.classes > 1 else "own",
            other_inputs=["array"] if may_be_array else [],
            other_labels=["own"] if may_be_own else [],
        )

    def may_fail_on(self, counts: np.ndarray) -> bool:
        return not counts.all()

    def __call__(self, task: Task) -> Outcome:
        function, seed, form = self._function, task.seeds[0], task.form or self.form(task)
        x = as_numbers(task.x) if form.inputs == "array" else task.x
        if x is None:
            raise FcmiError("has `inputs: array`, but some inputs are not numbers")
        weights = (
            {} if task.sample_weight is None else {"sample_weight": task.sample_weight[0].copy()}
        )
        with reproducible(seed):
            # Copies, so that a learner that edits its arguments cannot affect the next run.
            arguments = take(x, task.rows[0]), _training_labels(task, form), take(x), seed
            returned = function(*arguments, **self.settings.params, **weights)
            by_epoch = self._by_epoch(returned, task)
        task.progress(1)
        each = list(by_epoch.values()) or [self._predictions(returned, task)]
        outputs, logits = np.stack(each)[None], None
        if task.returns.has_classes and outputs.shape[2:] == (task.size, task.classes):
            logits = logits_of(outputs)
            outputs = outputs if task.returns.per_class else outputs.argmax(-1)
        elif task.returns is LABELS:
            outputs = _as_indices(outputs, task, form)
        return Outcome(outputs, epochs=list(by_epoch) or None, logits=logits)

    def _by_epoch(self, returned: Any, task: Task) -> dict[int, np.ndarray]:
        """The predictions after each epoch, by its number; empty if there are no epochs.

        Only a mapping, a generator or the setting `by_epoch` gives epochs. A shape never does.
        """
        if isinstance(returned, Mapping):
            if not returned or not all(isinstance(epoch, int | np.integer) for epoch in returned):
                raise FcmiError("returned a mapping whose keys are not the numbers of epochs")
            return {epoch: self._predictions(returned[epoch], task) for epoch in sorted(returned)}
        if not (isinstance(returned, Iterator) or self.settings.by_epoch):
            return {}
        epochs = returned if isinstance(returned, Iterator | list | tuple) else as_numpy(returned)
        found = {epoch: self._predictions(each, task) for epoch, each in enumerate(epochs, start=1)}
        if not found:
            raise FcmiError("returned no epochs")
        return found

    def _predictions(self, returned: Any, task: Task) -> np.ndarray:
        """A copy of one set of predictions, which must have one for each row and nothing else."""
        remedy = f"Return the {task.output} alone. " + (
            "As `by_epoch` is true, return one such set for each epoch"
            if self.settings.by_epoch
            else "To measure epochs, yield the predictions after each, or set `by_epoch` to true"
        )
        try:
            found = as_numpy(returned).copy()
        except (ValueError, TypeError, RuntimeError) as error:
            raise FcmiError(
                f"returned a {type(returned).__name__} that is not one array ({error}). {remedy}"
            ) from None
        shapes = {task.shape, (*task.shape, 1)}
        shapes |= {(task.size, task.classes)} if task.returns.has_classes else set()
        if found.shape not in shapes:
            raise FcmiError(
                f"returned {task.output} of shape {found.shape}, not {task.shape}. {remedy}"
            )
        is_square = found.shape[1:2] == (task.size,)
        if is_square and isinstance(returned, tuple) and self.settings.by_epoch is None:
            raise FcmiError(
                f"returned a tuple of {task.size} arrays, which may be rows, columns or epochs. "
                "Return one array with a row for each example, or set `by_epoch`"
            )
        return found


def _training_labels(task: Task, form: Form) -> np.ndarray | None:
    y = task.y[0]
    if task.returns is ROW_LOSSES and not y.size:
        return None
    return np.array(task.labels)[y] if form.labels == "own" and task.labels else y.copy()


def _as_indices(predicted: np.ndarray, task: Task, form: Form) -> np.ndarray:
    if form.labels == "own":
        return class_indices(predicted, task.labels or range(task.classes))
    try:
        return LABELS.checked(predicted, task.classes)
    except FcmiError as error:
        if set(predicted.ravel().tolist()) <= set(task.labels):
            raise FcmiError(f"{error}. To work on your own labels, set `labels: own`") from None
        raise
