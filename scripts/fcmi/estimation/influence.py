"""The influence value of each pair on an estimate, for any formula: the infinitesimal jackknife.

A bound T is a function of means over pairs. The influence value of pair i is the derivative of T
with respect to that pair's weight in those means, and is found by a finite difference:

    (T(means + h / n x (pair i's values - means)) - T(means)) / h.

One call of the formula gives all n differences, with each pair as an estimate of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fcmi.estimation.formulas import Formula
from fcmi.estimation.statistics import Statistics, symmetrised

STEP = 1e-4
"""The finite difference h, as a share of one pair's weight."""
Perturbation = Callable[[np.ndarray], np.ndarray]


class Influence:
    """The influence values of a store's pairs in the conditional or the pooled scope."""

    def __init__(self, conditional: Statistics, scope: str) -> None:
        self.conditional, self.shape = conditional, conditional.counts.shape[:2]
        self.scope = scope
        self.weight = STEP / self.shape[1]
        self.perturbed = self._pooled() if scope == "pooled" else self._by_pair()

    def values(self, formula: Formula) -> np.ndarray:
        """The influence values (supersample, pair) on the mean over supersamples. They sum to 0.

        Each pair also carries its share of how far its supersample lies from that mean.
        """
        values, in_subgroup = self._evaluate(formula), self.conditional.in_subgroup
        centre = values.mean(1 if self.scope == "conditional" else None, keepdims=True)
        pairs = np.ones(self.shape) if in_subgroup is None else in_subgroup.sum(2)
        between = (centre - centre.mean()) * pairs / pairs.sum(1, keepdims=True)
        return ((values - centre) / STEP + between) / self.shape[0]

    def is_function_of_means(self, formula: Formula) -> bool:
        """Whether each perturbation leaves the formula near its value. A median's would not."""
        values, whole = self._evaluate(formula), formula(self.conditional)[:, None]
        return bool((abs(values - whole) <= 100 * STEP * abs(whole) + 10 * self.weight).all())

    def _evaluate(self, formula: Formula) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(formula(self.perturbed)).reshape(self.shape)

    def _by_pair(self) -> Statistics:
        """One estimate for each pair, whose means over pairs are perturbed towards that pair."""
        tables = self.conditional
        arrays = {name: getattr(tables, name) for name in tables.BY_PAIR}
        perturb = partial(_perturbed_means, shape=self.shape)
        changes: dict[str, Any] = {
            name: None if a is None else PairValues.of(a.reshape(-1, 1, *a.shape[2:]), perturb)
            for name, a in arrays.items()
        }
        return replace(tables, **changes, **self._moments())

    def _pooled(self) -> Statistics:
        """One estimate for each pair: the pooled table, perturbed towards that pair's."""
        tables = symmetrised(self.conditional.counts).reshape(-1, 1, 2, 4)
        centre = tables.mean(0)
        counts = centre + self.weight * (tables - centre)
        gamma, n = self.conditional.gamma, self.conditional.n
        return Statistics(counts, gamma=gamma, n=n, **self._moments())

    def _moments(self) -> dict[str, Any]:
        """The second moments, repeated for each pair. They are not perturbed."""
        found = {key: getattr(self.conditional, key) for key in ("run_moments", "example_moment")}
        return {
            key: np.repeat(
                own if self.scope == "conditional" else np.full_like(own, own.mean()), self.shape[1]
            )
            for key, own in found.items()
            if own is not None
        }


class PairValues(np.ndarray):
    """An array (pair, 1, ...) whose mean over axis 1 is that of all pairs, perturbed towards each.

    What NumPy computes from it is such an array too, so a formula needs no change to take it.
    """

    perturb: Perturbation

    @classmethod
    def of(cls, values: np.ndarray, perturb: Perturbation) -> "PairValues":
        array = values.view(cls)
        array.perturb = perturb
        return array

    def __array_finalize__(self, source: Any) -> None:
        self.perturb = getattr(source, "perturb", np.asarray)

    def __array_function__(self, *call: Any) -> Any:
        result = super().__array_function__(*call)
        is_by_pair = type(result) is np.ndarray and result.shape[:2] == self.shape[:2]
        return self.of(result, self.perturb) if is_by_pair else result

    def mean(self, axis: Any = None, *arguments: Any, **options: Any) -> Any:
        mean = np.asarray(self).mean(axis, *arguments, **options)
        if axis is None or self.ndim < 2:
            return mean
        is_over_pairs = 1 in np.ravel(axis) % self.ndim
        return self.perturb(mean) if is_over_pairs else self.of(mean, self.perturb)


def _perturbed_means(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    own = values.reshape(*shape, *values.shape[1:])
    centre = own.mean(1, keepdims=True)
    return (centre + STEP / shape[1] * (own - centre)).reshape(values.shape)
