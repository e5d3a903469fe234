"""Any scikit-learn estimator or pipeline as a learner, and the rule for the form of its data."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import prod
from numbers import Real
from typing import Any, Literal

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.outputs import class_indices, logits_of
from fcmi.base.records import Json, Params, Reference, added
from fcmi.data.inputs import (
    Inputs,
    as_numbers,
    is_frame,
    is_numbers,
    is_pandas,
    is_sparse,
    shape_of,
    take,
)
from fcmi.data.pool import Label, to_nfc, typed_labels
from fcmi.learners.base import (
    Cost,
    Form,
    Learner,
    Machine,
    MeasurableSettings,
    Outcome,
    Problem,
    Task,
)
from fcmi.learners.measures import by_name, loaded, take_measures
from fcmi.learners.reproducibility import reproducible, seeded
from fcmi.learners.sklearn_api import (
    arguments_of,
    comes_from,
    construct,
    drop_class_weights,
    first_step,
    fit,
    holds,
    input_tags,
    is_estimator,
    is_from_a_library,
    is_frozen,
    is_regressor,
    parts_of,
    refuse_values_by_row,
    seed_estimator,
    unfitted_copy,
)

INSTANT = re.compile(
    r"sklearn\.(tree\.\w+|dummy\.\w+|naive_bayes\.\w+|neighbors\.KNeighbors\w+"
    r"|linear_model\.(LogisticRegression|LinearRegression|Ridge|RidgeClassifier))"
)
INSTANT_VALUES = 25_000
"""With at most this many numbers to train on, the `INSTANT` estimators fit in milliseconds."""
BINARY_SCORINGS = ("f1", "precision", "recall", "jaccard", "average_precision")
"""scikit-learn's scorings that take the label 1 for the positive class."""
LABEL_ARGUMENTS = ("pos_label", "labels", "constant", "outlier_label", "class_names")
"""The arguments that scikit-learn and CatBoost document as holding labels."""
UNLABELLED_REFUSAL = (
    "takes -1 for no label and never predicts it, so every unlabelled row would count as an error. "
    "Give a `loss` of your own that is 0 where the label is -1 or, if -1 is a class, set the "
    "learner's `labels: indices`"
)


class EstimatorSettings(MeasurableSettings):
    key = "estimator"
    revision = 1
    needs_numbers = False
    takes_weights = True
    code_fields = ("estimator",)

    estimator: Reference
    """A class, or a function that returns an estimator."""
    params: Params = field(default_factory=dict)
    """Its arguments. They may hold further estimators, and `{function: NAME}` for any other
    object."""
    fit_params: Params | None = None
    """Further arguments of each `fit`, such as an `eval_set`, callbacks or `cat_features`. They are
    written as `params` are. None may have a value for each row."""
    inputs: Literal["given", "flat", "array", "texts"] | None = None
    """The form of its inputs, in place of the rule's: as `given`, a `flat` row each, an `array` of
    numbers, or a list of `texts`."""
    labels: Literal["own", "indices"] | None = None
    """Whether it is fitted on your `own` labels or on class `indices`, in place of the rule's
    choice."""
    keep_seeds: bool = added(default=False)
    """Leave the estimator's seeds as they are set. Otherwise each run sets them from its own."""

    def build(self, machine: Machine) -> "Estimator":
        return Estimator(self)

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        is_small = n * prod(problem.shape) <= INSTANT_VALUES
        is_instant = is_small and all(map(INSTANT.fullmatch, self.references()))
        return replace(super().cost(problem, n, gpu), is_instant=is_instant)


