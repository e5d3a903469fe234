"""What the formulas need to know of a group of count tables, each part computed once."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from fcmi.errors import FcmiError
from fcmi.estimation.counts import information

# The four outcomes (L0, L1) are 00, 01, 10 and 11. These merge them into smaller statistics.
TO_DIFFERENCE = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]], float)  # D = -1, 0, 1
TO_SIDE = np.array([[[1, 0], [1, 0], [0, 1], [0, 1]], [[1, 0], [0, 1], [1, 0], [0, 1]]], float)
TRAINING_LOSS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], float)  # By mask bit and outcome.


class Unavailable(FcmiError):
    """A formula asked for a statistic that this estimate does not have."""


@dataclass(frozen=True)
class Statistics:
    """What a bound is a function of. Per-pair values are (estimate, pair), the others (estimate,).

    An estimate is a supersample in the conditional scope, and a set of them in the other two.
    The pair axis has length 1 when pooled, and holds many draws of each pair when corrected. So
    take means over it, not sums, and take the size of the training set from `n`.
    """

    counts: np.ndarray
    """(estimate, pair, bit, outcome), with the outcome 2 L0 + L1."""
    run_moments: np.ndarray | None = None
    example_moment: np.ndarray = field(default_factory=lambda: np.zeros(1))
    """The mean square of an example's mean loss when trained on, weighted as Ln is."""
    gamma: float = 1.0
    prediction_counts: np.ndarray | None = None
    n: int = 0
    chosen: np.ndarray | None = None
    """(estimate, pair, side): the examples of a subgroup. Ln, Lmu and I1 are then of those."""

    BY_PAIR: ClassVar = ("counts", "prediction_counts", "chosen")

    @property
    def run_moment(self) -> np.ndarray:
        """The mean square of a run's training error."""
        if self.run_moments is None:
            raise Unavailable("it needs whole runs, not only each pair's losses")
        return self.run_moments

    def _per_pair(self, values: np.ndarray) -> np.ndarray:
        """The mean in each table of `values`, given by bit and outcome."""
        cells = self.counts.reshape(*self.counts.shape[:2], 8)
        return cells @ values.ravel() / (cells @ np.ones(8))

    def _mean_loss(self, sides: slice) -> np.ndarray:
        """Of the side that each bit picks, in this order."""
        if self.chosen is None:
            return self._per_pair(TRAINING_LOSS[sides]).mean(-1)
        counted = (
            self.counts / self.counts.sum((2, 3), keepdims=True) * self.chosen[..., sides, None]
        )
        return (counted * TRAINING_LOSS[sides]).mean((1, 2, 3)) / counted.mean((1, 2, 3))

    @cached_property
    def train_error(self) -> np.ndarray:
        """Ln."""
        return self._mean_loss(np.s_[:])

    @cached_property
    def test_error(self) -> np.ndarray:
        """Lmu."""
        return self._mean_loss(np.s_[::-1])

    @cached_property
    def pair_gap(self) -> np.ndarray:
        """E[(-1)^U D] for each pair."""
        return self._per_pair(TRAINING_LOSS[::-1] - TRAINING_LOSS)

    @cached_property
    def squared_difference(self) -> np.ndarray:
        """E[D^2] for each pair."""
        return self._per_pair(np.array([[0.0, 1, 1, 0]] * 2))

    @cached_property
    def difference_counts(self) -> np.ndarray:
        return _merged(self.counts, TO_DIFFERENCE)

    @cached_property
    def difference_information(self) -> np.ndarray:
        """I(D; U) for each pair."""
        return information(self.difference_counts)

    @cached_property
    def loss_information(self) -> np.ndarray:
        """I(L0, L1; U) for each pair."""
        return information(self.counts)

    @cached_property
    def side_information(self) -> np.ndarray:
        """I(L0; U) and I(L1; U): (estimate, pair, side)."""
        return np.stack([information(_merged(self.counts, side)) for side in TO_SIDE], axis=-1)

    @cached_property
    def prediction_information(self) -> np.ndarray:
        """I(both predictions; U) for each pair."""
        if self.prediction_counts is None:
            raise Unavailable(
                "it needs predictions, in the conditional scope; to be corrected, of two classes"
            )
        return information(self.prediction_counts)

    @property
    def mean_side_information(self) -> np.ndarray:
        """I1: the mean of I(L; U) over pairs and sides."""
        return self.over_examples(self.side_information)

    def over_examples(self, values: np.ndarray) -> np.ndarray:
        """The mean of values (estimate, pair, side)."""
        if self.chosen is None:
            return values.mean((1, 2))
        return (values * self.chosen).mean((1, 2)) / self.chosen.mean((1, 2))

    @property
    def mean_loss_information(self) -> np.ndarray:
        """I2: the mean of I(L0, L1; U) over pairs."""
        return self.loss_information.mean(1)


def _merged(counts: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return (counts.reshape(-1, 4) @ outcomes).reshape(*counts.shape[:-1], -1)
