"""Every bound on the gap, each declared once with its scopes and conditions.

H21 is Harutyunyan et al. (2021), WM23 is Wang and Mao (2023), and HD22 is Hellström and Durisi
(2022). docs/bounds.md has the formulas side by side.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fcmi.estimation import inversions
from fcmi.estimation.counts import hellinger_information, jensen_shannon_information
from fcmi.estimation.inversions import LN2
from fcmi.estimation.scopes import SCOPES, Runs
from fcmi.estimation.statistics import Statistics

Formula = Callable[[Statistics], np.ndarray]
Condition = Callable[[Runs], str | None]
"""Gives the reason why it fails, if it does."""


@dataclass(frozen=True)
class Bound:
    formula: Formula
    scopes: tuple[str, ...]
    conditions: tuple[Condition, ...]
    remark: str = ""
    across_supersamples: Formula | None = None
    """For a formula that gives one value, and then one for each supersample left out: what it is on
    a single supersample."""
    least: float = 0.0

    def objection(self, runs: Runs) -> str | None:
        return next(filter(None, (condition(runs) for condition in self.conditions)), None)


BOUNDS: dict[str, Bound] = {}


def bound(
    *conditions: Condition, scopes: tuple[str, ...] = SCOPES, **details: Any
) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        BOUNDS[formula.__name__] = Bound(formula, scopes, conditions, **details)
        return formula

    return register


def has_predictions(runs: Runs) -> str | None:
    return "needs predicted classes that determine the loss" if runs.prediction is None else None


def zero_one_loss(runs: Runs) -> str | None:
    return None if runs.is_zero_one else "needs a loss that is 0 or 1"


def interpolates(runs: Runs) -> str | None:
    return "needs a training error of 0" if runs.trained_loss.any() else None


@bound(has_predictions, scopes=("conditional",))
def fcmi(s: Statistics) -> np.ndarray:
    """H21, corollary 2. Without the supersample's labels, predictions do not fix the loss."""
    return np.sqrt(2 * s.prediction_information).mean(1)


@bound()
def ecmi(s: Statistics) -> np.ndarray:
    """HD22: the evaluated CMI, of the two losses."""
    return np.sqrt(2 * s.loss_information).mean(1)


@bound()
def loss_difference(s: Statistics) -> np.ndarray:
    """WM23 (1) when conditional, and (2) when unconditional."""
    return np.sqrt(2 * s.difference_information).mean(1)


@bound(scopes=("conditional",), across_supersamples=loss_difference)
def loss_difference_cmi(s: Statistics) -> np.ndarray:
    """WM23 (1), right-hand form, with the mean over supersamples inside the root."""
    each = s.difference_information
    left_out = np.maximum(each.sum(0) - each, 0) / max(len(each) - 1, 1)
    return np.sqrt(2 * np.vstack([each.mean(0), left_out])).mean(1)


@bound()
def single_loss(s: Statistics) -> np.ndarray:
    """WM23's single-loss bound. Pinsker's inequality would spare the leading 2."""
    return 2 * np.sqrt(2 * s.side_information).mean((1, 2))


@bound(zero_one_loss, interpolates)
def channel(s: Statistics) -> np.ndarray:
    """WM23's channel theorem: an equality, for the expected test error."""
    return s.difference_information.mean(1) / LN2


@bound(interpolates)
def interpolation(s: Statistics) -> np.ndarray:
    """HD22, for learners that fit their training set."""
    return s.mean_loss_information / LN2


@bound()
def weighted(s: Statistics) -> np.ndarray:
    """WM23 (4)."""
    information = s.mean_side_information
    return 4 * information + 4 * np.sqrt(s.train_error * information)


@bound()
def fast_rate(s: Statistics) -> np.ndarray:
    """WM23 (3), at the best constants."""
    return inversions.fast_rate_gap(s.train_error, s.mean_side_information)


@bound(zero_one_loss)
def variance(s: Statistics) -> np.ndarray:
    """WM23 (5)."""
    return fast_rate(s) if s.gamma == 1 else _with_moment(s, s.run_moment)


@bound(zero_one_loss)
def sharpness(s: Statistics) -> np.ndarray:
    """WM23 (6)."""
    return _with_moment(s, s.example_moment)


def _with_moment(s: Statistics, moment: np.ndarray) -> np.ndarray:
    """With c = C1 gamma^2, the fast rate for M + (Ln - M) / gamma^2: least at gamma = 1."""
    spread = np.maximum(s.train_error - moment, 0)
    return inversions.fast_rate_gap(
        s.train_error + spread * (s.gamma**-2 - 1), s.mean_side_information
    )


@bound()
def binary_kl(s: Statistics) -> np.ndarray:
    """HD22's bound on the test error, less the training error."""
    return inversions.binary_kl_gap(s.train_error, s.mean_loss_information)


@bound()
def linear(s: Statistics) -> np.ndarray:
    """HD22's linear bound, at the best constants."""
    return inversions.linear_gap(s.train_error, s.mean_loss_information)


@bound()
def binary_js(s: Statistics) -> np.ndarray:
    """Dong et al. (2025)."""
    return inversions.binary_js_gap(s.train_error, s.mean_side_information)


@bound()
def f_kl(s: Statistics) -> np.ndarray:
    """Wang and Mao (2024), with the Kullback-Leibler divergence."""
    info = s.difference_information
    return (info + np.sqrt(info**2 + 2 * s.squared_difference * info)).mean(1)


@bound(remark="oracle")
def f_hellinger(s: Statistics) -> np.ndarray:
    """Wang and Mao (2024), with the squared Hellinger distance. It uses each pair's own gap."""
    scale = 4 * s.squared_difference + 2 * np.abs(s.pair_gap)
    return np.sqrt(scale * hellinger_information(s.difference_counts)).mean(1)


@bound(remark="oracle")
def f_js(s: Statistics) -> np.ndarray:
    """Wang and Mao (2024), with the Jensen-Shannon divergence. It uses each pair's own gap."""
    scale = 4 * s.squared_difference + np.abs(s.pair_gap)
    return 2 * np.sqrt(scale * jensen_shannon_information(s.difference_counts)).mean(1)


def sgld(sums: np.ndarray, n: int, batch_size: int) -> np.ndarray:
    """Negrea et al. (2019), for each supersample.

    `sums` is (supersample, run): the sum over steps of rate x beta x gradient variance / 4,
    and NaN for a run that was not tracked.
    """
    return np.sqrt(n / (2 * batch_size * (n - 1) ** 2)) * np.nanmean(np.sqrt(sums), axis=1)


def sgld_published(sums: np.ndarray, n: int, batch_size: int) -> np.ndarray:
    """As H21 and WM23 plotted it, with 4b for 2b. It can fall below the gap."""
    return sgld(sums, n, 2 * batch_size)


MEASURED: dict[str, Formula] = {
    "gap": lambda s: s.test_error - s.train_error,
    "train_error": lambda s: s.train_error,
    "test_error": lambda s: s.test_error,
}
ROWS: dict[str, tuple[str, ...]] = dict.fromkeys(MEASURED, SCOPES[:1])
"""The name of every row of a bounds table, and its scopes."""
ROWS |= {name: entry.scopes for name, entry in BOUNDS.items()}
ROWS |= dict.fromkeys(("sgld", "sgld_published"), SCOPES[:1])