@dataclass(frozen=True)
class Estimator(Learner):
    """Fits a fresh copy of an estimator in each run, as a hand-written loop would."""

    settings: EstimatorSettings

    @cached_property
    def _template(self) -> Any:
        made = construct({"estimator": self.settings.estimator, "params": self.settings.params})
        if lacking := [name for name in ("fit", "get_params") if not hasattr(made, name)]:
            raise FcmiError(f"is a {type(made).__name__}, which has no `{lacking[0]}`")
        return made

    @cached_property
    def _measures(self) -> dict[str, Callable[[Any], Any]]:
        with seeded(0):
            return loaded(self.settings.measures)

    @cached_property
    def _fit_params(self) -> Json:
        return {key: construct(value) for key, value in (self.settings.fit_params or {}).items()}

    @cached_property
    def _most_folds(self) -> int:
        searches = (part for part in parts_of(self._template) if is_estimator(part))
        splitters = [part.cv for part in searches if hasattr(part, "cv")]
        folds = [cv if isinstance(cv, int) else getattr(cv, "n_splits", 5) for cv in splitters]
        return max([2, *folds])

    def may_fail_on(self, counts: np.ndarray) -> bool:
        return bool(counts.min() < self._most_folds)  # Stratified folds need a row of each class.

    def form(self, task: Task) -> Form:
        self._measures  # noqa: B018 - loading them checks them before any run
        model, x = self._template, task.x
        if task.returns.has_classes and not task.has_own_loss and is_regressor(model):
            raise FcmiError(
                "is a regressor, but the loss is for classes. Set `loss`, such as to "
                "{name: absolute, scale: S}, where S is the error that counts as 1"
            )
        if input_tags(model).pairwise:
            shape = (task.rows_in_pool or shape_of(x)[1], *shape_of(x)[1:])
            if task.pool_rows is None or shape != (shape[0],) * 2:
                raise FcmiError(
                    f"takes a square matrix of the whole pool, not one of shape {shape}"
                )
        refuse_values_by_row(self._fit_params, task.rows_in_pool)
        inputs = self.settings.inputs or _form_of_inputs(first_step(model), x)
        labels = _form_of_labels(model, task, self.settings.labels, bool(self._fit_params))
        are_indices = list(task.labels) in ([], [*range(task.classes)])
        other_labels = [] if are_indices else ["indices" if labels == "own" else "own"]
        return Form(
            inputs,
            labels,
            other_inputs=[other for other in _possible_inputs(x) if other != inputs],
            other_labels=["own"] if labels == "column" else other_labels,
        )

    def __call__(self, task: Task) -> Outcome:
        seed, form = task.seeds[0], task.form or self.form(task)
        with reproducible(seed):
            model = unfitted_copy(self._template)
            if not self.settings.keep_seeds:
                seed_estimator(model, seed)
            x = _inputs(model, task, form)
            refuse_values_by_row(self._fit_params, len(task.rows[0]))
            train = _classify if task.returns.has_classes else _regress
            outcome = train(model, x, task, form, self._fit_params)
            values = take_measures(self._measures, lambda: _copy_to_measure(model, seed))
        task.progress(1)
        return replace(outcome, measures=by_name([values]))


@contextmanager
def _copy_to_measure(model: Any, seed: int) -> Iterator[Any]:
    """A fitted estimator that one measure may alter without the next seeing it."""
    with suppress(TypeError, ValueError, RuntimeError):  # Some hold a handle that has no copy.
        model = deepcopy(model)
    with seeded(seed):
        yield model


def _possible_inputs(x: Inputs) -> list[str]:
    """The values of the setting `inputs` that can apply to such data."""
    if is_numbers(x) or is_sparse(x):
        return ["given", "flat"] if x.ndim > 2 else ["given"]
    return ["given", "array", *(["texts"] if is_frame(x) and shape_of(x)[1] == 1 else [])]


def _form_of_inputs(step: Any, x: Inputs) -> str:
    """The rule for an estimator's inputs, from the step that reads them. See docs/learners.md."""
    tags, is_skorch = input_tags(step), comes_from("skorch", step)
    if is_numbers(x) and x.ndim > 2:
        takes_images = not _starts_with_a_linear_layer(step) if is_skorch else tags.three_d_array
        return "given" if takes_images else "flat"
    if is_frame(x) and shape_of(x)[1] == 1 and (tags.string or tags.dict) and not tags.two_d_array:
        return "texts"
    return "array" if is_skorch and is_frame(x) else "given"


def _starts_with_a_linear_layer(net: Any) -> bool:
    """Whether a skorch net's first layer takes flat rows, as a convolution or an LSTM does not."""
    from torch import nn

    from fcmi.learners.torch.modules import first_layer

    with reproducible(0):
        module = net.initialized_instance(net.module, net.get_params_for("module"))
    return isinstance(first_layer(module), nn.Linear | None)


