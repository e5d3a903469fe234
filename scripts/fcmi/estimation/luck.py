"""95% intervals for new data, from the luck of the pool's rows, of the draws and of the runs.

docs/bounds.md gives the method, and the measurements behind its constants.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from fcmi.estimation.estimate import Estimate
from fcmi.estimation.scopes import Runs

ON_OTHERS = 1.4**2
"""On the variance of a row's terms, which miss its effect on the other rows' losses."""
TRUST = 8
"""The terms count for as much as so many further supersamples."""
MOST_OVERLAP = 0.9


@dataclass(frozen=True)
class Error:
    """Of an estimate, as one of the population's value."""

    variance: float
    freedom: float
    pool: float = 0.0
    """The part of the variance that no further supersample or run would lessen."""
    noise: float = 0.0
    """The part that further masks would remove."""
    skew: float = 0.0
    """How fast the variance grows with the value, as that of a count of rare errors does."""

    @property
    def margin(self) -> float:
        return float(stdtrit(self.freedom, 0.975) * np.sqrt(self.variance))

    @property
    def margins(self) -> tuple[float, float]:
        """Down and up, as in Wilson's interval."""
        shift = 1.96**2 * self.skew / 2
        half = float(np.hypot(self.margin, shift))
        return half - shift, half + shift


UNKNOWN = Error(np.nan, 1)


