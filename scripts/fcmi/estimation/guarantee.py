"""The one statement that is no estimate: a limit on the trained models' error on new data."""

from math import log

from scipy.optimize import brentq
from scipy.special import rel_entr


def guarantee(held_out_error: float, n: int) -> float:
    """The largest q with kl(E, q) <= (1 + ln 20) / n, for the mean held-out loss E of all runs.

    With a probability of 95%, the mean over the runs of their loss on new data is at most q,
    however the runs overlap. Each has n held-out examples. docs/bounds.md has the proof.

    >>> round(guarantee(0.016, 1000), 6)
    0.029902
    """

    def excess(q: float) -> float:
        divergence = rel_entr(held_out_error, q) + rel_entr(1 - held_out_error, 1 - q)
        return divergence - (1 + log(20)) / n

    highest = 1 - 1e-12
    if held_out_error >= highest or excess(highest) <= 0:
        return 1.0
    return brentq(excess, held_out_error, highest, xtol=1e-14)
