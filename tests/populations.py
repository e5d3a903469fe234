"""Simulated learners whose true information is known. The benchmarks use them too.

Each gives every example's error rate when it is trained on, and when it is held out.
"""

import numpy as np

from fcmi.estimation.formulas import BOUNDS
from fcmi.estimation.statistics import Statistics
from fcmi.store import new_store


def scaled(a, b, share):
    def rates(rng, shape):
        held_out = rng.beta(a, b, shape)
        return share * held_out, held_out

    return rates


def few_leak(rng, shape):
    held_out = rng.beta(1, 3, shape)
    return np.where(rng.random(shape) < 0.15, 0.1, 1) * held_out, held_out


POPULATIONS = {
    "fits well": scaled(0.5, 3, 0.2),
    "interpolates, with rare errors": scaled(0.1, 2, 0),
    "noisy": scaled(4, 6, 0.8),
    "few examples leak": few_leak,
    "guesses": lambda rng, shape: (np.full(shape, 0.5), np.full(shape, 0.5)),
    "errs more in training": lambda rng, shape: scaled(1, 3, 0.3)(rng, shape)[::-1],
}


def simulated(rates, rng, masks=30, soft=False):
    """A store for rates (supersample, pair, side). A soft loss has the rate for its mean."""
    supersamples, n, _ = rates[0].shape
    mask = rng.integers(2, size=(supersamples, masks, n))
    rate = np.where(mask[..., None] == [0, 1], rates[0][:, None], rates[1][:, None])
    return new_store(
        mask=mask, loss=rng.binomial(4, rate) / 4 if soft else rng.random(rate.shape) < rate
    )


def true_value(bound, rates, scope="conditional"):
    """The formula on the exact table of every pair."""
    by_bit = np.where(np.eye(2, dtype=bool), rates[0][..., None, :], rates[1][..., None, :])
    first, second = (np.stack([1 - by_bit[..., side], by_bit[..., side]], -1) for side in (0, 1))
    tables = (first[..., :, None] * second[..., None, :]).reshape(*by_bit.shape[:3], 4)
    tables = tables if scope == "conditional" else tables.mean((0, 1), keepdims=True)
    return BOUNDS[bound].formula(Statistics(tables)).mean()
