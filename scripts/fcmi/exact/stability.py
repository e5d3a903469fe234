"""Section 4.3 of Harutyunyan et al. (2021): functional stability, and theorem 4.2."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.exact.enumeration import LossFunction, as_array, as_function, predictions_of

TEST_POINTS = 100


@dataclass(frozen=True)
class Stability:
    """The constants of definition 4.1.

    The bounds need a loss in [0, 1] that is gamma-Lipschitz in the prediction: not the 0-1 loss.
    """

    self_stability: float
    test_stability: float
    train_stability: float
    n: int
    dimension: int
    """Of one prediction."""
    gap: float
    """As measured on the same fits; NaN if no loss was given."""

    def gap_bound(self, gamma: float) -> float:
        """Theorem 4.2, equation (28)."""
        return 2**1.5 * self.dimension**0.25 * sqrt(gamma * self.self_stability)

    def direct_bound(self, gamma: float) -> float:
        """What replacing one example gives directly. It is never above `gap_bound`."""
        return min(1.0, gamma * self.self_stability)

    def squared_gap_bound(self, gamma: float) -> float:
        """Theorem 4.2, equation (29)."""
        others = self.n * (self.test_stability**2 + self.train_stability**2)
        change = sqrt(2 * self.self_stability**2 + others)
        return 32 / self.n + 12**1.5 * sqrt(self.dimension) * gamma * change


@type_checked
def functional_stability(
    learner: Any,
    x: Any,
    y: Any,
    *,
    n: int,
    trials: int = 200,
    seed: int = 0,
    loss: LossFunction | None = None,
) -> Stability:
    """Estimate the constants by training twice a trial, with one example replaced.

    `learner` is a scikit-learn regressor or a function `(x_train, y_train, x, seed)` with real
    predictions. Its seed never changes, which makes it deterministic. The replaced position is
    random, so a learner that favours some positions gets their mean, not their worst.
    """
    x, y = as_array(x, "x"), as_array(y, "y")
    if len(x) != len(y) or not 2 <= n <= len(y) - 2 or trials < 1 or seed < 0:
        raise FcmiError(
            f"need as many x as y, trials >= 1, seed >= 0, and n from 2 to {len(y) - 2}"
        )
    if isinstance(learner, BaseEstimator) and is_classifier(learner):
        raise FcmiError(
            "stability needs real predictions: pass a function that returns probabilities"
        )
    predict, generator = as_function(learner), np.random.default_rng(seed)
    changes, gaps = [], []
    for _ in range(trials):
        # The training set, then the replacement, then test points.
        rows = generator.choice(len(y), min(len(y), n + 1 + TEST_POINTS), replace=False)
        position = generator.integers(n)
        replaced = np.where(np.arange(n) == position, rows[n], rows[:n])
        before, after = (
            predictions_of(predict, x[r], y[r], x[rows], seed) * 1.0 for r in (rows[:n], replaced)
        )
        moved = np.square(before - after).reshape(len(rows), -1).sum(1)
        changes.append(
            (moved[position], moved[n + 1 :].mean(), np.delete(moved[:n], position).mean())
        )
        losses = loss(before, y[rows]) if loss else np.full(len(rows), np.nan)
        gaps.append(losses[n:].mean() - losses[:n].mean())
    own, test, train = np.sqrt(np.mean(changes, axis=0)).tolist()
    return Stability(own, test, train, n, before[0].size, float(np.mean(gaps)))
