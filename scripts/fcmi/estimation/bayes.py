"""The corrected estimate for a 0-1 loss: each formula on tables drawn from the pairs' posteriors.

docs/bounds.md gives the method, and why its result still bounds the gap.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import numpy as np

from fcmi.estimation.estimate import Estimate
from fcmi.estimation.plugin import Key, Wanted, evaluated, mean_values
from fcmi.estimation.prior import Counts, Likelihood
from fcmi.estimation.scopes import Runs
from fcmi.estimation.statistics import Statistics

DRAWN_PAIRS, FEWEST_DRAWS = 20_000, 2
MOST_FOLDS = 10
NORMAL_QUANTILE = 1.96
STRONGEST_TILT = 0.4


@dataclass(frozen=True)
class Posterior:
    """What the runs say of each example's two error rates, had they trained on `mask`."""

    runs: Runs
    mask: np.ndarray

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each example: how often it was trained on, its errors then, and its other errors."""
        trained = self.mask[..., None] == np.arange(2)
        times, wrong = trained.sum(1).ravel(), (self.runs.loss & trained).sum(1).ravel()
        return times, wrong, self.runs.loss.sum(1).ravel() - wrong

    @cached_property
    def chosen(self) -> np.ndarray:
        """The examples that the prior is fitted to."""
        chosen = self.runs.chosen
        return np.ones(len(self.supersample), bool) if chosen is None else chosen.ravel()

    @cached_property
    def likelihood(self) -> Likelihood:
        (times, wrong, other), masks = self._counts, self.mask.shape[1]
        return Likelihood(
            Counts.of(wrong, times, masks), Counts.of(other, masks - times, masks), masks
        )

    @cached_property
    def prior(self) -> np.ndarray:
        return self.likelihood.fitted_prior(self.chosen)

    @cached_property
    def supersample(self) -> np.ndarray:
        """Of each example."""
        return np.repeat(np.arange(len(self.mask)), 2 * self.mask.shape[2])

    @cached_property
    def _quantiles(self) -> np.ndarray:
        """(2, draw, example). Those of like examples are evenly spread, to cancel noise."""
        draws = max(FEWEST_DRAWS, ceil(2 * DRAWN_PAIRS / len(self.supersample)))
        strata = np.tile(self.likelihood.kind * len(self.mask) + self.supersample, draws)
        return _spread_evenly(strata, np.random.default_rng(0)).reshape(2, draws, -1)

    def tables(self, prior: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Exact tables (supersample, draw x pair, bit, outcome), and the rates when trained on."""
        supersamples, _, pairs = self.mask.shape
        trained, held_out = (
            rates.reshape(-1, supersamples, pairs, 2).swapaxes(0, 1).reshape(supersamples, -1, 2)
            for rates in self.likelihood.posterior_rates(prior, quantiles)
        )
        first = np.stack([trained[..., 0], held_out[..., 0]], axis=-1)  # By the mask's bit.
        second = np.stack([held_out[..., 1], trained[..., 1]], axis=-1)
        outcomes = [a * b for a in (1 - first, first) for b in (1 - second, second)]
        return np.stack(outcomes, axis=-1), trained

    def statistics(self, prior: np.ndarray, gamma: float, kept: np.ndarray | slice) -> Statistics:
        """Of the `kept` supersamples. The draws count as further pairs."""
        tables, trained = (part[kept] for part in self.tables(prior, self._quantiles))
        chosen, draws = self.runs.chosen, self._quantiles.shape[1]
        return Statistics(
            tables,
            example_moment=np.square(trained).mean((1, 2)),
            gamma=gamma,
            # With two classes, an example's loss tells its prediction.
            prediction_counts=tables if self.runs.has_two_classes else None,
            n=self.mask.shape[2],
            chosen=None if chosen is None else np.tile(chosen[kept], (1, draws, 1)),
        )

    def tilted_priors(self) -> list[np.ndarray]:
        """Those with the least and the most information that the data would still allow.

        The fit is penalised or rewarded for the distance between the two rates, and for its square,
        by an amount that moves a well-determined mean to the ends of its 95% interval.
        """
        likelihood, (times, wrong, other) = self.likelihood, self._counts
        held = self.mask.shape[1] - times
        seen = _distance((wrong + 0.25) / (times + 0.5), (other + 0.25) / (held + 0.5))
        seen = seen[self.chosen]
        on_grid = _distance(likelihood.trained.rates[:, None], likelihood.held_out.rates)
        priors = []
        for power in (1, 2):
            scale = np.sqrt(len(seen)) * max(np.std(seen**power), 1e-9)
            tilt = np.minimum(NORMAL_QUANTILE * on_grid**power / scale, STRONGEST_TILT)
            priors += [likelihood.fitted_prior(self.chosen, sign * tilt) for sign in (1, -1)]
        return priors


@dataclass(frozen=True)
class EmpiricalBayes:
    runs: Runs
    gamma: float = 1.0
    most_shuffles = 5  # Each is a fit of its own.
    refusal = "not corrected"

    @cached_property
    def _true_posterior(self) -> Posterior:
        return Posterior(self.runs, self.runs.mask)

    def posterior(self, mask: np.ndarray) -> Posterior:
        true = self._true_posterior
        return true if mask is self.runs.mask else replace(true, mask=mask)

    def statistics(self, mask: np.ndarray) -> Statistics:
        posterior = self.posterior(mask)
        return posterior.statistics(posterior.prior, self.gamma, slice(None))

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        return mean_values(map(self.statistics, masks), wanted)

    def estimates(self, each: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        """The jackknife fits the prior again without each supersample, or each tenth of them."""
        posterior, count = self._true_posterior, len(self.runs.mask)

        def values(statistics: Statistics) -> dict[Key, float]:
            return {
                key: float(found.mean()) for key, found in evaluated(statistics, wanted).items()
            }

        central = values(each)
        left_out = []
        for fold in range(min(count, MOST_FOLDS) if count > 1 else 0):
            kept = np.arange(count) % MOST_FOLDS != fold
            prior = posterior.likelihood.fitted_prior(
                kept[posterior.supersample] & posterior.chosen
            )
            left_out.append(values(posterior.statistics(prior, self.gamma, kept)))
        tilted = [
            values(posterior.statistics(prior, self.gamma, slice(None)))
            for prior in posterior.tilted_priors()
        ]
        estimates = {}
        for key, value in central.items():
            shifts = [0, *(found[key] - value for found in tilted)]
            sampled = Estimate.by_jackknife(
                value, np.array([found[key] for found in left_out]), count
            )
            estimates[key] = replace(sampled, below=-min(shifts), above=max(shifts))
        return estimates


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between two rates. For near ones, it is the root of twice an example's information."""
    return np.abs(np.arcsin(np.sqrt(first)) - np.arcsin(np.sqrt(second)))


def _spread_evenly(strata: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Two independent uniform numbers for each item. Within a stratum, each is evenly spaced."""
    _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    starts, uniforms = sizes.cumsum() - sizes, np.empty((2, len(strata)))
    for row in uniforms:
        order = np.argsort(stratum + generator.random(len(strata)))
        row[order] = np.arange(len(strata)) - starts[stratum[order]]
        row[:] = (row + generator.random(len(sizes))[stratum]) / sizes[stratum]
    return uniforms
