"""Section 4 of Harutyunyan et al. (2021): ensembles, finite VC dimension, and stable learners."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import comb, e, log, prod, sqrt
from typing import Any

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, is_classifier

from fcmi.base.errors import FcmiError
from fcmi.base.validation import type_checked
from fcmi.exact.enumeration import (
    LossFunction,
    as_array,
    as_function,
    check_size,
    predictions_of,
    row_codes,
    with_every_mask,
)
from fcmi.exact.theorems import mask_information
from fcmi.store import checked

TEST_POINTS = 100


@type_checked
def ensemble_information(members: Sequence[xr.Dataset]) -> np.ndarray:
    """Section 4.1: for each supersample, the sum of the members' f-CMI, which limits an ensemble's.

    That holds for the whole mask, for members with independent seeds, and for a combiner that is
    not fitted to the data. It is false for a single pair, and false if members share a seed.
    """
    return np.sum([mask_information(member)[:, 0] for member in _aligned(members)], axis=0)


@type_checked
def ensemble_bound(members: Sequence[xr.Dataset]) -> float:
    """Corollary 1 with `ensemble_information`: a bound on the gap of any such ensemble."""
    return float(np.sqrt(2 * ensemble_information(members) / members[0].sizes["pair"]).mean())


@type_checked
def combine(
    members: Sequence[xr.Dataset], combiner: Callable[[np.ndarray], np.ndarray]
) -> xr.Dataset:
    """The store of an ensemble, over every combination of its members' seeds.

    `combiner` maps predicted classes (member, ...) to (...).
    """
    stores = _aligned(members)
    if any("loss" in store for store in stores):
        raise FcmiError("only members that predict classes, with the 0-1 loss, can be combined")
    n = stores[0].sizes["pair"]
    seeds = [store.sizes["run"] // 2**n for store in stores]
    check_size(n, 2, prod(seeds))
    mask, *chosen = np.indices((2**n, *seeds)).reshape(len(seeds) + 1, -1)
    picked = [
        s.isel(run=mask * count + seed)
        for s, count, seed in zip(stores, seeds, chosen, strict=True)
    ]
    votes = combiner(np.stack([store["prediction"].to_numpy() for store in picked]))
    if np.shape(votes) != picked[0]["prediction"].shape:
        raise FcmiError("the combiner must map predicted classes (member, ...) to (...)")
    return checked(
        picked[0][["mask", "label"]].assign(prediction=(picked[0]["prediction"].dims, votes))
    )


def _aligned(members: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """The members' stores, with the runs of each in the order of their masks."""
    stores = [with_every_mask(member) for member in members]
    if len({(s.sizes["supersample"], s.sizes["pair"]) for s in stores}) != 1 or not all(
        s["label"].equals(stores[0]["label"])
        for s in stores
        if "label" in s and "label" in stores[0]
    ):
        raise FcmiError("an ensemble needs one or more members, all on the same supersamples")
    aligned = []
    for store in stores:
        order = [row_codes(masks).argsort(kind="stable") for masks in store["mask"].to_numpy()]
        per_run = [name for name in store.data_vars if "run" in store[name].dims]
        runs = store[per_run].isel(run=xr.DataArray(order, dims=("supersample", "run")))
        aligned.append(store.assign(runs.drop_vars("run", errors="ignore")))
    return aligned


@type_checked
def vc_information(d: int, n: int) -> float:
    """Theorem 4.1: a limit in nats on the f-CMI of any learner whose class has VC dimension d.

    It is for binary predictions from one fixed class.
    """
    _check_vc(d, n)
    return max((d + 1) * log(2), d * log(2 * e * n / d))


@type_checked
def sauer_information(d: int, n: int) -> float:
    """min(n ln 2, ln of Sauer's sum): a limit that is never looser than `vc_information`."""
    _check_vc(d, n)
    return n * log(2) if d >= n else min(n * log(2), log(sum(comb(2 * n, i) for i in range(d + 1))))


@type_checked
def vc_bound(d: int, n: int, sauer: bool = False) -> float:
    """Corollary 1 with `vc_information` or `sauer_information`: a bound on the expected gap."""
    return sqrt(2 * (sauer_information if sauer else vc_information)(d, n) / n)


def _check_vc(d: int, n: int) -> None:
    if d < 1 or n < 1:
        raise FcmiError(f"the VC dimension and n must be 1 or more, not {d} and {n}")


@dataclass(frozen=True)
class Stability:
    """The constants of functional stability, from definition 4.1.

    The bounds need a loss in [0, 1] that is gamma-Lipschitz in the prediction: not the 0-1 loss.
    """

    self_stability: float
    test_stability: float
    train_stability: float
    n: int
    dimension: int
    """The number of values in one prediction."""
    gap: float
    """The gap, as measured on the same fits. It is NaN if no loss was given."""

    def gap_bound(self, gamma: float) -> float:
        """Theorem 4.2, equation (28)."""
        return 2**1.5 * self.dimension**0.25 * sqrt(gamma * self.self_stability)

    def direct_bound(self, gamma: float) -> float:
        """min(1, gamma x beta), from replacing one example. It is never above `gap_bound`."""
        return min(1.0, gamma * self.self_stability)

    def squared_gap_bound(self, gamma: float) -> float:
        """Theorem 4.2, equation (29), on the expected squared gap."""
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
    """Estimate a learner's stability by training twice a trial, with one example replaced.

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
