"""The corrected estimate for losses between 0 and 1: a jackknife over the runs.

The plug-in's information is too high by about a constant over the number of masks. Leaving runs out
shows that constant. docs/bounds.md gives the method.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from fcmi.estimation.counts import count, loss_outcomes
from fcmi.estimation.estimate import Estimate
from fcmi.estimation.floors import shuffled_masks
from fcmi.estimation.plugin import Key, Wanted, evaluated
from fcmi.estimation.scopes import Runs, combined
from fcmi.estimation.statistics import Statistics

MOST_FOLDS = 10
NORMAL_QUANTILE = 1.96
CALIBRATING_SHUFFLES, FURTHEST = 2, 1.5


@dataclass(frozen=True)
class WithMeans(Statistics):
    """Tables whose training error and mean information are given."""

    means: tuple[np.ndarray, ...] = ()

    @property
    def train_error(self) -> np.ndarray:
        return self.means[0]

    @property
    def mean_side_information(self) -> np.ndarray:
        return np.maximum(self.means[1], 0)

    @property
    def mean_loss_information(self) -> np.ndarray:
        return np.maximum(self.means[2], 0)


@dataclass(frozen=True)
class Jackknife:
    runs: Runs
    gamma: float = 1.0
    most_shuffles = 5
    refusal = "not corrected"

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        """The runs (supersample, run) that are left out in turn."""
        order = self.runs.rank.argsort(axis=1)
        return [order[:, fold::MOST_FOLDS] for fold in range(min(order.shape[1], MOST_FOLDS))]

    def extrapolated(
        self, whole: np.ndarray, parts: Iterable[np.ndarray], reach: float = 1.0
    ) -> np.ndarray:
        """To endless masks, from all the runs and from those outside each fold."""
        masks = self.runs.mask.shape[1]
        excess = np.mean([masks / (masks - fold.shape[1]) for fold in self._folds]) - 1
        return whole + reach * (whole - sum(parts) / len(self._folds)) / excess

    @cached_property
    def reach(self) -> float:
        """How much further to go, so that shuffled masks come to no information.

        The bias of losses that are mostly 0 or 1 fades more slowly than one over the masks.
        """
        bias = step = 0.0
        for mask in shuffled_masks(self.runs, CALIBRATING_SHUFFLES, seed=1):
            whole = self.statistics(mask)
            found, *parts = (s.mean_side_information for s in (whole, *self.parts(whole, mask)))
            bias, step = bias + found.sum(), step + (found - self.extrapolated(found, parts)).sum()
        return float(np.clip(bias / step, 1, FURTHEST)) if step > 0 else 1.0

    def statistics(self, mask: np.ndarray) -> Statistics:
        """Of all the runs, as counted. Predictions take too many values to be extrapolated."""
        return replace(self.runs, prediction=None).conditional(mask, self.gamma)

    def parts(self, whole: Statistics, mask: np.ndarray) -> list[Statistics]:
        supersample, parts = np.arange(len(mask))[:, None], []
        for fold in self._folds:
            gone = count(mask[supersample, fold], *loss_outcomes(self.runs.loss[supersample, fold]))
            parts.append(replace(whole, counts=np.maximum(whole.counts - gone, 0)))
        return parts

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        """Each key's value, had the runs trained on each of `masks`."""
        found = []
        for mask in masks:
            whole = self.statistics(mask)
            found.append(self._evaluated([whole, *self.parts(whole, mask)], wanted))
        return {key: np.array([each[key][0].mean() for each in found]) for key in wanted}

    def estimates(self, each: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        tables, supersamples = [each, *self.parts(each, self.runs.mask)], len(each.counts)
        left_out = self._evaluated(tables, wanted, jackknife=True) if supersamples > 1 else {}
        estimates = {}
        for key, (found, lower, higher) in self._evaluated(tables, wanted, (0, -1, 1)).items():
            estimate = Estimate.of_mean(found)
            if key in left_out:
                estimate = Estimate.by_jackknife(estimate.value, left_out[key][0], supersamples)
            below, above = estimate.value - lower.mean(), higher.mean() - estimate.value
            estimates[key] = replace(estimate, below=max(below, 0), above=max(above, 0))
        return estimates

    def _evaluated(
        self,
        tables: list[Statistics],
        wanted: Wanted,
        signs: tuple[int, ...] = (0,),
        jackknife: bool = False,
    ) -> dict[Key, list[np.ndarray]]:
        """As `plugin.evaluated`, with the mean information moved by each sign's margin.

        The means are extrapolated before a formula takes their root. What a formula takes from
        single pairs is extrapolated after it.
        """
        found: dict[Key, list[np.ndarray]] = {}
        for scope in {scope for _, scope in wanted}:
            groups = tables
            if scope != "conditional":
                groups = [combined(each, scope, jackknife) for each in tables]
            # Within a scope, its groups stand as supersamples do.
            keys = {(name, "conditional"): b for (name, s), b in wanted.items() if s == scope}
            across = jackknife and scope == "conditional"
            for means in self._means(groups, signs):
                whole, *parts = (
                    evaluated(_with_means(each, means), keys, across) for each in groups
                )
                for key, value in whole.items():
                    value = self.extrapolated(value, (part[key] for part in parts))
                    found.setdefault((key[0], scope), []).append(np.maximum(value, keys[key].least))
        return found

    def _means(
        self, groups: list[Statistics], signs: tuple[int, ...]
    ) -> Iterator[tuple[np.ndarray, ...]]:
        whole, *parts = groups
        sides, pairs = (
            self.extrapolated(of(whole), map(of, parts), self.reach)
            for of in map(attrgetter, ("side_information", "loss_information"))
        )
        means = whole.over_examples(sides), pairs.mean(1)
        counted = np.s_[:] if whole.chosen is None else whole.chosen
        margins = [NORMAL_QUANTILE * a.std() / np.sqrt(a.size) for a in (sides[counted], pairs)]
        for sign in signs:
            yield whole.train_error, *(m + sign * d for m, d in zip(means, margins, strict=True))


def _with_means(each: Statistics, means: tuple[np.ndarray, ...]) -> WithMeans:
    """It keeps what `each` has computed already."""
    copy = object.__new__(WithMeans)
    vars(copy).update(vars(each), means=means)
    return copy
