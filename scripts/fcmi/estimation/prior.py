"""The distribution of error rates over examples, fitted by maximum likelihood on a grid.

An example has one error rate when it is trained on and another when it is held out. Its data are
two binomial counts. docs/bounds.md gives the method and the reasons for its constants.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlog1py, xlogy

POINTS_A_ROOT_MASK = 4.5
"""A rate is measured to about 1 / sqrt(masks), so the grid has this many points for each root."""
FEWEST_POINTS, MOST_POINTS = 25, 120
STEPS = 1000
PENALTY = 0.03
"""Taken from the mean log likelihood, times the weight on erring more when trained on."""
UNEQUAL_PENALTY = 0.1
"""The same, for any two unequal rates. It grows from 0 at 30 masks to this at 1,000."""
NEGLIGIBLE = 1e-100


def rate_grid(masks: int, errors: np.ndarray) -> np.ndarray:
    """Evenly spaced in arcsin sqrt, in which a count is equally precise everywhere."""
    if not errors.any():
        return np.zeros(1)  # The fit would only approach this.
    points = np.clip(round(POINTS_A_ROOT_MASK * masks**0.5), FEWEST_POINTS, MOST_POINTS)
    return np.sin(np.linspace(0, np.pi / 2, points)) ** 2


@dataclass(frozen=True)
class Counts:
    """One of the two counts of every example. Equal counts share a row of the likelihood."""

    rates: np.ndarray
    likelihood: np.ndarray
    """(row, rate), up to a factor for each row."""
    row: np.ndarray
    """(example,)."""

    @classmethod
    def of(cls, errors: np.ndarray, trials: np.ndarray, masks: int) -> "Counts":
        rates = rate_grid(masks, errors)
        codes, row = np.unique(trials * (masks + 1) + errors, return_inverse=True)
        trials, errors = np.divmod(codes[:, None], masks + 1)
        logs = xlogy(errors, rates) + xlog1py(trials - errors, -rates)
        return cls(rates, np.exp(logs - logs.max(1, keepdims=True)) + NEGLIGIBLE, row)


class Likelihood:
    """Of the rates, for some examples. Those with the same two counts are of one kind."""

    def __init__(self, trained: Counts, held_out: Counts, masks: int) -> None:
        self.trained, self.held_out, self.masks = trained, held_out, masks
        width = len(held_out.likelihood)
        codes, self.kind = np.unique(trained.row * width + held_out.row, return_inverse=True)
        self.rows, self.columns = np.divmod(codes, width)

    @cached_property
    def _held_out_by_kind(self) -> np.ndarray:
        return self.held_out.likelihood[self.columns]

    def evidence(self, prior: np.ndarray) -> np.ndarray:
        """(kind,): the likelihood summed over the grid with these weights."""
        partial = (self.trained.likelihood @ prior).take(self.rows, axis=0)
        return np.einsum("kq,kq->k", partial, self._held_out_by_kind)

    def fitted_prior(
        self, examples: np.ndarray | slice, tilt: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """(rate when trained on, rate when held out): weights, by EM steps from equal ones.

        `tilt` is a further penalty on each point of the grid.
        """
        trained, held_out = self.trained, self.held_out
        shares = np.bincount(self.kind[examples], minlength=len(self.rows)) / len(
            self.kind[examples]
        )
        shape = len(trained.likelihood), len(held_out.likelihood)
        ratios = csr_array((np.ones(len(shares)), (self.rows, self.columns)), shape)
        excess = trained.rates[:, None] - held_out.rates
        unequal = np.interp(self.masks, [30, 1000], [0, UNEQUAL_PENALTY])
        penalty = PENALTY * (excess > 0) + unequal * (excess != 0) + tilt
        prior = np.full(penalty.shape, 1 / penalty.size)
        for _ in range(STEPS if prior.size > 1 else 0):
            ratios.data = shares / self.evidence(prior)
            gain = trained.likelihood.T @ (ratios @ held_out.likelihood)
            prior = prior * gain / (1 + penalty - np.vdot(penalty, prior)) + NEGLIGIBLE
            prior /= prior.sum()
        return prior

    def posterior_mean(self, prior: np.ndarray, values: np.ndarray) -> np.ndarray:
        """(example,), of values on the grid."""
        return (self.evidence(prior * values) / self.evidence(prior))[self.kind]

    def posterior_rates(
        self, prior: np.ndarray, quantiles: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two rates of each example, at quantiles (2, draw, example) of its posterior.

        The first quantile picks the rate when held out, and the second the other rate, given that.
        """
        trained = self.trained
        marginal = (trained.likelihood @ prior)[self.rows] * self._held_out_by_kind
        held_out = _at_quantiles(marginal, self.kind, quantiles[0])
        used, which = np.unique(trained.row * prior.shape[1] + held_out, return_inverse=True)
        row, column = np.divmod(used, prior.shape[1])
        given = trained.likelihood[row] * prior.T[column]
        return trained.rates[_at_quantiles(given, which, quantiles[1])], self.held_out.rates[
            held_out
        ]


def _at_quantiles(weights: np.ndarray, row: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """For each quantile, its column in that row of `weights`."""
    sums = weights.cumsum(1)
    ladder = sums / sums[:, -1:] + np.arange(len(weights))[:, None]
    found = np.searchsorted(ladder.ravel(), row + quantiles, side="right") - row * weights.shape[1]
    return np.minimum(found, weights.shape[1] - 1)