def _form_of_labels(model: Any, task: Task, setting: str | None, has_fit_params: bool) -> str:
    """The rule for an estimator's labels: the user's own, unless it needs class indices."""
    labels = list(task.labels)
    is_semi_supervised = holds("sklearn.semi_supervised", model) and setting != "indices"
    if is_semi_supervised and any(map(_is_unlabelled, labels or np.unique(task.y))):
        if not task.has_own_loss:
            raise FcmiError(UNLABELLED_REFUSAL)
        return "partial" if labels and -1 not in labels else "own"
    if not task.returns.has_classes:
        return "column" if holds("skorch", model) and setting != "own" else "own"
    if setting:
        return setting
    if _names_a_label(model, labels):
        return "own"
    if holds("skorch", model):
        import skorch

        is_binary = any(isinstance(p, skorch.NeuralNetBinaryClassifier) for p in parts_of(model))
        return "floats" if is_binary else "indices"
    return "indices" if _takes_indices(model, labels, has_fit_params) else "own"


def _is_unlabelled(label: Any) -> bool:
    """Whether a label is -1, as a number or as text, which marks a row that has none."""
    return bool(re.fullmatch(r"\s*-1(\.0*)?\s*", str(label)))


def _names_a_label(model: Any, labels: list[Label]) -> bool:
    """Whether a setting names a label that is not its own index, and so needs the labels."""
    position = {_text(label): index for index, label in enumerate(labels)}
    return any(
        position[_text(name)] != name
        for names in _classes_named(model)
        if not _are_indices(names, labels)
        for name in names
        if _text(name) in position
    )


def _takes_indices(model: Any, labels: list[Label], has_fit_params: bool) -> bool:
    """Whether an estimator that names no label gets class indices. docs/learners.md lists when."""
    if labels in (list(range(len(labels))), ["False", "True"]) or holds("xgboost", model):
        return True
    if np.array(labels).tolist() != labels:  # No type of array holds them all.
        return True
    if isinstance(labels[0], str) and holds("sklearn.semi_supervised._self_training", model):
        return True
    users = [part for part in parts_of(model) if is_estimator(part) and not is_from_a_library(part)]
    for names in _classes_named(users):
        if _are_indices(names, labels):
            raise FcmiError(
                f"has a setting for {names}, which may be class indices and are not your labels. "
                "Set the learner's `labels: indices` if they are, and `labels: own` if not"
            )
    is_reordered = labels != sorted(labels)  # By `classes`, whose order then breaks the ties.
    by_index = any(_are_indices(names, labels) for names in _classes_named(model))
    return by_index or (is_reordered and not users and not has_fit_params)  # They may hold labels.


def _classes_named(model: Any) -> Iterator[list[Any]]:
    """The labels or indices in each of an estimator's settings that can name classes."""
    for part in parts_of(model):
        if isinstance(part, dict) and part and all(isinstance(v, Real) for v in part.values()):
            yield list(part)  # Weights by class.
        elif isinstance(part, str) and part in BINARY_SCORINGS:
            yield [1]
        elif is_frozen(part):
            yield list(getattr(part, "classes_", ()))
        else:
            for key, value in arguments_of(part).items():
                if key in LABEL_ARGUMENTS and value is not None:
                    yield np.ravel(value).tolist()


def _are_indices(names: list[Any], labels: Sequence[Label]) -> bool:
    """Whether the names can all be class indices, and cannot all be labels."""
    texts = set(map(_text, names))
    return texts <= set(map(str, range(len(labels)))) and not texts <= set(map(_text, labels))


def _text(label: Any) -> str:
    """One spelling for the label 4, 4.0 and "4"."""
    is_whole = isinstance(label, float | np.floating) and label.is_integer()
    return str(int(label) if is_whole else label)


def _inputs(model: Any, task: Task, form: Form) -> Inputs:
    """A copy of the inputs in their form. A kernel keeps the columns of the training rows."""
    x = task.x
    if task.pool_rows is not None and input_tags(model).pairwise:
        columns = task.pool_rows[task.rows[0]]
        x = x.iloc[:, columns] if is_pandas(x) else x[:, columns]
    return inputs_for(model, x, form.inputs)


def inputs_for(model: Any, x: Inputs, form: str | None) -> Inputs:
    """A copy of the inputs in a form, or in the one that the rule gives for this estimator."""
    form = form or _form_of_inputs(first_step(model), x)
    if form == "texts":
        return np.asarray(x, object).reshape(shape_of(x)[0]).tolist()
    if form in ("array", "flat"):
        if (numbers := as_numbers(x)) is None:
            raise FcmiError(
                f"has `inputs: {form}`, but some inputs are not numbers. Set `inputs: given`"
            )
        return take(numbers).reshape(len(numbers), -1)
    x = take(x)
    if is_frame(x) and is_pandas(x):  # Settings may spell a column in another Unicode form.
        texts = (part for part in parts_of(model) if isinstance(part, str))
        spellings = {to_nfc(text): text for text in texts if text not in x.columns}
        names = (name for name in x.columns if isinstance(name, str))
        return x.rename(columns={name: spellings.get(to_nfc(name), name) for name in names})
    return x