@dataclass(frozen=True)
class Luck:
    """Of one store's runs, or of two that share their supersamples and masks."""

    stores: Sequence[Runs]

    @cached_property
    def _chosen(self) -> np.ndarray:
        runs = self.stores[0]
        return np.ones_like(runs.loss[:, 0], bool) if runs.chosen is None else runs.chosen

    @cached_property
    def _examples(self) -> np.ndarray:
        """(supersample, pair, side). One outside the subgroup is taken as drawn only once."""
        distinct = -1 - np.arange(self._chosen.size).reshape(self._chosen.shape)
        example = self.stores[0].example
        return distinct if example is None else np.where(self._chosen, example, distinct)

    @cached_property
    def _clusters(self) -> "Clusters":
        return Clusters(self._examples.reshape(-1, 2))

    @cached_property
    def rows(self) -> int:
        """How many of the pool's were drawn."""
        return len(np.unique(self._examples[self._chosen]))

    @property
    def unseen(self) -> float:
        """So large a share of new data could be unlike every row that was drawn."""
        return 1 - 0.05 ** (1 / self.rows) if self.stores[0].is_zero_one else 0.0

    @cached_property
    def _errors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of the training and test errors, which are plain means, so that runs have terms too.

        Their terms by pair, and their covariances from the runs' luck: with the pairs of a run
        taken as independent, and as they are.
        """
        chosen, cells = self._chosen, []
        for runs in self.stores:
            for bit in (runs.mask, 1 - runs.mask):
                weight = np.where(bit, chosen[:, None, :, 1], chosen[:, None, :, 0])
                loss = np.where(bit, runs.loss[..., 1], runs.loss[..., 0]) * weight
                total = weight.sum((1, 2), keepdims=True)
                mean = loss.sum((1, 2), keepdims=True) / total
                cells.append((loss - mean * weight) / (total * len(loss)))
        by_cell, masks = np.stack(cells), cells[0].shape[1]
        by_pair = by_cell.sum(2)
        by_cell -= by_pair[:, :, None] / masks
        apart, together = (a.reshape(len(a), -1) for a in (by_cell, by_cell.sum(3)))
        scale = masks / (masks - 1)
        return (
            by_pair.reshape(len(cells), -1),
            scale * apart @ apart.T,
            scale * together @ together.T,
        )

    def error(self, estimate: Estimate) -> Error:
        if estimate.terms is None:
            return self._from_overlap(estimate)
        if self.rows < 2:
            return UNKNOWN
        supersamples, masks, _ = self.stores[0].mask.shape
        terms = estimate.terms.ravel() * np.sqrt(self.rows / (self.rows - 1))
        single = terms @ terms
        total = max(self._clusters.moment(terms, 2), single)
        noise, of_runs = self._noise(terms)
        of_rows = ON_OTHERS * (total - noise)
        pool = min(ON_OTHERS * self._shared(total, single), of_rows)
        # The spread over supersamples sees all but the luck of the pool.
        seen = max(len(estimate.scatter) - 1, 0)
        share = seen / (seen + TRUST)
        parts = [
            (pool + (1 - share) * (of_rows - pool + noise), self.rows - 1),
            ((1 - share) * of_runs, supersamples * (masks - 1)),
            *([(share * estimate.standard_error**2, seen)] if seen else []),
        ]
        skew = self._clusters.moment(terms, 3) / total if total > 1e-20 else 0.0
        return Error(*summed(parts), pool, noise + of_runs, skew)

    def _shared(self, total: float, single: float) -> float:
        """The covariance of two supersamples. For a lone one, by the share of the pool it holds."""
        if (count := len(self._examples)) > 1:
            return (total - single) * count / (count - 1)
        example = self.stores[0].example
        return 0.0 if example is None else total * example.size / (int(example.max()) + 1)

    def _noise(self, terms: np.ndarray) -> tuple[float, float]:
        """The masks' part of the terms' variance, and the further variance of whole runs.

        Both are those of the mixture of the two errors that is most like the terms.
        """
        by_pair, apart, together = self._errors
        # Where the terms leave it open, it is the gap, or the difference of two gaps.
        gap = np.array([1, -1, -1, 1][-len(by_pair) :])
        products, rest = by_pair @ by_pair.T, by_pair @ (terms - gap @ by_pair)
        mixture = gap + np.linalg.solve(products + np.eye(len(gap)) * _tiny(products), rest)
        fitted, alone = np.square(mixture @ by_pair).sum(), mixture @ apart @ mixture
        share = min(alone / fitted, 1) if fitted > 1e-20 else 0.0
        return share * (terms @ terms), max(mixture @ together @ mixture - alone, 0)

    def _from_overlap(self, estimate: Estimate) -> Error:
        """Without terms: supersamples vary less than new data, by the share of common rows."""
        count, times = estimate.supersamples, np.unique(self._examples, return_counts=True)[1]
        overlap = times @ (times - 1) / (times.sum() * max(count - 1, 1))
        if count < 2 or overlap > MOST_OVERLAP:
            return UNKNOWN
        pool = estimate.std**2 * overlap / (1 - overlap)
        return Error(estimate.standard_error**2 + pool, len(estimate.scatter) - 1, pool)

    def covariance(self, terms: np.ndarray, other: "Luck", others: np.ndarray) -> float:
        """Of two estimates from other draws of the same pool."""
        both = Clusters(np.concatenate([luck._examples.reshape(-1, 2) for luck in (self, other)]))
        plus, minus = (np.concatenate([terms.ravel(), s * others.ravel()]) for s in (1, -1))
        return ON_OTHERS * (both.moment(plus, 2) - both.moment(minus, 2)) / 4


class Clusters:
    """Pairs (pair, side) of rows. Those that share a row share their luck."""

    def __init__(self, pairs: np.ndarray) -> None:
        rows, index = np.unique(pairs, return_inverse=True)
        self.row = np.sort(index.reshape(pairs.shape))
        self.pair = np.unique(self.row @ [len(rows), 1], return_inverse=True)[1]

    def moment(self, terms: np.ndarray, power: int) -> float:
        """The second or third of the terms' sum. Summing by row counts each pair twice."""
        by_row = np.bincount(self.row.ravel(), terms.repeat(2))
        return float((by_row**power).sum() - (np.bincount(self.pair, terms) ** power).sum())


def _tiny(products: np.ndarray) -> float:
    return 1e-9 * products.trace() + 1e-20


def summed(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """Variances with their degrees of freedom, added by Satterthwaite's rule."""
    variance = sum(part for part, _ in parts)
    if not variance > 1e-20:
        return variance, np.inf
    return variance, 1 / sum((part / variance) ** 2 / freedom for part, freedom in parts)
