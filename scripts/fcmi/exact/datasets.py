"""The bounds of section 2.1 of Harutyunyan et al. (2021), over all data sets of a finite domain.

A loss in [0, 1] is subgaussian with sigma = 1/2.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.exact.discrete import erasure_information, mutual_information, numbered_objects, subsets
from fcmi.exact.enumeration import (
    LossFunction,
    Weights,
    as_array,
    as_function,
    check_size,
    predictions_of,
)

SIGMA = 0.5


@dataclass(frozen=True)
class Datasets:
    """One row for each data set and seed."""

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
    mass = (
        np.full(len(y), 1 / len(y))
        if probabilities is None
        else as_array(probabilities, "probabilities")
    )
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
    return Datasets(examples, mass[examples].prod(1) / seeds, numbered_objects(stored), gaps)


@type_checked
def input_output_bound(datasets: Datasets, m: int | None = None) -> float:
    """Theorem 2.2, equation (5); by default m = n, which is theorem 2.1 (Xu and Raginsky)."""
    return float(np.sqrt(2 * SIGMA**2 * datasets.information(m) / (m or datasets.n)).mean())


@type_checked
def input_output_squared_bound(datasets: Datasets) -> float:
    """Theorem 2.2, equation (6), on the expected squared gap."""
    return float(4 * SIGMA**2 / datasets.n * (datasets.information().item() + np.log(3)))


@type_checked
def erasure_bound(datasets: Datasets) -> float:
    """Theorem 2.3, equation (8)."""
    return float(np.sqrt(2 * SIGMA**2 * datasets.erasure_information()).mean())


@type_checked
def erasure_squared_bound(datasets: Datasets) -> float:
    """Theorem 2.3, equation (9), on the expected squared gap."""
    return float(4 * SIGMA**2 / datasets.n * (datasets.erasure_information().sum() + np.log(3)))
