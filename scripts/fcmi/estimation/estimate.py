"""A value, with what its interval is made from."""

from dataclasses import dataclass
from math import sqrt

import numpy as np


@dataclass(frozen=True)
class Estimate:
    value: float
    scatter: np.ndarray
    """A value or a jackknife's pseudo-value, up to a constant, for each supersample or fold."""
    supersamples: int
    terms: np.ndarray | None = None
    """(supersample, pair): each pair's part in its error."""
    below: float = 0.0
    """How much lower the correction for few masks leaves open. Likewise `above`."""
    above: float = 0.0

    @classmethod
    def of_mean(cls, values: np.ndarray) -> "Estimate":
        """Of one value for each supersample."""
        return cls(float(values.mean()), values, len(values))

    @classmethod
    def by_jackknife(cls, value: float, left_out: np.ndarray, supersamples: int) -> "Estimate":
        return cls(value, -(len(left_out) - 1) * left_out, supersamples)

    @property
    def standard_error(self) -> float:
        """For the pool at hand, from the spread over its supersamples."""
        count = len(self.scatter)
        return float(self.scatter.std(ddof=1)) / sqrt(count) if count > 1 else np.nan

    @property
    def std(self) -> float:
        """Over supersamples."""
        return self.standard_error * sqrt(self.supersamples)
