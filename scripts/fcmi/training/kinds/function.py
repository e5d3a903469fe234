"""Any Python function as a learner."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fcmi.data.rows import as_numbers, is_numbers, take
from fcmi.errors import FcmiError
from fcmi.outputs import LABELS, OUTPUTS, ROW_LOSSES, logits_of
from fcmi.records import Params, Reference
from fcmi.training.forms import Form, Remark, class_indices
from fcmi.training.kinds.base import CodeSettings, Machine
from fcmi.training.seeding import reproducible
from fcmi.training.task import Outcome, Task
from fcmi.training.usercode import load_object


class FunctionSettings(CodeSettings):
    key = "function"
    revision = 1
    outputs = tuple(OUTPUTS.values())
    needs_numbers = False
    takes_weights = True
    predicts_likeliest = True
    code_fields = ("function",)

    function: Reference
    params: Params = field(default_factory=dict)
    inputs: Literal["given", "array"] | None = None
    labels: Literal["own", "indices"] | None = None
    by_epoch: bool | None = None
    """Whether the first axis of what it returns is one of epochs."""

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

    def forms(self, task: Task) -> list[Form]:
        if self.settings.inputs:
            inputs: list[str] = [self.settings.inputs]
        elif is_numbers(task.x) or as_numbers(task.x) is None:
            inputs = ["given"]
        else:
            inputs = ["array", "given"] if task.array_first else ["given", "array"]
        labels = self.settings.labels or ("indices" if task.returns.has_classes else "own")
        return [Form(name, labels if task.classes > 1 else "own") for name in inputs]

    def may_fail_on(self, counts: np.ndarray) -> bool:
        return np.count_nonzero(counts) == 1

    def __call__(self, task: Task) -> Outcome:
        function, seed, form = self._loaded, task.seeds[0], task.form or self.forms(task)[0]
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
            outputs, epochs, remarks = self._by_epoch(returned, task)
        task.progress(1)
        if task.array_first and form.inputs == "array" and not self.settings.inputs:
            remarks += (Remark.ARRAY,)
        outputs, logits = outputs[None], None
        if task.returns.has_classes and outputs.shape[2:] == (task.size, task.classes):
            logits = logits_of(outputs)
            outputs = outputs if task.returns.per_class else outputs.argmax(-1)
        elif task.returns is LABELS:
            outputs = _as_indices(outputs, task, form)
        return Outcome(outputs, epochs=epochs, logits=logits, remarks=remarks)

    def _by_epoch(
        self, returned: Any, task: Task
    ) -> tuple[np.ndarray, list[int] | None, tuple[Remark, ...]]:
        """The outputs (epoch, ...), the epochs' numbers if there are any, and what was inferred."""
        by_epoch = self.settings.by_epoch
        if isinstance(returned, Mapping):
            if not returned or not all(isinstance(epoch, int | np.integer) for epoch in returned):
                raise FcmiError("returned a mapping whose keys are not the numbers of epochs")
            epochs = sorted(returned)
            return np.asarray([_as_array(returned[epoch]) for epoch in epochs]), epochs, ()
        if isinstance(returned, Iterator):
            returned, by_epoch = [_as_array(each).copy() for each in returned], True
        outputs = _as_array(returned)
        shapes = {task.shape, (*task.shape, 1)}
        shapes |= {(task.size, task.classes)} if task.returns.has_classes else set()
        is_one_set = by_epoch is False or (by_epoch is None and outputs.shape in shapes)
        if is_one_set or outputs.shape[1:] not in shapes or not len(outputs):
            return outputs[None], None, ()
        if not by_epoch:
            _refuse_what_is_no_epochs(returned, outputs, task)
        return outputs, list(range(1, len(outputs) + 1)), () if by_epoch else (Remark.EPOCHS,)


def _as_array(returned: Any) -> np.ndarray:
    return np.asarray(returned.detach().cpu() if hasattr(returned, "detach") else returned)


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
        if predicted.size and set(predicted.ravel().tolist()) <= set(task.labels):
            raise FcmiError(f"{error}. To work on your own labels, set `labels: own`") from None
        return predicted  # The runner says what is wrong with it, beginning with its shape.


def _refuse_what_is_no_epochs(returned: Any, outputs: np.ndarray, task: Task) -> None:
    remedy = "or, if these are epochs, yield them or set `by_epoch` to true"
    slips = (task.size,) if task.returns.has_classes else (task.size, task.rows.shape[1])
    if len(outputs) in slips and not isinstance(returned, list):
        raise FcmiError(
            f"returned shape {outputs.shape}, as a slip in broadcasting would. "
            f"Return shape {task.shape} {remedy}"
        )
    if len(outputs) == task.size:
        raise FcmiError(f"returned a list for each row. Return shape {task.shape} {remedy}")
    if isinstance(returned, tuple) and not task.returns.has_classes:
        raise FcmiError(
            f"returned a tuple of {len(outputs)} arrays, such as means and deviations. "
            f"Return the {task.output} alone {remedy}"
        )
