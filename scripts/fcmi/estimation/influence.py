"""Each pair's term in the error of an estimate, for any formula.

A bound is a function of means over pairs. So give one pair a little more weight in those means, and
see how far the bound moves: the infinitesimal jackknife. That is done for all pairs in one call of
the formula, with each pair as an estimate of its own.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fcmi.estimation.formulas import Formula
from fcmi.estimation.scopes import symmetrised
from fcmi.estimation.statistics import Statistics

NUDGE = 1e-4
"""Of one pair's weight."""
Values = Callable[[np.ndarray], np.ndarray]


class OnePair(np.ndarray):
    """Values (pair, 1, ...). Their mean over axis 1 is that of all pairs, nudged towards each."""

    nudged: Values

    @classmethod
    def of(cls, values: np.ndarray, nudged: Values) -> "OnePair":
        array = values.view(cls)
        array.nudged = nudged
        return array

    def __array_finalize__(self, source: Any) -> None:
        self.nudged = getattr(source, "nudged", np.asarray)

    def __array_function__(self, *call: Any) -> Any:
        result = super().__array_function__(*call)
        is_by_pair = type(result) is np.ndarray and result.shape[:2] == self.shape[:2]
        return self.of(result, self.nudged) if is_by_pair else result

    def mean(self, axis: Any = None, *arguments: Any, **options: Any) -> Any:
        mean = np.asarray(self).mean(axis, *arguments, **options)
        if axis is None or self.ndim < 2:
            return mean
        return self.nudged(mean) if 1 in np.ravel(axis) % self.ndim else self.of(mean, self.nudged)


class Influence:
    """Of the pairs of `each`, which has one estimate for each supersample, in one scope."""

    def __init__(self, each: Statistics, scope: str) -> None:
        self.each, self.shape = each, each.counts.shape[:2]
        self.scope = "conditional" if (scope, self.shape[0]) == ("unconditional", 1) else scope
        self.step = NUDGE / self.shape[1]
        self.statistics = self._pooled() if scope == "pooled" else self._by_pair()

    def follows(self, formula: Formula) -> bool:
        """Whether it is a function of means over pairs, which a nudge leaves near its value."""
        values, whole = self._values(formula), formula(self.each)[:, None]
        return bool((abs(values - whole) <= 100 * NUDGE * abs(whole) + 10 * self.step).all())

    def _values(self, formula: Formula) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(formula(self.statistics)).reshape(self.shape)

    def terms(self, formula: Formula) -> np.ndarray:
        """(supersample, pair), which sum to 0."""
        values = self._values(formula)
        centre = values.mean(1 if self.scope == "conditional" else None, keepdims=True)
        pairs = np.ones(self.shape) if self.each.chosen is None else self.each.chosen.sum(2)
        between = (centre - centre.mean()) * pairs / pairs.sum(1, keepdims=True)
        return ((values - centre) / NUDGE + between) / self.shape[0]

    def _by_pair(self) -> Statistics:
        each = self.each
        arrays = {name: getattr(each, name) for name in each.BY_PAIR}
        if self.scope == "unconditional":
            arrays |= {"counts": each.counts.sum(0) - each.counts, "prediction_counts": None}
        nudged = partial(_nudged, shape=self.shape, scope=self.scope)
        changes: dict[str, Any] = {
            name: None if a is None else OnePair.of(a.reshape(-1, 1, *a.shape[2:]), nudged)
            for name, a in arrays.items()
        }
        return replace(each, **changes, **self._moments())

    def _pooled(self) -> Statistics:
        tables = symmetrised(self.each.counts).reshape(-1, 1, 2, 4)
        centre = tables.mean(0)
        counts = centre + self.step * (tables - centre)
        return Statistics(counts, gamma=self.each.gamma, n=self.each.n, **self._moments())

    def _moments(self) -> dict[str, Any]:
        """These are held as they are."""
        found = {name: getattr(self.each, name) for name in ("run_moments", "example_moment")}
        return {
            name: np.repeat(
                own if self.scope == "conditional" else np.full_like(own, own.mean()), self.shape[1]
            )
            for name, own in found.items()
            if own is not None
        }


def _nudged(values: np.ndarray, shape: tuple[int, ...], scope: str) -> np.ndarray:
    own = values.reshape(*shape, *values.shape[1:])
    if scope == "conditional":
        centre = own.mean(1, keepdims=True)
        towards = own - centre
    else:  # Each value is that of a pair's table without one supersample.
        centre = own.mean((0, 1), keepdims=True)
        towards = (own.mean(0) - own) * np.sqrt(len(own) * (len(own) - 1))
    return (centre + NUDGE / shape[1] * towards).reshape(values.shape)
