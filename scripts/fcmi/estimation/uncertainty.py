"""How far to trust an estimate: its spread, its interval and its shuffled-mask floor."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from fcmi.estimation.scopes import Runs

FLOOR_MARGIN = 0.05
FLOOR_DEVIATIONS = 4


def mean_summary(values: np.ndarray) -> dict[str, float]:
    """Of one value for each supersample."""
    return _summary(values.mean(), values)


def jackknife_summary(value: float, left_out: np.ndarray) -> dict[str, float]:
    """Of an estimate from all supersamples. `std` is that of the jackknife's pseudo-values."""
    return _summary(value, (len(left_out) - 1) * left_out)


def _summary(value: float, scatter: np.ndarray) -> dict[str, float]:
    count = len(scatter)
    if count < 2:
        return {"value": value}
    std = scatter.std(ddof=1)
    margin = stdtrit(count - 1, 0.975) * std / np.sqrt(count)
    return {"value": value, "std": std, "low": value - margin, "high": value + margin}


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
