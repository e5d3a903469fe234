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


def fast_rate_gap(ln: np.ndarray, i1: np.ndarray) -> np.ndarray:
    """The least C1 Ln + I1 / C2 with exp(2 C2) + exp(-2 C2 (1 + C1)) <= 2."""

    def holds(q: np.ndarray) -> np.ndarray:
        return rel_entr(ln, (ln + q) / 2) + rel_entr(q, (ln + q) / 2) < 2 * i1

    return _excess(holds, ln, ln + 4 * i1 + 4 * np.sqrt(ln * i1), i1)


def binary_kl_gap(ln: np.ndarray, i2: np.ndarray) -> np.ndarray:
    """q - Ln for the largest q <= 1 with kl(Ln, (Ln + q) / 2) <= I2."""
    return _excess(lambda q: binary_divergence(ln, (ln + q) / 2) <= i2, ln, np.ones_like(ln), i2)


def binary_js_gap(ln: np.ndarray, i1: np.ndarray) -> np.ndarray:
    """q - Ln for the largest q <= 1 whose Jensen-Shannon divergence from Ln is at most I1."""

    def holds(q: np.ndarray) -> np.ndarray:
        return binary_divergence(ln, (ln + q) / 2) + binary_divergence(q, (ln + q) / 2) <= 2 * i1

    return _excess(holds, ln, np.ones_like(ln), i1)


def _excess(
    holds: Callable[[np.ndarray], np.ndarray], ln: np.ndarray, high: np.ndarray, info: np.ndarray
) -> np.ndarray:
    return np.where(info > 0, largest(holds, ln, high) - ln, 0.0)


def linear_gap(ln: np.ndarray, i2: np.ndarray) -> np.ndarray:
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
        return ln * a**2 * (1 - b + np.expm1(a) * (1 + b**2)) < i2 * root

    a = largest(falls, np.full(ln.shape, 1e-12), np.full(ln.shape, 0.5))
    return np.where(i2 > 0, (least_b(a)[0] - 1) * ln + i2 / a, 0.0)
