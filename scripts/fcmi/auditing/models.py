"""Call one given model on the rows of a pool, and read its outputs as those of the runs were."""

from contextlib import suppress
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import NotFittedError

from fcmi.base.arrays import Index, as_numpy
from fcmi.base.errors import FcmiError, named_failures
from fcmi.base.outputs import logits_of, true_class_logit
from fcmi.base.records import Json
from fcmi.data.inputs import Inputs, as_numbers
from fcmi.data.pool import as_vector, pool_from_arrays
from fcmi.learners.estimator import inputs_for
from fcmi.learners.sklearn_api import (
    comes_from,
    is_estimator,
    is_fitted,
    is_from_a_library,
    is_frozen,
)
from fcmi.losses import LOSSES

Returns = Literal["logits", "probabilities", "predictions", "losses"]
GIVE_A_FUNCTION = "Give a function of x, or of x and y, that returns probabilities or losses"
UNCHANGED = {"mean": 0, "std": 1, "resize": None}
"""The settings of the trainer at which a module gets the inputs as they are."""
NEVER_FITTED = "was never fitted. Fit it on its training rows"


@dataclass(frozen=True)
class Rows:
    """The pool as the model sees it, and how the references were given it and scored."""

    x: Inputs
    given_y: Any
    y: np.ndarray | None
    """(row,): class indices, or real targets."""
    classes: list[str]
    """The label of each class index. It is empty if the references' scores are not of classes."""
    are_logits: bool
    """Whether those scores are logits, and not minus a loss."""
    loss: str | None
    """The name of the references' loss."""
    learner: Json
    form: str | None
    """The form of the references' inputs."""
    index: Index | None = None
    """The labels of the first rows, which include the training rows, if they were given any."""


@dataclass(frozen=True)
class Outputs:
    """What a model gave for each row."""

    values: np.ndarray
    """A score, unless `signal` says that it must be converted."""
    signal: str | None = None
    predicted: np.ndarray | None = None
    """The class index or the real prediction, if that is known."""


@dataclass(frozen=True)
class GivenModel:
    """An estimator, a torch module, a function or an array, with what its outputs mean."""

    model: Any
    returns: Returns | None = None
    classes: Any = None
    """The label of each of its columns, if they are not in the sorted order."""
    signal: str = "logit"
    """What one number a row is, if `returns` does not say."""

    def outputs(self, rows: Rows, name: str) -> Outputs:
        """Its one prediction on all the rows. Errors call it `name`."""
        model = self.model
        if isinstance(model, type):
            raise FcmiError(f"{name}: {model.__name__} is a class, which {NEVER_FITTED}")
        with named_failures(f"{name}: it"):
            try:
                if hasattr(model, "state_dict"):
                    return self._of_module(rows)
                if hasattr(model, "fit"):
                    return self._of_estimator(rows)
                return self._of_array(_called(model, rows) if callable(model) else model, rows)
            except Exception as error:
                is_new = is_estimator(model) and not (is_fitted(model) or is_frozen(model))
                if isinstance(error, NotFittedError) or (
                    is_new and not isinstance(error, FcmiError) and is_from_a_library(model)
                ):
                    raise FcmiError(NEVER_FITTED) from None
                raise

    def _of_estimator(self, rows: Rows) -> Outputs:
        model = self.model
        if self.returns:
            raise FcmiError("is an estimator, which takes no `returns`")
        x = inputs_for(model, rows.x, rows.form if "estimator" in rows.learner else None)
        predicted = as_numpy(model.predict(x))
        if not rows.classes:
            return _of_predictions(predicted, rows)
        if not hasattr(model, "predict_proba"):
            raise FcmiError(f"has no predict_proba. {GIVE_A_FUNCTION}")
        given = as_numpy(model.predict_proba(x))
        own = np.arange(given.shape[1])  # skorch lists the classes that it saw, but has them all.
        own = own if comes_from("skorch", model) else np.asarray(getattr(model, "classes_", own))
        columns = self._columns(rows, len(own)) if self.classes is not None else None
        columns = _class_indices(own, rows.classes) if columns is None else columns
        probabilities = np.zeros((len(given), len(rows.classes)), given.dtype)
        probabilities[:, columns] = given
        predicted = columns[(predicted.reshape(-1, 1) == own).argmax(1)]
        return replace(_of_logits(logits_of(probabilities), rows), predicted=predicted)

    def _of_module(self, rows: Rows) -> Outputs:
        """A module returns what the trainer takes it to: logits, or a regression's predictions."""
        from fcmi.learners.torch.modules import evaluated

        learner, x = rows.learner, as_numbers(rows.x)
        if any(np.any(learner.get(k, usual) != np.array(usual)) for k, usual in UNCHANGED.items()):
            raise FcmiError(
                f"may or may not normalise or resize as the references did. {GIVE_A_FUNCTION}"
            )
        if x is None:
            raise FcmiError(f"is a module, but x is not all numbers. {GIVE_A_FUNCTION}")
        outputs, returns = evaluated(self.model, x, rows.form), self.returns
        if not rows.classes:
            returns = returns or "predictions"
        elif outputs.min() < 0 or outputs.max() > 1:
            returns = returns or "logits"
        elif outputs.shape[1] == 1:
            returns = returns or learner.get("returns")
        return self._read(outputs, returns, rows)

    def _of_array(self, given: Any, rows: Rows) -> Outputs:
        """A flat array is a function's losses, or an array's `signal`."""
        values, is_function = as_numpy(given), callable(self.model)
        if not is_function and (values.dtype.kind not in "iuf" or values.ndim not in (1, 2)):
            raise FcmiError(
                "is no model: give a fitted estimator, a torch module, a function, or a score for "
                "each row"
            )
        kinds = "f" if is_function and self.returns != "predictions" else "biuf"
        if values.dtype.kind not in kinds or values.ndim not in (1, 2):
            raise FcmiError(
                f"returned shape {values.shape} and type {values.dtype}, which is neither "
                "probabilities (row, class) nor a loss for each row"
            )
        is_column = values.shape[1:] == (1,) and not (is_function and rows.loss != "returned")
        if self.returns or not (values.ndim == 1 or is_column):
            return self._read(values.reshape(len(values), -1), self.returns, rows)
        is_loss = is_function and self.signal == "logit"
        return Outputs(values.ravel(), "loss" if is_loss else self.signal)

    def _read(self, outputs: np.ndarray, returns: str | None, rows: Rows) -> Outputs:
        """Outputs (row, number). Without `returns`, only rows that sum to 1 have one reading."""
        width = outputs.shape[1]
        if not np.isfinite(outputs).all() and returns not in ("logits", "losses"):
            raise FcmiError("returned NaN or infinity")
        if returns == "losses":
            return Outputs(outputs.ravel(), "loss")
        if not rows.classes:
            if returns != "predictions":
                raise FcmiError(
                    f"gives {width} numbers a row, and there are no classes. Set "
                    'returns="predictions" or returns="losses"'
                )
            return _of_predictions(outputs, rows)
        if returns == "predictions":
            raise FcmiError(f"predicts classes, which hide most of a leak. {GIVE_A_FUNCTION}")
        if width != len(rows.classes) and (width, len(rows.classes)) != (1, 2):
            raise FcmiError(
                f"gives {width} numbers a row, but there are {len(rows.classes)} classes. If y "
                'holds quantities, set loss="absolute"'
            )
        if width == 1 and not returns:
            raise FcmiError(
                "gives a single column. If that is the logit or the probability of the second "
                'class, set returns="logits" or returns="probabilities". For each row\'s loss, set '
                'returns="losses"'
            )
        if width == 1:
            outputs = np.hstack([0 * outputs if returns == "logits" else 1 - outputs, outputs])
        if returns != "logits":
            if outputs.min() < 0 or not np.allclose(outputs.sum(1), 1, atol=1e-2):
                raise FcmiError(
                    "gives rows that are negative or do not sum to 1. If they are logits, set "
                    'returns="logits". If each class has a sigmoid of its own, give the model '
                    "without that last step"
                )
            outputs = logits_of(outputs)
        order = self._columns(rows, len(rows.classes)).argsort()
        return _of_logits(outputs[:, order].astype(float), rows)

    def _columns(self, rows: Rows, count: int) -> np.ndarray:
        """The class index of each of the model's columns."""
        if self.classes is None:
            return np.arange(count)
        names = _as_names(as_vector(self.classes, "classes"))
        if len(set(names) & set(rows.classes)) != count or len(names) != count:
            raise FcmiError(
                f"has {count} columns, so `classes` must list {count} of the labels "
                f"{rows.classes!s:.80}, each once"
            )
        return np.array([rows.classes.index(name) for name in names])


