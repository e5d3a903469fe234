"""The supersamples that a job reads, and the run to train first."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from fcmi.data.supersamples import WITHOUT_INPUTS, Supersamples
from fcmi.files import read_cache
from fcmi.runs.legacy.files import upgraded_supersamples


def read_supersamples(paths: Sequence[Path], inputs: bool = False) -> Supersamples:
    """With `inputs`, there is one file. Without, `x` is None."""
    names = () if inputs else WITHOUT_INPUTS
    return Supersamples.of_files([upgraded_supersamples(read_cache(p, *names)) for p in paths])


def poorest_run(
    runs: Iterable[tuple[int, int, Supersamples, np.ndarray]],
) -> tuple[int, int] | None:
    """The one that is likeliest to fail, if any training set has under two rows of a class.

    Each is given by the numbers of its supersample and its own, its supersample and its mask. One
    that is trained first refuses a study before any time is spent on it.
    """
    poor = []
    for number, run, sample, mask in runs:
        if sample.classes == 1:
            return None
        counts = np.bincount(sample.y[sample.training_rows(mask)], minlength=sample.classes)
        if counts.min() < 2:
            poor.append((np.count_nonzero(counts), np.count_nonzero(counts > 1), number, run))
    return min(poor)[2:] if poor else None
