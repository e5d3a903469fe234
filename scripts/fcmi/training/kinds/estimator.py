"""Any scikit-learn estimator or pipeline as a learner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np

from fcmi.data.arrays import composed
from fcmi.data.pool import Label
from fcmi.data.rows import Rows, as_numbers, is_frame, is_numbers, is_pandas, shape_of, take
from fcmi.errors import FcmiError
from fcmi.outputs import logits_of
from fcmi.records import Params, Reference, added
from fcmi.training.construct import construct
from fcmi.training.estimators import (
    comes_from,
    fit,
    holds,
    is_estimator,
    is_pairwise,
    unfitted,
    within,
)
from fcmi.training.forms import Form, Remark, class_indices
from fcmi.training.kinds.base import CodeSettings, Cost, Machine, Problem
from fcmi.training.labels import (
    drop_weights_of,
    labels_required,
    reads_unlabelled,
    takes_indices,
)
from fcmi.training.seeding import reproducible, seed_estimator
from fcmi.training.task import Outcome, Task

INSTANT = re.compile(
    r"sklearn\.(tree\.\w+|dummy\.\w+|naive_bayes\.\w+|neighbors\.KNeighbors\w+"
    r"|linear_model\.(LogisticRegression|LinearRegression|Ridge|RidgeClassifier))"
)
INSTANT_VALUES = 25_000
"""With at most this many numbers to train on, the estimators above fit in milliseconds."""


class EstimatorSettings(CodeSettings):
    key = "estimator"
    revision = 1
    needs_numbers = False
    takes_weights = True
    code_fields = ("estimator",)

    estimator: Reference
    params: Params = field(default_factory=dict)
    inputs: Literal["given", "flat", "array", "texts"] | None = None
    labels: Literal["own", "indices"] | None = None
    keep_seeds: bool = added(default=False)
    """Leave the estimator's seeds as they are set."""

    def build(self, machine: Machine) -> "Estimator":
        return Estimator(self)

    def template(self) -> Any:
        made = construct({"estimator": self.estimator, "params": self.params})
        if lacking := [name for name in ("fit", "get_params") if not hasattr(made, name)]:
            raise FcmiError(f"is a {type(made).__name__}, which has no `{lacking[0]}`")
        return made

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        is_small = n * prod(problem.shape) <= INSTANT_VALUES
        is_instant = is_small and all(map(INSTANT.fullmatch, self.references()))
        return replace(super().cost(problem, n, gpu), is_instant=is_instant)


@dataclass(frozen=True)
class Estimator:
    settings: EstimatorSettings
    together = 1

    @cached_property
    def _template(self) -> Any:
        return self.settings.template()

    @cached_property
    def _fewest_of_a_class(self) -> int:
        """Stratified folds need a row each."""
        searches = [
            part.cv for part in within(self._template) if is_estimator(part) and hasattr(part, "cv")
        ]
        folds = [cv if isinstance(cv, int) else getattr(cv, "n_splits", 5) for cv in searches]
        return max([2, *folds])

    def may_fail_on(self, counts: np.ndarray) -> bool:
        return bool(counts.min() < self._fewest_of_a_class)

    def forms(self, task: Task) -> list[Form]:
        inputs = [self.settings.inputs] if self.settings.inputs else _forms_of_inputs(task.x)
        return [Form(name, labels) for labels in self._forms_of_labels(task) for name in inputs]

    def _forms_of_labels(self, task: Task) -> list[str]:
        model, labels = self._template, list(task.labels)
        if not task.returns.has_classes:
            return ["column", "own"] if holds("skorch", model) else ["own"]
        if self.settings.labels:
            return [self.settings.labels]
        if labels_required(model, labels):
            return ["own"]
        if holds("skorch", model):
            import skorch

            is_binary = any(isinstance(p, skorch.NeuralNetBinaryClassifier) for p in within(model))
            return ["floats" if is_binary else "indices"]
        if not labels or takes_indices(model, labels):
            return ["indices"]
        if labels == list(range(task.classes)):
            return ["indices", "own"] if isinstance(labels[0], float) else ["indices"]
        return ["own", "indices"]

    def __call__(self, task: Task) -> Outcome:
        seed, form = task.seeds[0], task.form or self.forms(task)[0]
        with reproducible(seed):
            model = unfitted(self._template)
            if not self.settings.keep_seeds:
                seed_estimator(model, seed)
            x = _inputs(model, task, form)
            if task.returns.has_classes:
                outcome = _classified(model, x, task, form)
            else:
                y = task.y[0].copy()
                y = y.reshape(len(y), -1).astype(np.float32) if form.labels == "column" else y
                _fit(model, x, y, task)
                outcome = Outcome(np.asarray(model.predict(x))[None, None])
        task.progress(1)
        return outcome