def is_model(target: Any) -> bool:
    return hasattr(target, "fit") or hasattr(target, "state_dict") or callable(target)


def _called(function: Any, rows: Rows) -> Any:
    """It gets y too if it cannot do without a second argument."""
    arguments = [rows.x]
    with suppress(ValueError):  # It has no signature.
        try:
            signature(function).bind(*arguments)
        except TypeError:
            arguments.append(rows.given_y)
    return function(*arguments)


def _of_logits(logits: np.ndarray, rows: Rows) -> Outputs:
    if rows.y is None:
        raise FcmiError("needs the labels: give y")
    if len(logits) != len(rows.y):
        raise FcmiError(f"gives {len(logits):,} rows for {len(rows.y):,}")
    return Outputs(true_class_logit(logits, rows.y), predicted=logits.argmax(1))


def _of_predictions(values: np.ndarray, rows: Rows) -> Outputs:
    """Minus the references' loss of a regression's predictions."""
    if rows.loss not in ("absolute", "squared"):
        raise FcmiError(f"cannot be scored, as the references' loss is your own. {GIVE_A_FUNCTION}")
    if rows.y is None:
        raise FcmiError("is a regression, so give its targets as y")
    if values.size != rows.y.size:
        raise FcmiError(f"predicts the shape {values.shape}, but y has {rows.y.shape}")
    values = values.reshape(rows.y.shape).astype(float)
    return Outputs(-LOSSES[rows.loss].raw(values[None], rows.y[None])[0], predicted=values)


def _as_names(labels: np.ndarray) -> list[str]:
    pool = pool_from_arrays(np.zeros(len(labels)), labels, real=False)
    return pool.names[pool.y].tolist()


def _class_indices(own: np.ndarray, classes: list[str]) -> np.ndarray:
    """The index of each of an estimator's classes, which are labels or else indices."""
    names = _as_names(own)
    for known in (classes, [*map(str, range(len(classes)))]):
        if set(names) <= set(known):
            return np.array([known.index(name) for name in names])
    raise FcmiError(
        f"has the classes {names!s:.80}, and y has {classes!s:.80}. Give `classes`, the label in y "
        "of each of its own"
    )
