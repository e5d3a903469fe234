"""Bounds that are defined by an optimum or a largest root. Each is one monotone bisection.

A general optimiser is no substitute: on some inputs it stops far from the optimum.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import rel_entr

LN2 = np.log(2)


def largest(
    holds: Callable[[np.ndarray], np.ndarray], low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """The largest x in [low, high] at which `holds`, which is true up to some point."""
    for _ in range(56):
        middle = (low + high) / 2
        below = holds(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low


def binary_divergence(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def fast_rate_gap(train_error: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The least C1 Ln + I1 / C2 with exp(2 C2) + exp(-2 C2 (1 + C1)) <= 2."""

    def holds(test_error: np.ndarray) -> np.ndarray:
        middle = (train_error + test_error) / 2
        return rel_entr(train_error, middle) + rel_entr(test_error, middle) < 2 * information

    weighted_bound = train_error + 4 * information + 4 * np.sqrt(train_error * information)
    return _largest_gap(holds, train_error, weighted_bound, information)


def binary_kl_gap(train_error: np.ndarray, information: np.ndarray) -> np.ndarray:
    """q - Ln for the largest q <= 1 with kl(Ln, (Ln + q) / 2) <= I2."""

    def holds(test_error: np.ndarray) -> np.ndarray:
        return binary_divergence(train_error, (train_error + test_error) / 2) <= information

    return _largest_gap(holds, train_error, np.ones_like(train_error), information)


def binary_js_gap(train_error: np.ndarray, information: np.ndarray) -> np.ndarray:
    """q - Ln for the largest q <= 1 whose Jensen-Shannon divergence from Ln is at most I1."""

    def holds(test_error: np.ndarray) -> np.ndarray:
        middle = (train_error + test_error) / 2
        both = binary_divergence(train_error, middle) + binary_divergence(test_error, middle)
        return both <= 2 * information

    return _largest_gap(holds, train_error, np.ones_like(train_error), information)


def _largest_gap(
    holds: Callable[[np.ndarray], np.ndarray],
    train_error: np.ndarray,
    highest: np.ndarray,
    information: np.ndarray,
) -> np.ndarray:
    """The largest test error at which `holds`, less the training error."""
    return np.where(information > 0, largest(holds, train_error, highest) - train_error, 0.0)


def linear_gap(train_error: np.ndarray, information: np.ndarray) -> np.ndarray:
    """The least (b - 1) Ln + I2 / a with a (1 - b) + (exp(a) - 1 - a)(1 + b^2) <= 0.

    For each a the least b solves a quadratic, which has roots up to a = 0.365342. The objective
    falls with a while Ln b'(a) < I2 / a^2.
    """

    def least_b(a: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        c = np.expm1(a) - a
        root = np.sqrt(np.maximum(a**2 - 4 * c * (a + c), 0))
        return 2 * (a + c) / (a + root), root

    def falls(a: np.ndarray) -> np.ndarray:
        b, root = least_b(a)
        return train_error * a**2 * (1 - b + np.expm1(a) * (1 + b**2)) < information * root

    a = largest(falls, np.full(train_error.shape, 1e-12), np.full(train_error.shape, 0.5))
    return np.where(information > 0, (least_b(a)[0] - 1) * train_error + information / a, 0.0)
