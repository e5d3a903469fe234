"""The supersamples that a job reads, whichever release wrote them."""

from collections.abc import Sequence
from pathlib import Path

from fcmi.data.supersamples import WITHOUT_INPUTS, Supersamples
from fcmi.files import read_cache
from fcmi.runs.legacy.files import upgraded_supersamples


def read_supersamples(paths: Sequence[Path], inputs: bool = False) -> Supersamples:
    """With `inputs`, there is one file. Without, `x` is None."""
    names = () if inputs else WITHOUT_INPUTS
    return Supersamples.of_files([upgraded_supersamples(read_cache(p, *names)) for p in paths])
