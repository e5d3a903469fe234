"""How well some evidence tells members from others: the ROC curve, and figures with intervals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logit, stdtrit

from fcmi.estimation.luck import ON_OTHERS, summed

FEWEST_FALSE_POSITIVES = 3
"""A rate is given only if so many held-out scores lie beyond its threshold."""
MOST_POINTS = 2000
Figure = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""


@dataclass(frozen=True)
class Rates:
    """Arrays are (run, example)."""

    evidence: np.ndarray
    members: np.ndarray
    example: np.ndarray
    """(example,): columns with the same number share their luck."""
    supersample: np.ndarray
    """(example,)."""

    @cached_property
    def _level(self) -> np.ndarray:
        """From 0 for the strongest evidence. Ties share a level, so no curve splits them."""
        return np.unique(-self.evidence, return_inverse=True)[1].reshape(self.members.shape)

    @cached_property
    def _curve(self) -> tuple[np.ndarray, np.ndarray]:
        """False and true positives, from (0, 0) and then down to each level."""
        levels = self._level.max() + 1
        fpr, tpr = (
            np.r_[0, np.bincount(self._level[role], minlength=levels).cumsum()] / role.sum()
            for role in (~self.members, self.members)
        )
        return fpr, tpr

    @property
    def roc(self) -> pd.DataFrame:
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
    def auc(self) -> Figure:
        """With the terms of DeLong et al. (1988)."""
        fpr, tpr = ((rate[1:] + rate[:-1])[self._level] / 2 for rate in self._curve)
        return self._figure(1 - fpr, tpr)

    def true_positives(self, at: float) -> Figure:
        """Within a tie, the attacker tosses a coin. NaN if there are too few scores."""
        if at * (~self.members).sum() < FEWEST_FALSE_POSITIVES:
            return np.nan, np.nan, np.nan
        fpr, tpr = self._curve
        called = np.where(fpr[1:] <= at, 1, ((at - fpr[:-1]) / (np.diff(fpr) + 1e-300)).clip(0))
        slope = np.diff(np.interp([at / 2, 2 * at], fpr, tpr)).item() / (1.5 * at)
        return self._figure(called[self._level], -slope * called[self._level])

    def _figure(self, of_members: np.ndarray, of_others: np.ndarray) -> Figure:
        """The members' mean of `of_members`, which moves with the others' mean of `of_others`.

        The terms are summed by example, and by run.
        """
        members, terms = self.members, np.empty(self.members.shape)
        for role, values in ((members, of_members[members]), (~members, of_others[~members])):
            terms[role] = (values - values.mean()) / len(values)
        value, single = float(of_members[members].mean()), np.square(terms).sum()
        by_example = np.bincount(np.unique(self.example, return_inverse=True)[1], terms.sum(0))
        by_run = np.add.reduceat(terms, np.unique(self.supersample, return_index=True)[1], axis=1)
        of_examples = single + ON_OTHERS * max(by_example @ by_example - single, 0)
        of_runs = max(np.square(by_run).sum() - single, 0)
        variance, freedom = summed(
            [(of_examples, max(len(by_example) - 1, 1)), (of_runs, max(by_run.size - 1, 1))]
        )
        unseen = 1 - 0.05 ** (1 / len(by_example))  # A share of new examples unlike all these.
        low, high = value * (1 - unseen), value + (1 - value) * unseen
        if 0 < value < 1:
            margin = stdtrit(freedom, 0.975) * np.sqrt(variance) / (value * (1 - value))
            low, high = (
                min(low, expit(logit(value) - margin)),
                max(high, expit(logit(value) + margin)),
            )
        return value, float(low), float(high)


def nats(odds: np.ndarray, members: np.ndarray) -> float:
    """ln 2 less the cross-entropy, for a fair coin: a lower bound (Barber and Agakov 2003)."""
    fit = (log_expit(odds[members]).mean() + log_expit(-odds[~members]).mean()) / 2
    return max(float(np.log(2) + fit), 0.0)
