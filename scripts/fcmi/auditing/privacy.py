"""Lower limits on the parameters of differential privacy, from an attack's guesses of the coins."""

from dataclasses import dataclass, replace
from math import isqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import betaincinv, expit, log_ndtr, ndtr, ndtri, stdtrit
from scipy.stats import binom

from fcmi.auditing.attacks import Attack
from fcmi.auditing.references import DEVIATIONS, Design, are_pairs, coins_of, dispersion
from fcmi.auditing.scores import ScoredRuns

SIGNIFICANCE = 0.05
FEWEST_RUNS = 4
GUESS_FACTORS = (1 / 4, 1, 4)
"""The numbers of guesses that are tried for epsilon, over that which the fitting runs suggest."""
COINS_FOR_MU = {1: 0.03, 1 / 4: 0.01, 1 / 16: 0.01}
"""The shares of the coins that are tried for mu, each with its part of the 5% level."""
LARGEST_EPSILON = 50
TAIL_WIDTH = 20
"""A binomial has no mass to speak of beyond this many square roots of its number of trials."""


def _p_value(epsilon: float, coins: int, guesses: int, right: int, delta: float) -> float:
    """An upper bound on the probability of so many right guesses under (epsilon, delta)-privacy.

    With W binomial(guesses, e^epsilon / (1 + e^epsilon)), it is
    P[W >= right] + 2 x coins x delta x the largest P[right - i <= W < right] / i.
    """
    counts = right - np.arange(min(right, TAIL_WIDTH * isqrt(guesses)) + 1 if delta else 1)
    at_least = binom.sf(counts - 1, guesses, expit(epsilon))
    slope = ((at_least[1:] - at_least[0]) / np.arange(1, len(at_least))).max(initial=0)
    return float(at_least[0] + 2 * coins * delta * slope)


def epsilon_lower_bound(
    coins: int, guesses: int, right: int, delta: float = 0.0, alpha: float = SIGNIFICANCE
) -> float:
    """The largest epsilon rejected at the level `alpha` (Steinke, Nasr and Jagielski 2023).

    >>> round(epsilon_lower_bound(100, 100, 75), 6)
    0.702214
    """

    def excess(epsilon: float) -> float:
        return _p_value(epsilon, coins, guesses, right, delta) - alpha

    return 0.0 if excess(0) >= 0 else brentq(excess, 0, LARGEST_EPSILON, xtol=1e-9)


def why_no_epsilon(scored: ScoredRuns) -> str | None:
    """The reason why the bound on epsilon does not hold for these runs, or None if it does."""
    members = scored.members[:, scored.audited]
    coins = coins_of(members)
    reasons = {
        f"it needs independent coins, and these masks are {scored.design}": (
            scored.design is not Design.INDEPENDENT
        ),
        "it needs independent coins, and the sizes of these training sets are not left to chance": (
            abs(dispersion(coins.sum(1), coins.shape[1])) > DEVIATIONS
        ),
        f"it needs fair coins, and these came up {coins.mean():.0%} of the time": (
            abs(coins.mean() - 0.5) > DEVIATIONS * 0.5 / np.sqrt(coins.size)
        ),
        "it needs a new seed in each run, and these runs have one seed, or kept their own": (
            scored.has_one_seed
        ),
        f"it needs {FEWEST_RUNS} or more runs on the same examples": len(members) < FEWEST_RUNS,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


@dataclass(frozen=True)
class Guesses:
    """An attack's guesses of the coins of some runs, as arrays (run, coin)."""

    sureness: np.ndarray
    is_right: np.ndarray

    @property
    def right_so_far(self) -> np.ndarray:
        """The running count of right guesses, the surest guess first."""
        return self.is_right.ravel()[np.argsort(-self.sureness, None, "stable")].cumsum()


def guesses_of(attack: Attack) -> tuple[Guesses, Guesses]:
    """Those of the first half of the runs, which fit the attack, and those of the second."""
    half = len(attack.members) // 2
    fitted, found = replace(attack, members=attack.members[:half]), []
    for held_out, members in ((False, fitted.members), (True, attack.members[half:])):
        statistic, odds = fitted.evidence(held_out)
        if are_pairs(attack.members):
            odds, members = statistic[:, 1::2] - statistic[:, ::2], members[:, 1::2]
        found.append(Guesses(abs(odds), (odds > 0) == members))
    return found[0], found[1]


def audited_epsilon(fitting: Guesses, held_out: Guesses, delta: float) -> float:
    """A 95% lower bound on epsilon, from the surest of the held-out guesses.

    The fitting runs suggest how many coins to guess. A few numbers about that one are tried, with
    a Bonferroni correction.
    """
    trial, right = fitting.right_so_far, held_out.right_so_far
    promising = _most_promising(trial, delta) * len(right) / len(trial)
    tried = np.clip(promising * np.array(GUESS_FACTORS), 1, len(right)).astype(int).tolist()
    alpha = SIGNIFICANCE / len(GUESS_FACTORS)
    return max(epsilon_lower_bound(len(right), r, right[r - 1], delta, alpha) for r in tried)


def audited_mu(fitting: Guesses, held_out: Guesses) -> float:
    """An approximate 95% lower limit on the mu of Gaussian DP (Dong, Roth and Su 2022).

    Under mu-GDP no coin is guessed with a probability above Phi(mu / 2). The rate of right guesses
    is taken over all coins, and over those that the fitting runs guessed best. Its limit is the
    lower of Clopper and Pearson's and of a t limit over runs, whose guesses may move together.
    """
    gains = np.where(fitting.is_right, 1, -1) * np.arcsinh(fitting.sureness)
    order, rates = np.argsort(-gains.sum(0), kind="stable"), [0.5]
    for share, alpha in COINS_FOR_MU.items():
        right = held_out.is_right[:, order[: max(round(share * len(order)), 1)]]
        exact = betaincinv(right.sum() + 1e-9, (~right).sum() + 1, alpha)
        error = right.mean(1).std(ddof=1) / np.sqrt(len(right))
        rates.append(min(exact, right.mean() + stdtrit(len(right) - 1, alpha) * error))
    return float(2 * ndtri(max(rates)))


def gaussian_epsilon(mu: float, delta: float) -> float:
    """The epsilon of mu-GDP: delta = Phi(mu/2 - epsilon/mu) - e^epsilon Phi(-mu/2 - epsilon/mu).

    >>> round(gaussian_epsilon(1, 1e-5), 2)
    4.38
    """

    def excess(epsilon: float) -> float:
        tail = np.exp(epsilon + log_ndtr(-mu / 2 - epsilon / mu))
        return float(ndtr(mu / 2 - epsilon / mu) - tail - delta)

    return brentq(excess, 0, mu * (mu + 40)) if mu > 0 and excess(0) > 0 else 0.0


def _most_promising(right: np.ndarray, delta: float) -> int:
    """The number of guesses that would give the highest bound, given the running count `right`.

    Each count is first lowered to its 90% Clopper-Pearson limit, as the best of many is too high.
    """
    tried = np.unique(np.geomspace(1, len(right), 40).round().astype(int))
    hits = right[tried - 1]
    expected = tried * betaincinv(hits + 1e-9, tried - hits + 1, 0.1)
    bounds = [
        epsilon_lower_bound(len(right), r, round(v), delta)
        for r, v in zip(tried, expected, strict=True)
    ]
    return int(tried[::-1][np.argmax(bounds[::-1])])
