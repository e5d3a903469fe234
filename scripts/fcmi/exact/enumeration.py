"""Train a learner on all 2^n masks, with each value of its finite randomness."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import clone

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError, named_failures
from fcmi.exact.discrete import numbered, numbered_objects
from fcmi.store import checked, new_store

LARGEST_N = 14
MOST_RUNS = 2**18

Predictor = Callable[[np.ndarray, np.ndarray, np.ndarray, int], Any]
Weights = Callable[[np.ndarray, np.ndarray, int], Any]
LossFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


@type_checked
def enumerate_masks(
    learner: Any,
    x: Any,
    y: Any,
    *,
    seeds: int = 1,
    weights: Weights | None = None,
    loss: LossFunction | None = None,
) -> xr.Dataset:
    """A store that holds every mask once for each seed.

    Args:
        learner: A scikit-learn estimator, or a function `(x_train, y_train, x, seed)` whose
            predictions depend on nothing else.
        x: Inputs (pair, side, ...), or (supersample, pair, side, ...).
        y: Their labels, (pair, side) or (supersample, pair, side).
        seeds: The learner's randomness is a seed, uniform on range(seeds).
        weights: `(x_train, y_train, seed)` to what the learner stores, for the weight-based bounds.
        loss: `(predictions, labels)` to losses in [0, 1]. By default the 0-1 loss of class indices.
    """
    x, y = as_array(x, "x"), as_array(y, "y")
    x, y = (x[None], y[None]) if y.ndim == 2 else (x, y)
    if y.ndim != 3 or y.shape[2] != 2 or x.shape[:3] != y.shape:
        raise FcmiError(f"x {x.shape} and y {y.shape} must both start ([supersample,] pair, 2)")
    n = y.shape[1]
    check_size(n, 2, seeds)
    predict, pair = as_function(learner), np.arange(n)
    runs = [(np.array(mask), seed) for mask in product((0, 1), repeat=n) for seed in range(seeds)]
    outputs, stored = [], []
    for inputs, labels in zip(x, y, strict=True):
        for mask, seed in runs:
            train = inputs[pair, mask], labels[pair, mask]
            outputs.append(
                predictions_of(predict, *train, inputs.reshape(2 * n, *x.shape[3:]), seed)
            )
            stored.append(weights(*train, seed) if weights else 0)
    shape = (len(y), len(runs), n, 2)
    predicted = np.stack(outputs).reshape(*shape, *outputs[0].shape[1:])
    classes = predicted
    if loss:  # Each distinct output counts as a class.
        each = predicted.reshape(np.prod(shape), -1)
        classes = np.unique(each, axis=0, return_inverse=True)[1].reshape(shape)
    elif predicted.ndim > len(shape):
        raise FcmiError("the learner returns several numbers for an example, so `loss` is needed")
    store = new_store(
        mask=np.broadcast_to([mask for mask, _ in runs], shape[:3]),
        prediction=classes,
        loss=loss(predicted, y[:, None]) if loss else None,
        label=None if loss else y,
        weights=numbered_objects(stored).reshape(shape[:2]) if weights else None,
    )
    return checked(store)


def as_array(values: Any, name: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise FcmiError(f"{name} cannot be read as an array: {error}") from None
    if not (array.ndim and array.size):
        raise FcmiError(f"{name} must hold an entry for each example, not {values!r:.60}")
    return array


def check_size(n: int, choices: int, seeds: int) -> None:
    """Refuse, before any training, to enumerate too many runs."""
    if not 1 <= n <= LARGEST_N:
        raise FcmiError(
            f"exact results enumerate every case, so n is from 1 to {LARGEST_N}, not {n}"
        )
    if not 1 <= choices**n * seeds <= MOST_RUNS:
        raise FcmiError(f"{choices}^{n} cases x {seeds} seeds must be from 1 to {MOST_RUNS:,} runs")


def with_every_mask(dataset: xr.Dataset) -> xr.Dataset:
    """The checked store, provided that each supersample holds all masks equally often."""
    store = checked(dataset)
    n, runs = store.sizes["pair"], store.sizes["run"]
    if "epoch" in store.dims:
        raise FcmiError("choose one epoch of the store first")
    for masks in store["mask"].to_numpy():
        if n > LARGEST_N or not np.array_equal(np.bincount(numbered(masks)), [runs / 2**n] * 2**n):
            raise FcmiError(
                f"this needs all 2^{n} masks equally often (n up to {LARGEST_N}), as from "
                f"enumerate_masks. From {runs} random masks the information about a whole mask "
                f"could never exceed ln {runs}, so a bound built on it could be false"
            )
    return store


def as_function(learner: Any) -> Predictor:
    """A function as it is; a scikit-learn estimator behind the same four arguments."""
    if not hasattr(learner, "fit"):
        if not callable(learner):
            raise FcmiError(f"a learner is an estimator or a function, not {learner!r:.60}")
        return learner

    def predict(x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, seed: int) -> Any:
        model = clone(learner)
        model.set_params(
            **{name: seed for name in model.get_params() if name.endswith("random_state")}
        )
        model.fit(x_train.reshape(len(x_train), -1), y_train)
        return model.predict(x.reshape(len(x), -1))

    return predict


def predictions_of(
    predict: Predictor, x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, seed: int
) -> np.ndarray:
    with named_failures():
        outputs = np.asarray(predict(x_train, y_train, x.copy(), seed))
    if (
        outputs.shape[:1] != (len(x),)
        or outputs.dtype.kind not in "biuf"
        or not np.isfinite(outputs).all()
    ):
        raise FcmiError(f"the learner must return {len(x)} finite predictions, not {outputs!r:.80}")
    return outputs
