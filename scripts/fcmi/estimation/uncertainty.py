"""How far to trust an estimate: its spread, its interval and its shuffled-mask floor."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np
from scipy.special import stdtrit

from fcmi.estimation.scopes import Runs

FLOOR_MARGIN = 0.05
FLOOR_DEVIATIONS = 4


@dataclass(frozen=True)
class Estimate:
    value: float
    scatter: np.ndarray
    """A value or a jackknife's pseudo-value, up to a constant, for each supersample or fold."""
    supersamples: int
    below: float = 0.0
    """How much lower the fitted prior leaves open. With `above`, it widens the interval."""
    above: float = 0.0
    least: float = -np.inf
    """Where the interval is cut off."""

    @classmethod
    def of_mean(cls, values: np.ndarray) -> "Estimate":
        """Of one value for each supersample."""
        return cls(float(values.mean()), values, len(values))

    @classmethod
    def by_jackknife(cls, value: float, left_out: np.ndarray, supersamples: int) -> "Estimate":
        return cls(value, -(len(left_out) - 1) * left_out, supersamples)

    @property
    def _spread(self) -> float:
        return float(self.scatter.std(ddof=1)) if len(self.scatter) > 1 else np.nan

    @property
    def standard_error(self) -> float:
        return self._spread / sqrt(len(self.scatter))

    @property
    def std(self) -> float:
        """Over supersamples."""
        return self._spread * sqrt(self.supersamples / len(self.scatter))

    @property
    def margin(self) -> float:
        """Of the 95% t interval."""
        count = len(self.scatter)
        return float(stdtrit(max(count - 1, 1), 0.975)) * self._spread / sqrt(count)

    @property
    def interval(self) -> tuple[float, float]:
        if len(self.scatter) < 2:
            return np.nan, np.nan
        down, up = np.hypot(self.margin, [self.below, self.above]).tolist()
        return max(self.value - down, min(self.least, self.value)), self.value + up


def shuffled_masks(runs: Runs, shuffles: int, seed: int) -> Iterator[np.ndarray]:
    """The masks, dealt out anew among the runs of each supersample.

    Runs are first ranked by what they hold, so that floors do not depend on the stored order.
    """
    by_pair = [runs.mask.astype(float), runs.loss[..., 0] * 1.0, runs.loss[..., 1] * 1.0]
    weight = np.sqrt(2 + sum(a.sum(1) * (k + 1) for k, a in enumerate(by_pair)))
    order = np.lexsort([np.einsum("srp,sp->sr", a, weight).round(6) for a in by_pair])
    rank, supersample = order.argsort(axis=1), np.arange(len(order))[:, None]
    generator = np.random.default_rng(seed)
    for _ in range(shuffles):
        donors = np.take_along_axis(order, generator.permutation(order.shape[1])[rank], axis=1)
        yield runs.mask[supersample, donors]


def at_floor(value: float, shuffled: np.ndarray) -> bool:
    """Whether `value` is within 5% of the floor, or within the scatter of the shuffles."""
    floor = shuffled.mean()
    reach = max(FLOOR_MARGIN * floor, FLOOR_DEVIATIONS * shuffled.std())
    return bool(value <= max(floor + reach, shuffled.max()) + 1e-12)
