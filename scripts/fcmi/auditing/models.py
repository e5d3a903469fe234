"""The scores of one given model on the rows of a pool, computed as those of a store's runs were."""

import json
from contextlib import suppress
from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import xarray as xr
from sklearn.exceptions import NotFittedError

from fcmi.arrays import as_numpy
from fcmi.data.inputs import Inputs, as_numbers, is_numbers
from fcmi.data.pool import pool_from_arrays
from fcmi.errors import FcmiError, named_failures
from fcmi.estimation.stores import loss_settings, settings_of
from fcmi.learners.sklearn_api import is_estimator, is_fitted, is_from_a_library, is_frozen
from fcmi.losses import LOSSES
from fcmi.outputs import logits_of, true_class_logit

GIVE_A_FUNCTION = "Give a function of x, or of x and y, that returns probabilities or losses"
UNCHANGED = {"mean": 0, "std": 1, "resize": None}
"""The settings of the trainer at which a module gets the inputs as they are."""
NEVER_FITTED = "was never fitted. Fit it on the rows that `members` marks"


@dataclass(frozen=True)
class Rows:
    """The pool as the target sees it."""

    x: Inputs
    given_y: Any
    y: np.ndarray | None
    """(row,): the store's class indices, or real targets."""
    classes: list[str]
    """The label of each class index. It is empty if the store's scores are not of classes."""


@dataclass(frozen=True)
class Outputs:
    """A number for each row: a score, unless `signal` says that it must be converted."""

    values: np.ndarray
    signal: str | None = None
    is_wrong: np.ndarray | None = None
    """Whether each row's predicted class was wrong, if that is known."""


def is_model(target: Any) -> bool:
    return hasattr(target, "fit") or callable(target)


def outputs_of(model: Any, rows: Rows, store: xr.Dataset, signal: str) -> Outputs:
    """Call an estimator, a torch module or a function on all the rows."""
    if isinstance(model, type):
        raise FcmiError(f"target: {model.__name__} is a class, which {NEVER_FITTED}")
    form = json.loads(store.attrs.get("form", "{}")).get("inputs")
    with named_failures("target: it"):
        try:
            if hasattr(model, "state_dict"):
                return _of_module(model, rows, store, form)
            if hasattr(model, "fit"):
                return _of_estimator(model, rows, store, form)
            return _of_function(model, rows, signal)
        except Exception as error:
            is_new = is_estimator(model) and not (is_fitted(model) or is_frozen(model))
            if isinstance(error, NotFittedError) or (
                is_new and not isinstance(error, FcmiError) and is_from_a_library(model)
            ):
                raise FcmiError(NEVER_FITTED) from None
            raise


def of_probabilities(probabilities: np.ndarray, rows: Rows) -> Outputs:
    """The scores of (row, class) probabilities, whose columns are in the order of the classes."""
    if probabilities.shape[1] != len(rows.classes):
        raise FcmiError(
            f"gives {probabilities.shape[1]} numbers a row, but the store's scores are of "
            f"{len(rows.classes) or 'no'} classes"
        )
    return _of_logits(logits_of(probabilities), rows)


def _of_logits(logits: np.ndarray, rows: Rows) -> Outputs:
    if rows.y is None:
        raise FcmiError("needs the labels: give y")
    return Outputs(true_class_logit(logits, rows.y), is_wrong=logits.argmax(1) != rows.y)


def _of_values(values: np.ndarray, rows: Rows, store: xr.Dataset) -> Outputs:
    """Minus the store's loss of a regression's predictions."""
    name = loss_settings(store).get("name")
    if name not in ("absolute", "squared"):
        raise FcmiError(f"cannot be scored, as the store's loss is your own. {GIVE_A_FUNCTION}")
    if rows.y is None:
        raise FcmiError("is a regression, so give its targets as y")
    return Outputs(-LOSSES[name].raw(values.reshape(1, *rows.y.shape), rows.y[None])[0])


def _of_estimator(model: Any, rows: Rows, store: xr.Dataset, form: str | None) -> Outputs:
    x = rows.x.reshape(len(rows.x), -1) if form == "flat" and is_numbers(rows.x) else rows.x
    predicted = as_numpy(model.predict(x))
    if not rows.classes:
        return _of_values(predicted, rows, store)
    if not hasattr(model, "predict_proba"):
        raise FcmiError(f"has no predict_proba. {GIVE_A_FUNCTION}")
    given = as_numpy(model.predict_proba(x))
    own = np.asarray(getattr(model, "classes_", range(given.shape[1])))
    columns = _class_indices(own, rows.classes)
    probabilities = np.zeros((len(given), len(rows.classes)), given.dtype)
    probabilities[:, columns] = given
    is_wrong = columns[(predicted.reshape(-1, 1) == own).argmax(1)] != rows.y
    return Outputs(of_probabilities(probabilities, rows).values, is_wrong=is_wrong)


def _class_indices(own: np.ndarray, classes: list[str]) -> np.ndarray:
    """The store's index of each of an estimator's classes, which are labels or else indices."""
    pool = pool_from_arrays(np.zeros(len(own)), own, real=False)
    for known in (classes, [*map(str, range(len(classes)))]):
        if set(pool.names) <= set(known):
            return np.array([known.index(name) for name in pool.names[pool.y]])
    raise FcmiError(f"has the classes {pool.names.tolist()!s:.80}, and the store {classes!s:.80}")


def _of_module(module: Any, rows: Rows, store: xr.Dataset, form: str | None) -> Outputs:
    from fcmi.learners.torch.modules import evaluated

    learner, x = settings_of(store).get("learner", {}), as_numbers(rows.x)
    if any(np.any(learner.get(k, usual) != np.array(usual)) for k, usual in UNCHANGED.items()):
        raise FcmiError(
            f"may or may not normalise or resize as the store's runs did. {GIVE_A_FUNCTION}"
        )
    if x is None:
        raise FcmiError(f"is a module, but x is not all numbers. {GIVE_A_FUNCTION}")
    outputs = evaluated(module, x, form)
    if not rows.classes:
        return _of_values(outputs, rows, store)
    if outputs.shape[1] == 1:  # The second class's probability, or its logit.
        is_squashed = outputs.min() >= 0 and outputs.max() <= 1
        outputs = np.hstack([1 - outputs if is_squashed else 0 * outputs, outputs])
    is_squashed = outputs.min() >= 0 and np.allclose(outputs.sum(1), 1, atol=1e-2)
    if is_squashed or outputs.shape[1] != len(rows.classes):
        return of_probabilities(outputs, rows)
    return _of_logits(outputs, rows)


def _of_function(function: Any, rows: Rows, signal: str) -> Outputs:
    """It gets y too if it cannot do without a second argument."""
    arguments = [rows.x]
    with suppress(ValueError):  # It has no signature.
        try:
            signature(function).bind(*arguments)
        except TypeError:
            arguments.append(rows.given_y)
    values = as_numpy(function(*arguments))
    if values.dtype.kind != "f" or values.ndim not in (1, 2):
        raise FcmiError(
            f"returned shape {values.shape} and type {values.dtype}, which is neither "
            "probabilities (row, class) nor a loss for each row"
        )
    if values.ndim == 2 and values.shape[1] > 1:
        return of_probabilities(values, rows)
    return Outputs(values.ravel(), "loss" if signal == "logit" else signal)