def _fitted_labels(model: Any, task: Task, form: Form) -> Sequence[Label]:
    """For each class, the label that stands for it in this run's fit."""
    if form.labels == "own" and task.labels:
        texts = [_text(label) for label in task.labels]
        names = [name for names in _classes_named(model) for name in names if _text(name) in texts]
        if not names or set(names) <= set(task.labels):
            return task.labels
        # The settings have "4" for the label 4, or 4 for the label "4".
        return texts if isinstance(names[0], str) else typed_labels(texts)
    if form.labels == "partial":
        return [-1 if _is_unlabelled(label) else i for i, label in enumerate(task.labels)]
    if holds("xgboost", model):  # It allows no gaps, so the absent classes are numbered last.
        is_absent = np.bincount(task.y[0], minlength=task.classes) == 0
        return is_absent.argsort(kind="stable").argsort().tolist()
    return range(task.classes)


def _fit(model: Any, x: Inputs, y: np.ndarray, task: Task, params: Json) -> None:
    rows = task.rows[0]
    weights = None if task.sample_weight is None else task.sample_weight[0].copy()
    groups = None if task.groups is None else task.groups[rows]
    fit(model, take(x, rows), y, groups, weights, params)


def _regress(model: Any, x: Inputs, task: Task, form: Form, params: Json) -> Outcome:
    y = task.y[0].copy()
    y = y.reshape(len(y), -1).astype(np.float32) if form.labels == "column" else y
    _fit(model, x, y, task, params)
    return Outcome(np.asarray(model.predict(x))[None, None])


def _classify(model: Any, x: Inputs, task: Task, form: Form, params: Json) -> Outcome:
    labels = _fitted_labels(model, task, form)
    drop_class_weights(model, [labels[i] for i in np.setdiff1d(range(task.classes), task.y[0])])
    y = np.array(labels, np.float32 if form.labels == "floats" else None)[task.y[0]]
    _fit(model, x, y, task, params)
    if _ignored_unlabelled_rows(model, y) and not task.has_own_loss:
        raise FcmiError(UNLABELLED_REFUSAL)

    def predicted() -> np.ndarray:
        return class_indices(np.asarray(model.predict(x)), labels)[None, None]

    # The outputs come first, as each prediction may draw random numbers.
    if task.returns.per_class:
        outputs = _probabilities(model, x, task, labels)[None, None]
        classes = predicted().reshape(outputs.shape[:3]) if hasattr(model, "predict") else None
        return Outcome(outputs, logits=logits_of(outputs), classes=classes)
    outputs = predicted()
    if not task.scores:
        return Outcome(outputs)
    return Outcome(outputs, logits=logits_of(_probabilities(model, x, task, labels))[None, None])


def _ignored_unlabelled_rows(fitted: Any, y: np.ndarray) -> bool:
    """Whether an estimator left -1 out of its classes, which shows any semi-supervised one."""
    given = np.unique(y)
    learnt = getattr(fitted, "classes_", given)
    return any(map(_is_unlabelled, given)) and list(learnt) == [
        c for c in given if not _is_unlabelled(c)
    ]


def _probabilities(model: Any, x: Inputs, task: Task, labels: Sequence[Label]) -> np.ndarray:
    """(row, class), with 0 for a class that the training set lacks."""
    if not hasattr(model, "predict_proba"):
        raise FcmiError(
            f"has no `predict_proba`, which {'`scores`' if task.scores else 'this loss'} needs. "
            "Wrap it in sklearn.calibration.CalibratedClassifierCV"
        )
    found = np.asarray(model.predict_proba(x))
    if comes_from("skorch", model) and found.shape[1:] == (task.classes,):
        return found  # Its `classes_` are those that it saw, but its network has them all.
    columns = class_indices(np.asarray(model.classes_), labels)
    probabilities = np.zeros((task.size, task.classes))
    probabilities[:, columns] = found if len(columns) > 1 else 1
    return probabilities
