"""A lower bound on epsilon, from right guesses of coins (Steinke, Nasr and Jagielski 2023)."""

from dataclasses import replace
from math import isqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, expit
from scipy.stats import binom

from fcmi.auditing.attack import Attack
from fcmi.auditing.design import DEVIATIONS, Design, are_pairs, coins_of, vary_freely
from fcmi.auditing.scored import Scored

RISK = 0.05
FEWEST_RUNS = 4
TRIES = (1 / 4, 1, 4)
"""Times the number of guesses that the fitting runs suggest. They share the risk."""
LARGEST_EPSILON = 50
REACH = 20
"""In roots of the guesses: that far below the count, a binomial has nothing left to add."""


def chance(epsilon: float, coins: int, guesses: int, right: int, delta: float) -> float:
    """At most this often does an (epsilon, delta)-private learner allow so many right guesses."""
    counts = right - np.arange(min(right, REACH * isqrt(guesses)) + 1 if delta else 1)
    at_least = binom.sf(counts - 1, guesses, expit(epsilon))
    slope = ((at_least[1:] - at_least[0]) / np.arange(1, len(at_least))).max(initial=0)
    return float(at_least[0] + 2 * coins * delta * slope)


def lower_bound(
    coins: int, guesses: int, right: int, delta: float = 0.0, risk: float = RISK
) -> float:
    """The largest epsilon that the guesses rule out, but for `risk`.

    >>> round(lower_bound(100, 100, 75), 6)
    0.702214
    """

    def excess(epsilon: float) -> float:
        return chance(epsilon, coins, guesses, right, delta) - risk

    return 0.0 if excess(0) >= 0 else brentq(excess, 0, LARGEST_EPSILON, xtol=1e-9)


def objection(scored: Scored) -> str | None:
    """Why the bound does not hold for this study, if it does not."""
    members = scored.members[:, scored.audited]
    coins = coins_of(members)
    objections = {
        f"it needs independent coins, and these masks are {scored.design}": (
            scored.design is not Design.INDEPENDENT
        ),
        "it needs independent coins, and the sizes of these training sets are not left to chance": (
            not vary_freely(coins.sum(1), coins.shape[1])
        ),
        f"it needs fair coins, and these came up {coins.mean():.0%} of the time": (
            abs(coins.mean() - 0.5) > DEVIATIONS * 0.5 / np.sqrt(coins.size)
        ),
        "it needs a new seed in each run, and these runs have one seed": bool(scored.has_one_seed),
        f"it needs {FEWEST_RUNS} or more runs on the same examples": len(members) < FEWEST_RUNS,
    }
    return next((reason for reason, applies in objections.items() if applies), None)


def audited_epsilon(attack: Attack, delta: float) -> float:
    """The first half of the runs fit the attack and say how many coins of the rest to guess."""
    known = len(attack.members) // 2
    fitted, is_paired = replace(attack, members=attack.members[:known]), are_pairs(attack.members)

    def right_so_far(outside: bool) -> np.ndarray:
        """The surest guess first."""
        statistic, odds = fitted.evidence(outside)
        members = attack.members[known:] if outside else fitted.members
        if is_paired:
            odds, members = statistic[:, 1::2] - statistic[:, ::2], members[:, 1::2]
        return ((odds > 0) == members).ravel()[np.argsort(-abs(odds), None, "stable")].cumsum()

    trial, right = right_so_far(False), right_so_far(True)
    promising = _most_promising(trial, delta) * len(right) / len(trial)
    tried = np.clip(promising * np.array(TRIES), 1, len(right)).astype(int).tolist()
    return max(lower_bound(len(right), r, right[r - 1], delta, RISK / len(TRIES)) for r in tried)


def _most_promising(right: np.ndarray, delta: float) -> int:
    """How many to guess. Luck is discounted first, as the best of many tries has some."""
    tried = np.unique(np.geomspace(1, len(right), 40).round().astype(int))
    hits = right[tried - 1]
    expected = tried * betaincinv(hits + 1e-9, tried - hits + 1, 0.1)
    bounds = [
        lower_bound(len(right), r, round(v), delta) for r, v in zip(tried, expected, strict=True)
    ]
    return int(tried[::-1][np.argmax(bounds[::-1])])
