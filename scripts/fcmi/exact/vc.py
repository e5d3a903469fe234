"""Section 4.2 of Harutyunyan et al. (2021), for binary predictions from one fixed class."""

from math import comb, e, log, sqrt

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError


@type_checked
def vc_information(d: int, n: int) -> float:
    """Theorem 4.1: a limit in nats on the f-CMI of any learner whose class has VC dimension d."""
    _check(d, n)
    return max((d + 1) * log(2), d * log(2 * e * n / d))


@type_checked
def sauer_information(d: int, n: int) -> float:
    """The same limit from Sauer's lemma itself, and from the mask's entropy. Never looser."""
    _check(d, n)
    return n * log(2) if d >= n else min(n * log(2), log(sum(comb(2 * n, i) for i in range(d + 1))))


@type_checked
def vc_bound(d: int, n: int, sauer: bool = False) -> float:
    """Corollary 1 with either limit: a bound on the expected gap."""
    return sqrt(2 * (sauer_information if sauer else vc_information)(d, n) / n)


def _check(d: int, n: int) -> None:
    if d < 1 or n < 1:
        raise FcmiError(f"the VC dimension and n must be 1 or more, not {d} and {n}")
