"""How well an attack did: its ROC curve, and the information that it found."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import log_expit, ndtri
from scipy.stats import binom

from fcmi.estimation.intervals import rate_interval
from fcmi.estimation.proportions import Rate, clopper_pearson
from fcmi.results import WIDE_SUFFIXES

FEWEST_FALSE_POSITIVES = 3
"""A true-positive rate is given only if so many held-out scores lie beyond its threshold."""
MOST_POINTS = 2000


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
    columns: np.ndarray
    """(example,): the position of each among all the examples of the study."""
    is_of_target: bool = False
    """Whether it is of one model that had no part in the attack's fit."""

    def within(self, inside: np.ndarray) -> "Roc":
        """The curve of a subgroup, with thresholds of its own. `inside` is for all the examples."""
        kept = inside = inside[self.columns]
        if not self.is_of_target and len(inside) % 2 == 0:  # The two of a pair stay side by side.
            kept = inside.reshape(-1, 2).any(1).repeat(2)
        return Roc(
            self.evidence[:, kept],
            self.members[:, kept],
            np.where(inside, self.example, -1)[kept],
            self.supersample[kept],
            self.weights[:, kept] * inside[kept],
            self.columns[kept],
            self.is_of_target,
        )

    @cached_property
    def _sizes(self) -> list[int]:
        """How many scores of non-members count, and how many of members."""
        return [int(np.count_nonzero(self.weights[role])) for role in (~self.members, self.members)]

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
        if not all(self._sizes):
            return np.nan, np.nan, np.nan
        fpr, tpr = ((rate[1:] + rate[:-1])[self._rank] / 2 for rate in self._curve)
        return self._rate(1 - fpr, tpr)

    def true_positive_rate(self, at: float) -> Rate:
        """The rate `at` a false-positive rate, or NaN if there are too few scores.

        Within a tie, the attacker tosses a coin. The non-members move the threshold, and so enter
        the interval through the curve's slope, by the delta method.
        """
        if not self.has_rate_at(at):
            return np.nan, np.nan, np.nan
        fpr, tpr = self._curve
        if self.is_of_target:
            return self._rate_of_one_model(at)
        called = np.where(fpr[1:] <= at, 1, ((at - fpr[:-1]) / (np.diff(fpr) + 1e-300)).clip(0))
        slope = np.diff(np.interp([at / 2, 2 * at], fpr, tpr)).item() / (1.5 * at)
        return self._rate(called[self._rank], -slope * called[self._rank])

    def threshold(self, at: float) -> tuple[float, float]:
        """The evidence that gives a false-positive rate, and the share of its tie that is named."""
        fpr = self._curve[0]
        rank = int(fpr.searchsorted(at, "right")) - 1
        tied = self.evidence[self._rank == rank]
        return float(tied[0]), float((at - fpr[rank]) / (fpr[rank + 1] - fpr[rank]))

    def found_above(self, threshold: float, share_of_tie: float) -> Rate:
        """The share of members that a given threshold names. Its interval takes that as fixed."""
        if not all(self._sizes):
            return np.nan, np.nan, np.nan
        named = (self.evidence > threshold) + share_of_tie * (self.evidence == threshold)
        return self._rate(named, 0 * named)

    def has_rate_at(self, at: float) -> bool:
        """Whether there are enough scores for a true-positive rate `at` a false-positive rate."""
        return at * self._sizes[0] >= FEWEST_FALSE_POSITIVES and self._sizes[1] > 0

    def _rate_of_one_model(self, at: float) -> Rate:
        """Its threshold rests on a handful of non-members, where the delta method fails.

        With 95% confidence the true threshold lies between two of their order statistics. The
        interval's ends are the binomial limits of the members above each of those.
        """
        (fpr, tpr), roles = self._curve, (self.weights[~self.members], self.weights[self.members])
        others, members = (w.sum(dtype=float) ** 2 / (w @ w) for w in roles)  # Effective sizes.
        after = fpr.searchsorted(at, "right")
        value = float(np.interp(at, fpr[after - 1 : after + 1], tpr[after - 1 : after + 1]))
        places = binom.ppf([0.025, 0.975], round(others), at) + np.array([-0.5, 0.5])
        fewest, most = members * np.interp(places / others, fpr, tpr, left=0)
        low, high = clopper_pearson(fewest, members)[1], clopper_pearson(most, members)[2]
        return value, min(low, value), max(high, value)

    def _rate(self, of_members: np.ndarray, of_others: np.ndarray) -> Rate:
        """The members' mean of `of_members`. Its error includes the others' mean of `of_others`."""
        members, influence = self.members, np.empty(self.members.shape)
        for role, values in ((~members, of_others[~members]), (members, of_members[members])):
            weights = self.weights[role] / self.weights[role].sum(dtype=float)
            value = float(np.average(values, weights=weights.astype(float)))
            influence[role] = (values - value) * weights
        clusters = self.example, self.supersample
        return value, *rate_interval(
            value, influence, *clusters, min(self._sizes) if self.is_of_target else None
        )


def revealed_information(odds: np.ndarray, members: np.ndarray, weights: np.ndarray) -> float:
    """A lower bound in nats on I(scores; membership) for a fair coin (Barber and Agakov 2003).

    It is ln 2 less the cross-entropy of the attack's log-odds.
    """
    sides = (odds, members), (-odds, ~members)
    fit = np.mean([np.average(log_expit(own[role]), weights=weights[role]) for own, role in sides])
    return max(float(np.log(2) + fit), 0.0)


def rates_of(roc: Roc) -> dict[str, float]:
    """The AUC and the true-positive rate at 1% with their intervals, as a row of a table."""
    rates = {"auc": roc.auc, "tpr_1": roc.true_positive_rate(0.01)}
    ends = [*WIDE_SUFFIXES.values()]
    return {name + end: rate[k] for name, rate in rates.items() for k, end in enumerate(ends)}


def bonferroni_widening(count: int) -> float:
    """The factor on a 95% margin under which all of so many intervals hold together."""
    return float(ndtri(0.025 / count) / ndtri(0.025))