def _forms_of_inputs(x: Rows) -> list[str]:
    if is_numbers(x):
        return ["flat", "given"] if x.ndim > 2 else ["given"]
    if as_numbers(x) is not None:
        return ["given", "array"]
    return ["given", "texts"] if is_frame(x) and shape_of(x)[1] == 1 else ["given"]


def _inputs(model: Any, task: Task, form: Form) -> Rows:
    """A copy. A kernel or a distance matrix keeps the columns of the training rows."""
    x = task.x
    if is_pairwise(model):
        shape = (task.rows_in_pool or shape_of(x)[1], *shape_of(x)[1:])
        if task.pool_rows is None or shape != (shape[0],) * 2:
            raise FcmiError(f"takes a square matrix of the whole pool, not one of shape {shape}")
        columns = task.pool_rows[task.rows[0]]
        x = x.iloc[:, columns] if is_pandas(x) else x[:, columns]
    if form.inputs == "texts":
        return np.asarray(x, object).reshape(task.size).tolist()
    if form.inputs in ("array", "flat"):
        if (numbers := as_numbers(x)) is None:
            raise FcmiError(f"has `inputs: {form.inputs}`, but some inputs are not numbers")
        return take(numbers).reshape(task.size, -1)
    x = take(x)
    if is_frame(x) and is_pandas(x):  # Settings may spell a column in another Unicode form.
        typed = {composed(p): p for p in within(model) if isinstance(p, str) and p not in x.columns}
        return x.rename(
            columns=lambda name: typed.get(composed(name), name) if isinstance(name, str) else name
        )
    return x


def _fit(model: Any, x: Rows, y: np.ndarray, task: Task) -> None:
    rows = task.rows[0]
    weights = None if task.sample_weight is None else task.sample_weight[0].copy()
    fit(model, take(x, rows), y, None if task.groups is None else task.groups[rows], weights)


def _shown(model: Any, task: Task, form: Form) -> Sequence[Label]:
    """What the estimator is shown in place of each class index."""
    if form.labels == "own" and task.labels:
        return labels_required(model, task.labels) or task.labels
    if holds("xgboost", model):  # It allows no gaps, so the absent classes are numbered last.
        is_absent = np.bincount(task.y[0], minlength=task.classes) == 0
        return is_absent.argsort(kind="stable").argsort().tolist()
    return range(task.classes)


def _classified(model: Any, x: Rows, task: Task, form: Form) -> Outcome:
    needs_probabilities = task.scores or task.returns.per_class
    shown = _shown(model, task, form)
    drop_weights_of(model, [shown[index] for index in np.setdiff1d(range(task.classes), task.y[0])])
    y = np.array(shown, np.float32 if form.labels == "floats" else None)[task.y[0]]
    _fit(model, x, y, task)
    probabilities = _probabilities(model, x, task, shown) if task.returns.per_class else None
    outputs = probabilities
    if outputs is None:
        outputs = class_indices(np.asarray(model.predict(x)), shown)
    if needs_probabilities and probabilities is None:  # Last, as it may draw random numbers.
        probabilities = _probabilities(model, x, task, shown)
    return Outcome(
        outputs[None, None],
        logits=None if probabilities is None else logits_of(probabilities)[None, None],
        remarks=(Remark.UNLABELLED,) if reads_unlabelled(model, shown) else (),
    )


def _probabilities(model: Any, x: Rows, task: Task, shown: Sequence[Label]) -> np.ndarray:
    """A class that is absent from training has none."""
    if not hasattr(model, "predict_proba"):
        raise FcmiError(
            f"has no `predict_proba`, which {'`scores`' if task.scores else 'this loss'} needs. "
            "Wrap it in sklearn.calibration.CalibratedClassifierCV"
        )
    found = np.asarray(model.predict_proba(x))
    if comes_from("skorch", model) and found.shape[1:] == (task.classes,):
        return found  # Its `classes_` are those that it saw, but its network has them all.
    columns = class_indices(np.asarray(model.classes_), shown)
    probabilities = np.zeros((task.size, task.classes))
    probabilities[:, columns] = found if len(columns) > 1 else 1
    return probabilities
