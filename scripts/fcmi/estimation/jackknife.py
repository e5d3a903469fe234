"""The corrected estimate for losses between 0 and 1: a jackknife over the runs.

The plug-in's information is too high by about a constant over the number of masks. Leaving runs out
shows that constant. docs/bounds.md gives the method.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fcmi.estimation.counts import loss_chances
from fcmi.estimation.estimate import Estimate
from fcmi.estimation.floors import shuffled_masks
from fcmi.estimation.plugin import Key, Wanted, evaluated
from fcmi.estimation.scopes import Runs, combined
from fcmi.estimation.statistics import Statistics

MOST_FOLDS = 10
NORMAL_QUANTILE = 1.96
CALIBRATING_SHUFFLES, FURTHEST = 2, 1.5


@dataclass(frozen=True)
class Means:
    """The extrapolated mean information of some tables, each kind with its 95% margin."""

    method: "Jackknife"
    whole: Statistics
    parts: list[Statistics]

    def _extrapolated(self, name: str) -> np.ndarray:
        whole, parts = getattr(self.whole, name), (getattr(part, name) for part in self.parts)
        return self.method.extrapolated(whole, parts, self.method.reach)

    @cached_property
    def of_sides(self) -> tuple[np.ndarray, float]:
        values, chosen = self._extrapolated("side_information"), self.whole.chosen
        return self.whole.over_examples(values), _margin(
            values if chosen is None else values[chosen]
        )

    @cached_property
    def of_pairs(self) -> tuple[np.ndarray, float]:
        values = self._extrapolated("loss_information")
        return values.mean(1), _margin(values)


def _margin(values: np.ndarray) -> float:
    return float(NORMAL_QUANTILE * values.std() / np.sqrt(values.size))


class WithMeans(Statistics):
    """Tables whose training error and mean information are those of `means`, moved by `sign`."""

    means: Means
    sign: int

    def __init__(self, each: Statistics, means: Means, sign: int) -> None:
        vars(self).update(vars(each), means=means, sign=sign)  # With all that it has computed.

    @property
    def train_error(self) -> np.ndarray:
        return self.means.whole.train_error

    @property
    def mean_side_information(self) -> np.ndarray:
        return self._moved(*self.means.of_sides)

    @property
    def mean_loss_information(self) -> np.ndarray:
        return self._moved(*self.means.of_pairs)

    def _moved(self, mean: np.ndarray, margin: float) -> np.ndarray:
        return np.maximum(mean + self.sign * margin, 0)


@dataclass(frozen=True)
class Jackknife:
    runs: Runs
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
            found, *parts = (each.mean_side_information for each in self.tables(mask))
            bias, step = bias + found.sum(), step + (found - self.extrapolated(found, parts)).sum()
        return float(np.clip(bias / step, 1, FURTHEST)) if step > 0 else 1.0

    @cached_property
    def _outcomes(self) -> list[np.ndarray]:
        """For each fold, the chances of the four outcomes: (supersample, pair, run, outcome)."""
        supersample = np.arange(len(self.runs.mask))[:, None]
        chances = (loss_chances(self.runs.loss[supersample, fold]) for fold in self._folds)
        return [each.transpose(1, 3, 2, 0).copy() for each in chances]

    def tables(self, mask: np.ndarray) -> list[Statistics]:
        """Of all the runs, and then of those outside each fold."""
        supersample, counts = np.arange(len(mask))[:, None], []
        for fold, outcomes in zip(self._folds, self._outcomes, strict=True):
            bits = mask[supersample, fold].swapaxes(1, 2)[:, :, None] == np.arange(2)[:, None]
            counts.append(bits.astype(float) @ outcomes)
        total, runs = np.sum(counts, axis=0), self.runs
        whole = Statistics(
            total, example_moment=np.zeros(len(mask)), n=mask.shape[2], chosen=runs.chosen
        )
        return [whole, *(replace(whole, counts=np.maximum(total - gone, 0)) for gone in counts)]

    def statistics(self, mask: np.ndarray) -> Statistics:
        """Of all the runs. It has no predictions, which take too many values to be extrapolated."""
        return self.tables(mask)[0]

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        """Each key's value, had the runs trained on each of `masks`."""
        found = [self._evaluated(self.tables(mask), wanted) for mask in masks]
        return {key: np.array([each[key][0].mean() for each in found]) for key in wanted}

    def estimates(self, each: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        tables, supersamples = self.tables(self.runs.mask), len(each.counts)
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
            means = Means(self, groups[0], groups[1:])
            for sign in signs:
                whole, *parts = (
                    evaluated(WithMeans(each, means, sign), keys, across) for each in groups
                )
                for key, value in whole.items():
                    value = self.extrapolated(value, (part[key] for part in parts))
                    found.setdefault((key[0], scope), []).append(np.maximum(value, keys[key].least))
        return found
