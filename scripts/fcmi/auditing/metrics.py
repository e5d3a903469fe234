"""How well an attack did: its ROC curve, the information that it found, and a bound on epsilon."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import isqrt

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, log_expit
from scipy.stats import binom

from fcmi.auditing.attacks import Attack
from fcmi.auditing.references import DEVIATIONS, Design, are_pairs, coins_of, dispersion
from fcmi.auditing.scores import ScoredRuns
from fcmi.estimation.intervals import rate_interval

FEWEST_FALSE_POSITIVES = 3
"""A true-positive rate is given only if so many held-out scores lie beyond its threshold."""
MOST_POINTS = 2000
SIGNIFICANCE = 0.05
FEWEST_RUNS = 4
GUESS_FACTORS = (1 / 4, 1, 4)
"""The numbers of guesses that are tried for epsilon, over that which the fitting runs suggest."""
LARGEST_EPSILON = 50
TAIL_WIDTH = 20
"""A binomial has no mass to speak of beyond this many square roots of its number of trials."""

Rate = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""


@dataclass(frozen=True)
class Roc:
    """The ROC curve of some evidence of membership, over all entries (run, example)."""

    evidence: np.ndarray
    members: np.ndarray
    example: np.ndarray
    """(example,): the row in the pool. Columns of the same row are one cluster."""
    supersample: np.ndarray
    """(example,): the supersample of each column."""
    weights: np.ndarray
    """What each entry counts for."""

    @cached_property
    def _rank(self) -> np.ndarray:
        """The dense rank of the evidence, from 0 for the strongest. So no curve splits a tie."""
        return np.unique(-self.evidence, return_inverse=True)[1].reshape(self.members.shape)

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """The false- and true-positive rates: (0, 0), and then with each further rank."""
        ranks = self._rank.max() + 1
        fpr, tpr = (
            np.r_[0, np.bincount(self._rank[role], self.weights[role], ranks).cumsum()]
            for role in (~self.members, self.members)
        )
        return fpr / fpr[-1], tpr / tpr[-1]

    @property
    def points(self) -> pd.DataFrame:
        """Points of the curve: all, or those around an even and a logarithmic grid."""
        fpr, tpr = self._curve
        kept = np.arange(len(fpr))
        if len(kept) > MOST_POINTS:
            ends = 1 / self.members.size, 1, MOST_POINTS // 4
            grid = np.r_[0, 0.001, 0.01, np.geomspace(*ends), np.linspace(*ends)]
            after = fpr.searchsorted(grid, "right").clip(1, len(fpr) - 1)
            kept = np.unique(np.r_[0, after - 1, after])
        return pd.DataFrame({"fpr": fpr[kept], "tpr": tpr[kept]})

    @property
    def auc(self) -> Rate:
        """The area under the curve, with the placement values of DeLong et al. (1988)."""
        fpr, tpr = ((rate[1:] + rate[:-1])[self._rank] / 2 for rate in self._curve)
        return self._rate(1 - fpr, tpr)

    def true_positive_rate(self, at: float) -> Rate:
        """The rate `at` a false-positive rate, or NaN if there are too few scores.

        Within a tie, the attacker tosses a coin. The non-members move the threshold, and so enter
        the interval through the curve's slope, by the delta method.
        """
        if at * (~self.members).sum() < FEWEST_FALSE_POSITIVES:
            return np.nan, np.nan, np.nan
        fpr, tpr = self._curve
        called = np.where(fpr[1:] <= at, 1, ((at - fpr[:-1]) / (np.diff(fpr) + 1e-300)).clip(0))
        slope = np.diff(np.interp([at / 2, 2 * at], fpr, tpr)).item() / (1.5 * at)
        return self._rate(called[self._rank], -slope * called[self._rank])

    def _rate(self, of_members: np.ndarray, of_others: np.ndarray) -> Rate:
        """The members' mean of `of_members`. Its error includes the others' mean of `of_others`."""
        members, influence = self.members, np.empty(self.members.shape)
        for role, values in ((~members, of_others[~members]), (members, of_members[members])):
            weights = self.weights[role] / self.weights[role].sum(dtype=float)
            value = float(np.average(values, weights=weights.astype(float)))
            influence[role] = (values - value) * weights
        return value, *rate_interval(value, influence, self.example, self.supersample)


def revealed_information(odds: np.ndarray, members: np.ndarray, weights: np.ndarray) -> float:
    """A lower bound in nats on I(scores; membership) for a fair coin (Barber and Agakov 2003).

    It is ln 2 less the cross-entropy of the attack's log-odds.
    """
    sides = (odds, members), (-odds, ~members)
    fit = np.mean([np.average(log_expit(own[role]), weights=weights[role]) for own, role in sides])
    return max(float(np.log(2) + fit), 0.0)


def _p_value(epsilon: float, coins: int, guesses: int, right: int, delta: float) -> float:
    """An upper bound on the probability of so many right guesses under (epsilon, delta)-privacy.

    With W binomial(guesses, e^epsilon / (1 + e^epsilon)), it is
    P[W >= right] + 2 x coins x delta x the largest P[right - i <= W < right] / i.
    """
    counts = right - np.arange(min(right, TAIL_WIDTH * isqrt(guesses)) + 1 if delta else 1)
    at_least = binom.sf(counts - 1, guesses, expit(epsilon))
    slope = ((at_least[1:] - at_least[0]) / np.arange(1, len(at_least))).max(initial=0)
    return float(at_least[0] + 2 * coins * delta * slope)


def epsilon_lower_bound(
    coins: int, guesses: int, right: int, delta: float = 0.0, alpha: float = SIGNIFICANCE
) -> float:
    """The largest epsilon rejected at the level `alpha` (Steinke, Nasr and Jagielski 2023).

    >>> round(epsilon_lower_bound(100, 100, 75), 6)
    0.702214
    """

    def excess(epsilon: float) -> float:
        return _p_value(epsilon, coins, guesses, right, delta) - alpha

    return 0.0 if excess(0) >= 0 else brentq(excess, 0, LARGEST_EPSILON, xtol=1e-9)


def why_no_epsilon(scored: ScoredRuns) -> str | None:
    """The reason why the bound on epsilon does not hold for these runs, or None if it does."""
    members = scored.members[:, scored.audited]
    coins = coins_of(members)
    reasons = {
        f"it needs independent coins, and these masks are {scored.design}": (
            scored.design is not Design.INDEPENDENT
        ),
        "it needs independent coins, and the sizes of these training sets are not left to chance": (
            abs(dispersion(coins.sum(1), coins.shape[1])) > DEVIATIONS
        ),
        f"it needs fair coins, and these came up {coins.mean():.0%} of the time": (
            abs(coins.mean() - 0.5) > DEVIATIONS * 0.5 / np.sqrt(coins.size)
        ),
        "it needs a new seed in each run, and these runs have one seed, or kept their own": (
            scored.has_one_seed
        ),
        f"it needs {FEWEST_RUNS} or more runs on the same examples": len(members) < FEWEST_RUNS,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def audited_epsilon(attack: Attack, delta: float) -> float:
    """A 95% lower bound on epsilon, from guesses of the coins of the second half of the runs.

    The first half fit the attack and suggest how many coins to guess. A few numbers about that one
    are tried, with a Bonferroni correction.
    """
    half = len(attack.members) // 2
    fitted, is_paired = replace(attack, members=attack.members[:half]), are_pairs(attack.members)

    def right_so_far(held_out: bool) -> np.ndarray:
        """The running count of right guesses, the surest guess first."""
        statistic, odds = fitted.evidence(held_out)
        members = attack.members[half:] if held_out else fitted.members
        if is_paired:
            odds, members = statistic[:, 1::2] - statistic[:, ::2], members[:, 1::2]
        return ((odds > 0) == members).ravel()[np.argsort(-abs(odds), None, "stable")].cumsum()

    trial, right = right_so_far(False), right_so_far(True)
    promising = _most_promising(trial, delta) * len(right) / len(trial)
    tried = np.clip(promising * np.array(GUESS_FACTORS), 1, len(right)).astype(int).tolist()
    alpha = SIGNIFICANCE / len(GUESS_FACTORS)
    return max(epsilon_lower_bound(len(right), r, right[r - 1], delta, alpha) for r in tried)


def _most_promising(right: np.ndarray, delta: float) -> int:
    """The number of guesses that would give the highest bound, given the running count `right`.

    Each count is first lowered to its 90% Clopper-Pearson limit, as the best of many is too high.
    """
    tried = np.unique(np.geomspace(1, len(right), 40).round().astype(int))
    hits = right[tried - 1]
    expected = tried * betaincinv(hits + 1e-9, tried - hits + 1, 0.1)
    bounds = [
        epsilon_lower_bound(len(right), r, round(v), delta)
        for r, v in zip(tried, expected, strict=True)
    ]
    return int(tried[::-1][np.argmax(bounds[::-1])])
