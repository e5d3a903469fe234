"""95% intervals for a proportion, and for the mean of several."""

import numpy as np
from scipy.special import betaincinv

Rate = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""


def clopper_pearson(successes: float, trials: float) -> Rate:
    """The exact interval of Clopper and Pearson (1934). Fractions make it conservative instead.

    >>> [round(end, 4) for end in clopper_pearson(0, 10)]
    [0.0, 0.0, 0.3085]
    """
    if not trials:
        return np.nan, np.nan, np.nan
    failures = max(trials - successes, 0)
    low = betaincinv(successes, failures + 1, 0.025) if successes > 1e-9 else 0
    high = betaincinv(successes + 1, failures, 0.975) if failures > 1e-9 else 1
    return float(successes / trials), float(low), float(high)


def mean_of_proportions(successes: np.ndarray, trials: np.ndarray) -> Rate:
    """The mean of independent proportions, with an approximate interval: the wider of two.

    One adds each side's exact margins in squares (Zou and Donner 2008), and is too narrow for many
    small counts. The other is exact for the effective number of trials, if the rates are alike.
    """
    if not len(trials):
        return np.nan, np.nan, np.nan
    values, low, high = np.array([*map(clopper_pearson, successes, trials)]).T
    below, above = np.linalg.norm([values - low, high - values], axis=1) / len(values)
    mean, effective = float(values.mean()), len(values) ** 2 / np.sum(1 / trials)
    _, least, most = clopper_pearson(mean * effective, effective)
    return mean, float(min(mean - below, least)), float(max(mean + above, most))
