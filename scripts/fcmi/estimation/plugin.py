"""The plug-in estimator, and its jackknife bias correction for losses between 0 and 1.

These two and `bayes.EmpiricalBayes` have the same four methods: `statistics`, `information`,
`values` and `estimates`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from fcmi.estimation.formulas import Bound
from fcmi.estimation.intervals import NORMAL_QUANTILE, Estimate
from fcmi.estimation.statistics import Statistics, concatenated, in_scope
from fcmi.estimation.stores import Runs, outcome_probabilities

PAIRS_AT_ONCE = 10_000
MOST_FOLDS = 10
CALIBRATING_SHUFFLES, LARGEST_CALIBRATION = 2, 1.5

Key = tuple[str, str]
"""A quantity's name and a scope."""
Wanted = Mapping[Key, Bound]


@dataclass(frozen=True)
class PlugIn:
    """Each formula on the count tables as they were observed: the estimator of the papers."""

    runs: Runs
    gamma: float
    most_shuffles = 10_000

    def statistics(self, mask: np.ndarray) -> Statistics:
        """The conditional statistics, as if the runs had trained on `mask`."""
        return self.runs.statistics(mask, self.gamma)

    def information(self, mask: np.ndarray, name: str) -> np.ndarray:
        """Each pair's information, of the kind that `Statistics` has under that `name`."""
        return getattr(self.statistics(mask), name)

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        """Each bound's value, had the runs trained on each of `masks`."""
        return mean_values(map(self.statistics, masks), wanted)

    def estimates(self, observed: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        """Each bound's value and replicates. `observed` is `statistics` of the true masks.

        The bias is the step to infinitely many masks, extrapolated from half of them at the slowest
        rate, 1 / sqrt(masks). It goes upwards where errors are too rare for these runs to show.
        """
        supersamples, estimates = len(observed.counts), {}
        left_out = evaluate(observed, wanted, leave_one_out=True) if supersamples > 1 else {}
        halves = [
            PlugIn(half, self.gamma).values([half.mask], wanted) for half in self.runs.halves()
        ]
        for key, found in evaluate(observed, wanted).items():
            estimate = Estimate.of_mean(found)
            if key in left_out:
                estimate = Estimate.by_jackknife(found.item(), left_out[key], supersamples)
            step = float(estimate.value - np.mean([half[key] for half in halves])) / (2**0.5 - 1)
            estimates[key] = replace(estimate, bias=(max(0, -step), max(0, step)))
        return estimates


def evaluate(
    conditional: Statistics, wanted: Wanted, leave_one_out: bool = False
) -> dict[Key, np.ndarray]:
    """Each bound's values: one for each supersample, or one from all of them.

    With `leave_one_out`, only the bounds of the second kind, without each supersample in turn.
    """
    scopes = {scope for _, scope in wanted} - {"conditional"}
    merged = {scope: in_scope(conditional, scope, leave_one_out) for scope in scopes}
    found = {}
    for (name, scope), bound in wanted.items():
        if scope in merged:
            found[name, scope] = bound.formula(merged[scope])
        elif bound.on_one_supersample:
            values = bound.formula(conditional)
            found[name, scope] = values[1:] if leave_one_out else values[:1]
        elif not leave_one_out:
            found[name, scope] = bound.formula(conditional)
    return found


def mean_values(several: Iterable[Statistics], wanted: Wanted) -> dict[Key, np.ndarray]:
    """Each bound's mean over supersamples, for each of `several` conditional statistics.

    Small ones are evaluated together, as further estimates, since calls cost more than sums.
    """
    means: dict[Key, list[np.ndarray]] = {key: [] for key in wanted}
    scopes, waiting = {scope for _, scope in wanted}, iter(several)
    for first in waiting:
        batch = [first, *islice(waiting, PAIRS_AT_ONCE // first.counts[..., 0, 0].size)]
        merged = {
            scope: concatenated(
                [s if scope == "conditional" else in_scope(s, scope) for s in batch]
            )
            for scope in scopes
        }
        for (name, scope), bound in wanted.items():
            if bound.on_one_supersample:
                values = np.array([bound.formula(statistics)[0] for statistics in batch])
            else:
                values = bound.formula(merged[scope]).reshape(len(batch), -1).mean(1)
            means[name, scope].append(values)
    return {key: np.concatenate(parts) for key, parts in means.items() if parts}


@dataclass(frozen=True)
class Jackknife:
    """The corrected estimator for losses between 0 and 1: a jackknife over the runs.

    From K masks, the plug-in's information I is too high by about a constant over K. The jackknife
    removes that term: K I - (K - 1) x the mean of I without one run. With more than ten runs it
    leaves out each tenth of them. The methods are those of `PlugIn`.
    """

    runs: Runs
    most_shuffles = 5

    def statistics(self, mask: np.ndarray) -> Statistics:
        """The statistics of all runs. Predictions take too many values to be corrected."""
        return self._tables(mask)[0]

    def information(self, mask: np.ndarray, name: str) -> np.ndarray:
        return self.corrected_information(self._tables(mask), name)

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        found = [self._evaluate(self._tables(mask), wanted) for mask in masks]
        return {key: np.array([each[key][0].mean() for each in found]) for key in wanted}

    def estimates(self, observed: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        """The sensitivity is from the mean information, moved 1.96 standard errors each way."""
        tables, supersamples = self._tables(self.runs.mask), len(observed.counts)
        left_out = self._evaluate(tables, wanted, leave_one_out=True) if supersamples > 1 else {}
        estimates = {}
        for key, (found, lower, higher) in self._evaluate(tables, wanted, (0, -1, 1)).items():
            estimate = Estimate.of_mean(found)
            if key in left_out:
                estimate = Estimate.by_jackknife(estimate.value, left_out[key][0], supersamples)
            estimates[key] = replace(estimate, sensitivity=(lower.mean(), higher.mean()))
        return estimates

    @cached_property
    def calibration(self) -> float:
        """The factor, from 1 to 1.5, on the correction that brings shuffled masks to I1 = 0.

        It is needed because the bias of losses that are mostly 0 or 1 fades more slowly than 1 / K.
        """
        bias = step = 0.0
        for mask in self.runs.shuffled_masks(CALIBRATING_SHUFFLES, seed=1):
            found, *parts = (tables.mean_side_information for tables in self._tables(mask))
            bias, step = bias + found.sum(), step + (found - self._corrected(found, parts)).sum()
        return float(np.clip(bias / step, 1, LARGEST_CALIBRATION)) if step > 0 else 1.0

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        """The runs (supersample, run) that are left out in turn."""
        order = self.runs.canonical_order
        return [order[:, fold::MOST_FOLDS] for fold in range(min(order.shape[1], MOST_FOLDS))]

    @cached_property
    def _outcomes(self) -> list[np.ndarray]:
        """For each fold, the probabilities (supersample, pair, run, outcome)."""
        supersample = np.arange(len(self.runs.mask))[:, None]
        by_fold = (outcome_probabilities(self.runs.loss[supersample, fold]) for fold in self._folds)
        return [probabilities.transpose(1, 3, 2, 0).copy() for probabilities in by_fold]

    def _tables(self, mask: np.ndarray) -> list[Statistics]:
        """The conditional statistics of all runs, and then of those outside each fold."""
        supersample, counts = np.arange(len(mask))[:, None], []
        for fold, outcomes in zip(self._folds, self._outcomes, strict=True):
            bits = mask[supersample, fold].swapaxes(1, 2)[:, :, None] == np.arange(2)[:, None]
            counts.append(bits.astype(float) @ outcomes)
        total, in_subgroup = np.sum(counts, axis=0), self.runs.in_subgroup
        whole = Statistics(
            total, example_moment=np.zeros(len(mask)), n=mask.shape[2], in_subgroup=in_subgroup
        )
        return [whole, *(replace(whole, counts=np.maximum(total - gone, 0)) for gone in counts)]

    def _corrected(
        self, whole: np.ndarray, parts: Iterable[np.ndarray], calibration: float = 1.0
    ) -> np.ndarray:
        """A value from all runs and its values without each fold, extrapolated to 1 / K = 0."""
        masks = self.runs.mask.shape[1]
        excess = np.mean([masks / (masks - fold.shape[1]) for fold in self._folds]) - 1
        return whole + calibration * (whole - sum(parts) / len(self._folds)) / excess

    def corrected_information(self, tables: list[Statistics], name: str) -> np.ndarray:
        parts = (getattr(part, name) for part in tables[1:])
        return self._corrected(getattr(tables[0], name), parts, self.calibration)

    def _evaluate(
        self,
        tables: list[Statistics],
        wanted: Wanted,
        signs: tuple[int, ...] = (0,),
        leave_one_out: bool = False,
    ) -> dict[Key, list[np.ndarray]]:
        """The corrected values of `evaluate`, with the mean information moved by each of `signs`.

        The means I1 and I2 are corrected before a formula takes their root. What a formula takes
        from single pairs is corrected after it.
        """
        found: dict[Key, list[np.ndarray]] = {}
        for scope in {scope for _, scope in wanted}:
            merged = tables
            if scope != "conditional":
                merged = [in_scope(each, scope, leave_one_out) for each in tables]
            # The tables are merged already, so their estimates stand as supersamples do.
            keys = {(name, "conditional"): b for (name, s), b in wanted.items() if s == scope}
            leaves_out = leave_one_out and scope == "conditional"
            means = CorrectedMeans(self, merged)
            for sign in signs:
                whole, *parts = (
                    evaluate(WithCorrectedMeans(each, means, sign), keys, leaves_out)
                    for each in merged
                )
                for key, value in whole.items():
                    least = np.where(value > -1e-9, 0, -np.inf)  # Only a user's can be negative.
                    value = self._corrected(value, (part[key] for part in parts))
                    found.setdefault((key[0], scope), []).append(np.maximum(value, least))
        return found


@dataclass(frozen=True)
class CorrectedMeans:
    """The jackknife's I1 and I2, each with 1.96 times its standard error over examples or pairs."""

    jackknife: Jackknife
    tables: list[Statistics]
    """The statistics of all runs, and then of those outside each fold."""

    @cached_property
    def of_sides(self) -> tuple[np.ndarray, float]:
        values = self.jackknife.corrected_information(self.tables, "side_information")
        whole = self.tables[0]
        counted = values if whole.in_subgroup is None else values[whole.in_subgroup]
        return whole.mean_over_examples(values), _perturbation(counted)

    @cached_property
    def of_pairs(self) -> tuple[np.ndarray, float]:
        values = self.jackknife.corrected_information(self.tables, "loss_information")
        return values.mean(1), _perturbation(values)


def _perturbation(values: np.ndarray) -> float:
    return float(NORMAL_QUANTILE * values.std() / np.sqrt(values.size))


class WithCorrectedMeans(Statistics):
    """A fold's statistics, with the Ln of all runs, and corrected I1 and I2 moved by `sign`."""

    means: CorrectedMeans
    sign: int

    def __init__(self, fold: Statistics, means: CorrectedMeans, sign: int) -> None:
        vars(self).update(vars(fold), means=means, sign=sign)  # With all that it has computed.

    @property
    def train_error(self) -> np.ndarray:
        return self.means.tables[0].train_error

    @property
    def mean_side_information(self) -> np.ndarray:
        return self._moved(*self.means.of_sides)

    @property
    def mean_loss_information(self) -> np.ndarray:
        return self._moved(*self.means.of_pairs)

    def _moved(self, mean: np.ndarray, perturbation: float) -> np.ndarray:
        return np.maximum(mean + self.sign * perturbation, 0)
