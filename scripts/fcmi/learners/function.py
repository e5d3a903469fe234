"""Any Python function as a learner."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from fcmi.base.arrays import as_numpy
from fcmi.base.errors import FcmiError
from fcmi.base.outputs import LABELS, OUTPUTS, ROW_LOSSES, class_indices, logits_of
from fcmi.base.records import Params, Reference
from fcmi.data.inputs import as_numbers, is_numbers, is_sparse, take
from fcmi.learners.base import CodeSettings, Form, Learner, Machine, Outcome, Task
from fcmi.learners.measures import Outputs, by_name, checked_measures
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
    """Your `f(x_train, y_train, x, seed, **params)`, which returns its predictions on x, bare
    or as `fcmi.Outputs`."""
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

    def load(self) -> None:
        self._function  # noqa: B018 - it is loaded once, and kept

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
            each = self._by_epoch(returned, task)
        task.progress(1)
        outputs, logits = np.stack([one.predictions for one in each])[None], None
        if task.returns.has_classes and outputs.shape[2:] == (task.size, task.classes):
            logits = logits_of(outputs)
            outputs = outputs if task.returns.per_class else outputs.argmax(-1)
        elif task.returns is LABELS:
            outputs = _as_indices(outputs, task, form)
        epochs = [one.epoch for one in each if one.epoch is not None]
        measures = by_name([one.measures or {} for one in each])
        return Outcome(outputs, epochs=epochs or None, logits=logits, measures=measures)

    def _by_epoch(self, returned: Any, task: Task) -> list[Outputs]:
        """The outputs after each epoch, in order. If there are no epochs, one with no number.

        Only a mapping, a generator, `Outputs` or the setting `by_epoch` gives epochs. A shape never
        does.
        """
        if isinstance(returned, Mapping):
            if not returned or not all(map(_is_epoch, returned)):
                raise FcmiError("returned a mapping whose keys are not the numbers of epochs")
            found = {epoch: self._copied(returned[epoch], task) for epoch in sorted(returned)}
            if any(one.epoch not in (None, epoch) for epoch, one in found.items()):
                raise FcmiError("returned a mapping whose keys differ from its `Outputs`' epochs")
            return [replace(one, epoch=epoch) for epoch, one in found.items()]
        is_listed = isinstance(returned, list | tuple)
        lists_outputs = is_listed and any(isinstance(one, Outputs) for one in returned)
        is_sequence = isinstance(returned, Iterator) or lists_outputs or self.settings.by_epoch
        if isinstance(returned, Outputs) or not is_sequence:
            return [self._copied(returned, task)]
        given = returned if is_listed or isinstance(returned, Iterator) else as_numpy(returned)
        return _numbered([self._copied(one, task) for one in given])

    def _copied(self, returned: Any, task: Task) -> Outputs:
        """One epoch's outputs, checked, and safe from what the function does next."""
        given = returned if isinstance(returned, Outputs) else Outputs(returned)
        if not (given.epoch is None or _is_epoch(given.epoch)):
            raise FcmiError(f"returned the epoch {given.epoch!r:.40}, which is not an integer")
        predictions = self._predictions(given.predictions, task)
        return Outputs(predictions, given.epoch, checked_measures(given.measures))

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


def _is_epoch(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def _numbered(each: list[Outputs]) -> list[Outputs]:
    """The outputs with the epochs that they state, or else with 1, 2, 3."""
    if not each:
        raise FcmiError("returned no epochs")
    epochs = [int(one.epoch) for one in each if one.epoch is not None]
    if not epochs:
        return [replace(one, epoch=epoch) for epoch, one in enumerate(each, start=1)]
    if len(epochs) < len(each):
        raise FcmiError("gave the `epoch` of some outputs only. Give it for all or for none")
    if epochs != sorted(set(epochs)):
        raise FcmiError(f"returned the epochs {epochs}, which do not rise")
    return each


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
