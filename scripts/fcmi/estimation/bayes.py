"""The corrected estimator for a 0-1 loss: empirical Bayes with a nonparametric prior.

An example has one error rate p when it is trained on, and another, q, when it is held out. Its data
are two binomial counts. The prior of (p, q) is fitted to all examples by maximum likelihood on a
grid (Robbins 1950; Kiefer and Wolfowitz 1956). Each formula is then applied to the exact tables of
pairs drawn from the posterior. docs/intervals.md says why it still bounds the gap.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlog1py, xlogy

from fcmi.estimation.intervals import NORMAL_QUANTILE, Estimate
from fcmi.estimation.plugin import MOST_FOLDS, Key, Wanted, evaluate
from fcmi.estimation.statistics import Statistics, information
from fcmi.estimation.stores import Runs

GRID_DENSITY = 4.5
"""A rate is measured to about 1 / sqrt(masks), so the grid has 4.5 sqrt(masks) points a side."""
FEWEST_POINTS, MOST_POINTS = 25, 120
MOST_MASKS_UNBINNED, BIN_DENSITY = 100, 9
"""With 9 sqrt(masks) bins, each is a quarter of a rate's standard error wide."""
EM_STEPS, MOMENTUM_DELAY = 139, 10
"""Step k keeps k / (k + 10) of the step before it, so 139 go as far as 1,000 plain EM steps."""
WORSE_IN_TRAINING_PENALTY = 0.03
"""The mean log likelihood loses this much times the prior's weight on p > q.

Without it, a few bad runs that err on many examples at once pass for information. Forbidding p > q
would hide a learner that errs more in training.
"""
UNEQUAL_PENALTY = 0.1
"""The penalty on the prior's weight on p != q. It grows from 0 at 30 masks to this at 1,000.

It keeps a fine grid from fitting noise as small leaks.
"""
STRONGEST_TILT = 0.4
NEGLIGIBLE_PROBABILITY = 1e-100
DRAWN_PAIRS, FEWEST_DRAWS = 20_000, 2
"""For a bound: the posterior draws of all pairs together, and the least number of each pair."""
DRAWS_A_PAIR, DRAWS_AT_ONCE = 64, 8
"""For the information of single pairs: the posterior draws of each, and the size of a batch."""


