"""What the formulas need to know of a group of count tables, each part computed once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fcmi.estimation.counts import information

# The four outcomes (L0, L1) are 00, 01, 10 and 11. These merge them into smaller statistics.
TO_DIFFERENCE = np.array([[0, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]], float)  # D = -1, 0, 1
TO_SIDE = np.array([[[1, 0], [1, 0], [0, 1], [0, 1]], [[1, 0], [0, 1], [1, 0], [0, 1]]], float)
TRAINING_LOSS = np.array([[0, 0, 1, 1], [0, 1, 0, 1]], float)  # By mask bit and outcome.


@dataclass(frozen=True)
class Statistics:
    """Per-pair values are (estimate, pair), and the others (estimate,).

    An estimate is a supersample in the conditional scope, and a set of them in the other two.
    """

    counts: np.ndarray
    """(estimate, pair, bit, outcome), with the outcome 2 L0 + L1."""
    run_moment: np.ndarray
    """The mean square of a run's training error."""
    example_moment: np.ndarray
    """The mean square of an example's mean loss when trained on, weighted as Ln is."""
    gamma: float = 1.0
    prediction_counts: np.ndarray | None = None

    def _per_pair(self, values: np.ndarray) -> np.ndarray:
        """The mean in each table of `values`, given by bit and outcome."""
        cells = self.counts.reshape(*self.counts.shape[:2], 8)
        return cells @ values.ravel() / (cells @ np.ones(8))

    @cached_property
    def train_error(self) -> np.ndarray:
        """Ln."""
        return self._per_pair(TRAINING_LOSS).mean(-1)

    @cached_property
    def test_error(self) -> np.ndarray:
        """Lmu."""
        return self._per_pair(TRAINING_LOSS[::-1]).mean(-1)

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
        assert self.prediction_counts is not None
        return information(self.prediction_counts)

    @property
    def mean_side_information(self) -> np.ndarray:
        """I1: the mean of I(L; U) over pairs and sides."""
        return self.side_information.mean((1, 2))

    @property
    def mean_loss_information(self) -> np.ndarray:
        """I2: the mean of I(L0, L1; U) over pairs."""
        return self.loss_information.mean(1)


def _merged(counts: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    return (counts.reshape(-1, 4) @ outcomes).reshape(*counts.shape[:-1], -1)
