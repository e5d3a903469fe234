"""Train a learner on every mask or on every data set, and take exact information from the result.

An enumeration lists all the outcomes of an experiment, so a random variable is an array of its
value in each outcome.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import entr
from sklearn.base import clone

from fcmi.base.errors import FcmiError, named_failures
from fcmi.base.validation import type_checked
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
        weights=object_codes(stored).reshape(shape[:2]) if weights else None,
    )
    return checked(store)


@dataclass(frozen=True)
class Datasets:
    """What `enumerate_datasets` returns: arrays with a row for each data set and seed."""

    examples: np.ndarray
    """(row, n): the domain's examples that the data set holds."""
    probability: np.ndarray
    weights: np.ndarray
    """A number that stands for the learner's output."""
    gaps: np.ndarray
    """The population risk less the empirical risk."""

    @property
    def n(self) -> int:
        return self.examples.shape[1]

    @property
    def gap(self) -> float:
        return float(self.probability @ self.gaps)

    @property
    def squared_gap(self) -> float:
        return float(self.probability @ self.gaps**2)

    def information(self, m: int | None = None) -> np.ndarray:
        """I(W; S_u) for each subset u of m examples; by default I(W; S)."""
        parts = (self.examples[:, u] for u in subsets(self.n, m))
        return np.array([mutual_information(self.weights, s, self.probability) for s in parts])

    def erasure_information(self) -> np.ndarray:
        """I(W; Z_i | the other examples) for each i."""
        given = self.weights, self.examples
        return np.array([erasure_information(*given, i, self.probability) for i in range(self.n)])


@type_checked
def enumerate_datasets(
    learner: Any,
    x: Any,
    y: Any,
    *,
    n: int,
    probabilities: Any = None,
    seeds: int = 1,
    weights: Weights | None = None,
    loss: LossFunction = np.not_equal,
) -> Datasets:
    """Train on every sequence of n examples from the domain `x`, `y`.

    `probabilities` are the examples', by default equal. Without `weights`, the learner's output
    is its predictions on the whole domain. The rest is as for `enumerate_masks`.
    """
    x, y = as_array(x, "x"), as_array(y, "y")
    check_size(n, len(y), seeds)
    uniform = np.full(len(y), 1 / len(y))
    mass = uniform if probabilities is None else as_array(probabilities, "probabilities")
    if (
        mass.dtype.kind not in "iuf"
        or mass.shape != (len(x),)
        or len(x) != len(y)
        or mass.min() < 0
        or not np.isclose(mass.sum(), 1)
    ):
        raise FcmiError(
            "x, y and probabilities need one entry an example, and probabilities sum to 1"
        )
    predict = as_function(learner)
    runs = [
        (list(rows), seed) for rows in product(range(len(y)), repeat=n) for seed in range(seeds)
    ]
    outputs = np.stack([predictions_of(predict, x[rows], y[rows], x, seed) for rows, seed in runs])
    stored = (weights(x[rows], y[rows], seed) for rows, seed in runs) if weights else outputs
    examples, losses = np.array([rows for rows, _ in runs]), np.asarray(loss(outputs, y), float)
    if not ((losses >= 0) & (losses <= 1)).all():
        raise FcmiError("the loss must lie in [0, 1]")
    gaps = losses @ mass - np.take_along_axis(losses, examples, axis=1).mean(1)
    return Datasets(examples, mass[examples].prod(1) / seeds, object_codes(stored), gaps)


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
        if n > LARGEST_N or not np.array_equal(np.bincount(row_codes(masks)), [runs / 2**n] * 2**n):
            raise FcmiError(
                f"this needs all 2^{n} masks equally often (n up to {LARGEST_N}), as from "
                f"enumerate_masks. From {runs} random masks the information about a whole mask "
                f"could never exceed ln {runs}, so a bound built on it could be false"
            )
    return store


def as_function(learner: Any) -> Predictor:
    """The learner as a function `(x_train, y_train, x, seed)`, also if it is an estimator."""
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
    """Train once, and check that the learner returned finite numbers for each row of `x`."""
    with named_failures():
        outputs = np.asarray(predict(x_train, y_train, x.copy(), seed))
    if (
        outputs.shape[:1] != (len(x),)
        or outputs.dtype.kind not in "biuf"
        or not np.isfinite(outputs).all()
    ):
        raise FcmiError(f"the learner must return {len(x)} finite predictions, not {outputs!r:.80}")
    return outputs


def row_codes(rows: np.ndarray) -> np.ndarray:
    """A number from 0 for each row of whole numbers: the same for equal rows, and only for them."""
    code = np.zeros(len(rows), np.int64)
    for column in rows.reshape(len(rows), -1).T:
        size = int(column.max()) + 1
        if int(code.max()) * size >= 2**62:
            code = np.unique(code, return_inverse=True)[1]
        code = code * size + column
    return np.unique(code, return_inverse=True)[1]


def object_codes(objects: Iterable[Any]) -> np.ndarray:
    """A number from 0 for each distinct number, text, or nested sequence or array of them."""
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(_hashable(thing), len(seen)) for thing in objects])


def _hashable(thing: Any) -> Any:
    thing = thing.tolist() if hasattr(thing, "tolist") else thing
    return tuple(map(_hashable, thing)) if isinstance(thing, list | tuple) else thing


def mutual_information(
    a: np.ndarray, b: np.ndarray, probability: np.ndarray | None = None
) -> float:
    """I(a; b) = H(a) + H(b) - H(a, b), in nats. By default all outcomes are equally likely."""
    a, b = row_codes(a), row_codes(b)
    both = row_codes(np.column_stack([a, b]))
    masses = (np.bincount(code, probability) for code in (a, b, both))
    first, second, joint = (entr(mass / mass.sum()).sum() for mass in masses)
    information = float(first + second - joint)
    return information if information > 1e-13 else 0.0


def erasure_information(
    a: np.ndarray, parts: np.ndarray, i: int, probability: np.ndarray | None = None
) -> float:
    """I(a; part i | the other parts) = I(a; all the parts) - I(a; the other parts)."""
    whole, rest = (mutual_information(a, b, probability) for b in (parts, np.delete(parts, i, 1)))
    return whole - rest if whole - rest > 1e-13 else 0.0


def subsets(n: int, m: int | None) -> list[list[int]]:
    """All the subsets of m of n positions. None stands for m = n."""
    if m is not None and not 1 <= m <= n:
        raise FcmiError(f"the subset size m must be from 1 to n = {n}, not {m}")
    return [list(subset) for subset in combinations(range(n), m or n)]