@dataclass(frozen=True)
class EmpiricalBayes:
    """Each formula on tables drawn from the posterior. The methods are those of `PlugIn`."""

    runs: Runs
    gamma: float = 1.0
    most_shuffles = 5  # Each needs a fit of its own.

    @cached_property
    def _observed(self) -> "Posterior":
        return Posterior(self.runs, self.runs.mask, self.gamma)

    def _posterior(self, mask: np.ndarray) -> "Posterior":
        return self._observed if mask is self.runs.mask else replace(self._observed, mask=mask)

    def statistics(self, mask: np.ndarray) -> Statistics:
        posterior = self._posterior(mask)
        return PosteriorStatistics(posterior, posterior.prior).drawn

    def information(self, mask: np.ndarray, name: str) -> np.ndarray:
        return self._posterior(mask).mean_information(name)

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        found = [each.values(each.prior, wanted) for each in map(self._posterior, masks)]
        return {key: np.array([values[key] for values in found]) for key in wanted}

    def estimates(self, observed: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        """The replicates fit the prior again without each supersample, or each tenth of them.

        The sensitivity is the range of the values under the tilted priors.
        """
        posterior, count = self._observed, len(self.runs.mask)
        left_out = []
        for fold in range(min(count, MOST_FOLDS) if count > 1 else 0):
            kept = np.arange(count) % MOST_FOLDS != fold
            prior = posterior.likelihood.fitted_prior(
                kept[posterior.supersample] & posterior.fitted
            )
            left_out.append(posterior.values(prior, wanted, kept))
        tilted = [posterior.values(prior, wanted) for prior in posterior.tilted_priors()]
        estimates = {}
        for key, value in posterior.values(posterior.prior, wanted).items():
            estimate = Estimate.by_jackknife(value, np.array([v[key] for v in left_out]), count)
            possible = [value, *(found[key] for found in tilted)]
            estimates[key] = replace(estimate, sensitivity=(min(possible), max(possible)))
        return estimates


@dataclass(frozen=True)
class Posterior:
    """The posterior of each example's two error rates, had the runs trained on `mask`."""

    runs: Runs
    mask: np.ndarray
    gamma: float

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each example: how often it was trained on, its errors then, and its other errors."""
        trained = self.mask[..., None] == np.arange(2)
        times, wrong = trained.sum(1).ravel(), (self.runs.loss & trained).sum(1).ravel()
        return times, wrong, self.runs.loss.sum(1).ravel() - wrong

    @cached_property
    def supersample(self) -> np.ndarray:
        """(example,): the supersample that it belongs to."""
        return np.repeat(np.arange(len(self.mask)), 2 * self.mask.shape[2])

    @cached_property
    def fitted(self) -> np.ndarray:
        """(example,): whether the prior is fitted to it."""
        subgroup = self.runs.in_subgroup
        return np.ones(len(self.supersample), bool) if subgroup is None else subgroup.ravel()

    @cached_property
    def likelihood(self) -> "Likelihood":
        (times, wrong, other), masks = self._counts, self.mask.shape[1]
        trained, held_out = (
            Binomial.of(wrong, times, masks),
            Binomial.of(other, masks - times, masks),
        )
        return Likelihood(trained, held_out, masks)

    @cached_property
    def prior(self) -> np.ndarray:
        return self.likelihood.fitted_prior(self.fitted)

    def tilted_priors(self) -> list[np.ndarray]:
        """Four priors with the least and the most information that the data would still allow.

        The fit is penalised or rewarded for the distance between the two rates, and for its square,
        by an amount that moves a well-determined mean to the ends of its 95% interval.
        """
        likelihood, (times, wrong, other) = self.likelihood, self._counts
        held = self.mask.shape[1] - times
        seen = _arcsine_distance((wrong + 0.25) / (times + 0.5), (other + 0.25) / (held + 0.5))
        seen = seen[self.fitted]
        on_grid = _arcsine_distance(likelihood.trained.rates[:, None], likelihood.held_out.rates)
        priors = []
        for power in (1, 2):
            scale = np.sqrt(len(seen)) * max(np.std(seen**power), 1e-9)
            tilt = np.minimum(NORMAL_QUANTILE * on_grid**power / scale, STRONGEST_TILT)
            priors += [likelihood.fitted_prior(self.fitted, sign * tilt) for sign in (1, -1)]
        return priors

    def values(
        self, prior: np.ndarray, wanted: Wanted, kept: np.ndarray | slice = np.s_[:]
    ) -> dict[Key, float]:
        """Each bound's value under `prior`, from the `kept` supersamples."""
        found = evaluate(PosteriorStatistics(self, prior, kept), wanted)
        return {key: float(values.mean()) for key, values in found.items()}

    def means(self, prior: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(supersample, pair, side): the posterior mean of a function of (p, q) on the grid."""
        return self.likelihood.posterior_mean(prior, values).reshape(len(self.mask), -1, 2)

    def mean_information(self, name: str) -> np.ndarray:
        """The posterior mean of each pair's information, of the kind that `Statistics` so names."""
        (supersamples, _, pairs), likelihood = self.mask.shape, self.likelihood
        if name == "side_information":  # It depends on one example alone, so a sum gives its mean.
            return self.means(self.prior, likelihood.side_information)
        from scipy.stats import qmc  # It is slow to import.

        # Every pair takes the same quantiles, so that pairs with equal counts get equal values.
        halton = qmc.Halton(4, scramble=False).fast_forward(1).random(DRAWS_A_PAIR)
        quantiles, means = halton.T.reshape(2, 2, -1).swapaxes(1, 2), []
        for part in np.split(quantiles, DRAWS_A_PAIR // DRAWS_AT_ONCE, axis=1):
            tables = self.tables(self.prior, np.tile(part, supersamples * pairs))
            found = getattr(Statistics(tables, prediction_counts=tables), name)
            means.append(found.reshape(supersamples, -1, pairs).mean(1))
        return np.mean(means, axis=0)

    @cached_property
    def quantiles(self) -> np.ndarray:
        """Seeded uniforms (2, draw, example), stratified by supersample and by the two counts."""
        draws = max(FEWEST_DRAWS, ceil(2 * DRAWN_PAIRS / len(self.supersample)))
        strata = np.tile(self.likelihood.pattern * len(self.mask) + self.supersample, draws)
        return _latin_hypercube(strata, np.random.default_rng(0)).reshape(2, draws, -1)

    def tables(self, prior: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        """Exact tables (supersample, draw x pair, bit, outcome)."""
        supersamples, _, pairs = self.mask.shape
        trained, held_out = (
            rates.reshape(-1, supersamples, pairs, 2).swapaxes(0, 1).reshape(supersamples, -1, 2)
            for rates in self.likelihood.posterior_rates(prior, quantiles)
        )
        first = np.stack([trained[..., 0], held_out[..., 0]], axis=-1)  # By the mask's bit.
        second = np.stack([held_out[..., 1], trained[..., 1]], axis=-1)
        outcomes = [a * b for a in (1 - first, first) for b in (1 - second, second)]
        return np.stack(outcomes, axis=-1)


class PosteriorStatistics(Statistics):
    """The statistics of the `kept` supersamples under a prior.

    Ln and I1 are means over single examples, so sums over the grid give them. All else is of pairs
    drawn from the posterior, which count as further pairs, and are drawn only if a formula asks.
    """

    posterior: Posterior
    prior: np.ndarray
    kept: np.ndarray | slice

    def __init__(
        self, posterior: Posterior, prior: np.ndarray, kept: np.ndarray | slice = np.s_[:]
    ) -> None:
        vars(self).update(posterior=posterior, prior=prior, kept=kept)
        vars(self).update(gamma=posterior.gamma, n=posterior.mask.shape[2])

    @cached_property
    def drawn(self) -> Statistics:
        posterior, subgroup = self.posterior, self.posterior.runs.in_subgroup
        tables = posterior.tables(self.prior, posterior.quantiles)[self.kept]
        draws = posterior.quantiles.shape[1]
        return Statistics(
            tables,
            example_moment=self.example_moment,
            gamma=self.gamma,
            # With two classes, an example's loss tells its prediction.
            prediction_counts=tables if posterior.runs.has_two_classes else None,
            n=self.n,
            in_subgroup=None if subgroup is None else np.tile(subgroup[self.kept], (1, draws, 1)),
        )

    counts: Any = property(lambda self: self.drawn.counts)
    prediction_counts: Any = property(lambda self: self.drawn.prediction_counts)
    in_subgroup: Any = property(lambda self: self.drawn.in_subgroup)
    example_moment: Any = property(lambda self: self._mean(self._rates**2))

    @cached_property
    def train_error(self) -> np.ndarray:
        return self._mean(self._rates)

    @property
    def mean_side_information(self) -> np.ndarray:
        return self._mean(self.posterior.likelihood.side_information)

    @property
    def _rates(self) -> np.ndarray:
        return self.posterior.likelihood.trained.rates[:, None]

    def _mean(self, on_grid: np.ndarray) -> np.ndarray:
        means = self.posterior.means(self.prior, on_grid)
        return means.mean((1, 2), where=self.posterior.fitted.reshape(means.shape))[self.kept]


@dataclass(frozen=True)
class Binomial:
    """The likelihood of one of the two rates of every example. Equal counts share a row of it."""

    rates: np.ndarray
    """The grid. It is even in arcsin sqrt(rate), in which a count is equally precise everywhere."""
    likelihood: np.ndarray
    """(row, rate), up to a factor for each row."""
    row: np.ndarray
    """(example,): its row of the likelihood."""
    counts: np.ndarray
    """(2, row): the errors and the trials."""

    @classmethod
    def of(cls, errors: np.ndarray, trials: np.ndarray, masks: int) -> "Binomial":
        points = np.clip(round(GRID_DENSITY * masks**0.5), FEWEST_POINTS, MOST_POINTS)
        # Without any error the rate is 0, which a fit on the whole grid would only approach.
        rates = np.sin(np.linspace(0, np.pi / 2, points)) ** 2 if errors.any() else np.zeros(1)
        codes, row = np.unique(trials * (masks + 1) + errors, return_inverse=True)
        counts = np.array(np.divmod(codes, masks + 1)[::-1])
        return cls(rates, _likelihood(counts, rates), row, counts)

    def binned(self, bins: float) -> "Binomial":
        """The examples whose observed rates fall in one bin share their mean counts."""
        errors, trials = self.counts[:, self.row]
        angle = np.arcsin(np.sqrt(errors / np.maximum(trials, 1)))
        row = np.unique(np.ceil(angle * bins / (np.pi / 2)), return_inverse=True)[1]
        counts = np.array([np.bincount(row, each) for each in (errors, trials)]) / np.bincount(row)
        return replace(self, likelihood=_likelihood(counts, self.rates), row=row, counts=counts)


def _likelihood(counts: np.ndarray, rates: np.ndarray) -> np.ndarray:
    errors, trials = counts[..., None]
    logs = xlogy(errors, rates) + xlog1py(trials - errors, -rates)
    return np.exp(logs - logs.max(1, keepdims=True)) + NEGLIGIBLE_PROBABILITY


class Likelihood:
    """The likelihood of (p, q) for each example. Examples with the same counts share a pattern."""

    def __init__(self, trained: Binomial, held_out: Binomial, masks: int) -> None:
        self.trained, self.held_out, self.masks = trained, held_out, masks
        width = len(held_out.likelihood)
        codes, self.pattern = np.unique(trained.row * width + held_out.row, return_inverse=True)
        self.rows, self.columns = np.divmod(codes, width)
        self._held_out_by_pattern = held_out.likelihood[self.columns]

    @cached_property
    def _binned(self) -> "Likelihood":
        """For the fit of the prior, whose time would else grow faster than the masks do."""
        if self.masks <= MOST_MASKS_UNBINNED:
            return self
        bins = BIN_DENSITY * self.masks**0.5
        return Likelihood(self.trained.binned(bins), self.held_out.binned(bins), self.masks)

    @cached_property
    def side_information(self) -> np.ndarray:
        """I(L; U) at each point (p, q) of the grid."""
        rates = np.stack(np.meshgrid(self.trained.rates, self.held_out.rates, indexing="ij"), -1)
        return information(np.stack([1 - rates, rates], -1))

    def marginal(self, prior: np.ndarray) -> np.ndarray:
        """(pattern,): the marginal likelihood under a prior (p, q)."""
        over_p = (self.trained.likelihood @ prior).take(self.rows, axis=0)
        return np.einsum("kq,kq->k", over_p, self._held_out_by_pattern)

    def fitted_prior(
        self, examples: np.ndarray | slice, tilt: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """The weights (p, q) that maximise the penalised likelihood, by EM from equal weights.

        The steps have momentum in the logarithms of the weights. `tilt` is a further penalty on
        each point of the grid.
        """
        trained, held_out = (binned := self._binned).trained, binned.held_out
        patterns = binned.pattern[examples]
        shares = np.bincount(patterns, minlength=len(binned.rows)) / len(patterns)
        shape = len(trained.likelihood), len(held_out.likelihood)
        ratios = csr_array((np.ones(len(shares)), (binned.rows, binned.columns)), shape)
        excess = trained.rates[:, None] - held_out.rates
        unequal = np.interp(self.masks, [30, 1000], [0, UNEQUAL_PENALTY])
        penalty = WORSE_IN_TRAINING_PENALTY * (excess > 0) + unequal * (excess != 0) + tilt
        prior, step = np.full(penalty.shape, 1 / penalty.size), np.ones(penalty.shape)
        for k in range(EM_STEPS if prior.size > 1 else 0):
            ratios.data = shares / binned.marginal(prior)
            gain = trained.likelihood.T @ (ratios @ held_out.likelihood)
            plain = gain / (1 + penalty - np.vdot(penalty, prior))
            step = np.maximum(step ** (k / (k + MOMENTUM_DELAY)) * plain, NEGLIGIBLE_PROBABILITY)
            prior = prior * step + NEGLIGIBLE_PROBABILITY
            prior /= prior.sum()
        return prior

    def posterior_mean(self, prior: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(example,): the posterior mean of a function whose `values` on the grid are given."""
        return (self.marginal(prior * values) / self.marginal(prior))[self.pattern]

    def posterior_rates(
        self, prior: np.ndarray, quantiles: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rates p and q of each example, at quantiles (2, draw, example) of its posterior.

        The first quantile picks q from its marginal, and the second picks p given q.
        """
        trained = self.trained
        of_q = (trained.likelihood @ prior)[self.rows] * self._held_out_by_pattern
        q = _inverse_cdf(of_q, self.pattern, quantiles[0])
        used, which = np.unique(trained.row * prior.shape[1] + q, return_inverse=True)
        row, column = np.divmod(used, prior.shape[1])
        p = _inverse_cdf(trained.likelihood[row] * prior.T[column], which, quantiles[1])
        return trained.rates[p], self.held_out.rates[q]


def _inverse_cdf(weights: np.ndarray, row: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """For each quantile, its column in the distribution that its `row` of `weights` holds."""
    sums = weights.cumsum(1)
    ladder = sums / sums[:, -1:] + np.arange(len(weights))[:, None]
    found = np.searchsorted(ladder.ravel(), row + quantiles, side="right") - row * weights.shape[1]
    return np.minimum(found, weights.shape[1] - 1)


def _arcsine_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """|arcsin sqrt p - arcsin sqrt q|. For near rates it is sqrt(2 x the example's information)."""
    return np.abs(np.arcsin(np.sqrt(first)) - np.arcsin(np.sqrt(second)))


def _latin_hypercube(strata: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Two independent uniform numbers for each item. Within a stratum, each is evenly spaced."""
    _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    starts, uniforms = sizes.cumsum() - sizes, np.empty((2, len(strata)))
    for row in uniforms:
        order = np.argsort(stratum + generator.random(len(strata)))
        row[order] = np.arange(len(strata)) - starts[stratum[order]]
        row[:] = (row + generator.random(len(sizes))[stratum]) / sizes[stratum]
    return uniforms
