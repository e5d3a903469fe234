"""Count tables of (mask bit, statistic), and the information in them. All in nats."""

import numpy as np
from scipy.special import rel_entr


def count(
    mask: np.ndarray, outcome: np.ndarray, size: int, weight: np.ndarray | None = None
) -> np.ndarray:
    """The one counting kernel: tables (supersample, pair, bit, outcome), summed over runs.

    `mask` is (supersample, run, pair), and `outcome` holds integers below `size`. A leading axis
    on `outcome` and `weight` spreads each run over several outcomes.
    """
    supersamples, _, pairs = mask.shape
    table = np.arange(supersamples * pairs).reshape(supersamples, 1, pairs)
    cell = (2 * table + mask) * size + outcome
    weights = None if weight is None else weight.ravel()
    counts = np.bincount(cell.ravel(), weights, minlength=supersamples * pairs * 2 * size)
    return counts.reshape(supersamples, pairs, 2, size)


def loss_outcomes(loss: np.ndarray) -> tuple[np.ndarray, int, np.ndarray | None]:
    """Arguments to `count` for the outcome 2 L0 + L1, from losses (supersample, run, pair, side).

    A loss between 0 and 1 stands for a coin with that mean, which keeps the gap.
    """
    if loss.dtype == bool:
        return 2 * loss[..., 0].astype(np.int8) + loss[..., 1], 4, None
    return np.arange(4).reshape(4, 1, 1, 1), 4, loss_chances(loss)


def loss_chances(loss: np.ndarray) -> np.ndarray:
    """(outcome, supersample, run, pair), for two independent coins with the losses as means."""
    first, second = (np.stack([1 - loss[..., side], loss[..., side]]) for side in (0, 1))
    return (first[:, None] * second).reshape(4, *loss.shape[:-1])


def prediction_outcomes(prediction: np.ndarray) -> tuple[np.ndarray, int]:
    """Arguments to `count` for a pair's two predictions.

    Outcomes are numbered within each pair, so a table never has more columns than there are runs.
    """
    both = prediction[..., 0].astype(np.int64) << 32 | prediction[..., 1]
    order = both.argsort(axis=1)
    ordered = np.take_along_axis(both, order, axis=1)
    rank = np.cumsum(np.diff(ordered, axis=1, prepend=ordered[:, :1]) != 0, axis=1)
    outcome = np.empty_like(rank)
    np.put_along_axis(outcome, order, rank, axis=1)
    return outcome, int(rank.max()) + 1


def joint_and_product(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """P and Q, the product of its marginals, for tables in the last two axes."""
    rows, columns = np.einsum("...ij->...i", counts), np.einsum("...ij->...j", counts)
    total = np.einsum("...i->...", rows)[..., None, None]
    return counts / total, rows[..., None] * columns[..., None, :] / total**2


def information(counts: np.ndarray) -> np.ndarray:
    """The plug-in mutual information of each table."""
    return _total(rel_entr(*joint_and_product(counts)))


def hellinger_information(counts: np.ndarray) -> np.ndarray:
    """f-information for f(x) = (sqrt x - 1)^2. An empty cell adds its Q."""
    p, q = joint_and_product(counts)
    return _total((np.sqrt(p) - np.sqrt(q)) ** 2)


def jensen_shannon_information(counts: np.ndarray) -> np.ndarray:
    """f-information for f(x) = x ln(2x / (1 + x)) + ln(2 / (1 + x)). An empty cell adds Q ln 2."""
    p, q = joint_and_product(counts)
    return _total(rel_entr(p, (p + q) / 2) + rel_entr(q, (p + q) / 2))


def _total(cells: np.ndarray) -> np.ndarray:
    """The sum over each table. Rounding error about zero is removed: a root would magnify it."""
    total = np.einsum("...ij->...", cells)
    return np.where(total > 1e-14, total, 0.0)
