"""Test a store for two conditions of every bound and of the guarantee. It costs no training.

The masks must be fair coins, and no run may know an earlier run's mask. docs/bounds.md has the
method. Together the tests refuse an honest store less than once in 10,000 times.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.special import bdtrc

from fcmi.base.errors import FcmiError
from fcmi.estimation.stores import Runs, has_losses, last_epoch
from fcmi.store import checked

COINS_LEVEL = 1e-6
"""Each of the two tests of the coins refuses fair ones at most so often."""
CARRIED_Z = 4.6
"""A sum of fair coins is so many deviations high at most once in 39,000. Three are tested."""
ORDERED_Z = 4
RUNS_COMPARED = 100
"""So many runs are compared with all the others, which keeps the time linear in the masks."""
FAIR_COINS = (
    "Each run needs a new, fair coin for each pair, or the bounds can be far too low. Train on the "
    "masks of fcmi.draw, or keep one run of each mask"
)


def checked_for_bounds(dataset: xr.Dataset) -> xr.Dataset:
    """The checked store, unless it clearly breaks a condition. Its last epoch stands for all."""
    if not has_losses(store := checked(dataset)):
        return store
    last = last_epoch(store)
    runs = Runs.of(last.drop_vars("prediction", errors="ignore") if "loss" in last else last)
    _check_coins(runs.mask)
    if (z := max(carried_scores(runs), default=0)) > CARRIED_Z:
        raise FcmiError(
            "runs do better on rows that earlier runs were trained on, though those rows are held "
            f"out (z = {z:.1f}). The learner carries state from run to run, as a warm-started or "
            "global model does, so no bound or guarantee holds. Build a new model inside each run"
        )
    return store


def _coins(mask: np.ndarray) -> np.ndarray:
    return 2 * mask.astype(np.float32) - 1


def _check_coins(mask: np.ndarray) -> None:
    """Both tests are one-sided, so complementary twins and balanced designs pass."""
    supersamples, runs, pairs = mask.shape
    spread = float(np.mean((2.0 * mask.sum(1) - runs) ** 2)) / runs
    # A Chernoff bound: squared sums of fair coins have no heavier a tail than chi-squared has.
    if spread > 1 and supersamples * pairs * (spread - 1 - np.log(spread)) > -2 * np.log(
        COINS_LEVEL
    ):
        raise FcmiError(
            "the masks are no fair coins: the runs keep choosing the same side of a pair. The "
            f"counts have {spread:.1f} times the variance that fair coins give. {FAIR_COINS}"
        )
    for number, coins in enumerate(map(_coins, mask)):
        products = np.triu(coins[:RUNS_COMPARED] @ coins.T + pairs, 1)
        most = int(products.max()) // 2
        if most and supersamples * products.size * bdtrc(most - 1, pairs, 0.5) < COINS_LEVEL:
            first, second = np.unravel_index(products.argmax(), products.shape)
            raise FcmiError(
                f"the masks are no independent coins: runs {first} and {second} of supersample "
                f"{number} chose the same side of {most} of the {pairs} pairs. {FAIR_COINS}"
            )


def carried_scores(runs: Runs) -> Iterator[float]:
    """How far a pair's difference of losses follows earlier coins, in standard deviations.

    There is a score for the coins of the run before, of all earlier runs, and of the first run.
    """
    sums, squares, agreement = np.zeros(3), np.zeros(3), 0.0
    for coins, loss in zip(map(_coins, runs.mask), runs.loss, strict=True):
        difference = loss[..., 0].astype(np.float32) - loss[..., 1]
        # What follows a run's own coins is its gap. That is noise here, and twins share it.
        rest = (difference - coins * (difference * coins).mean(1, keepdims=True))[1:]
        later = np.cumsum((rest / np.arange(1, len(coins))[:, None])[::-1], axis=0)[::-1]
        for index, weights in enumerate((rest, later, rest.sum(0, keepdims=True))):
            sums[index] += (weights * coins[: len(weights)]).sum(dtype=float)
            squares[index] += np.square(weights).sum(dtype=float)
        agreement += (coins[1:] * coins[:-1]).sum(dtype=float)
    # Masks in a set order, as in an enumeration, tell of their neighbours by themselves.
    if agreement <= ORDERED_Z * np.sqrt(runs.mask[:, 1:].size):
        yield from sums[squares > 1e-6] / np.sqrt(squares[squares > 1e-6])
