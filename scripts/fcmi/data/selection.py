"""Narrow a pool to some classes, and corrupt some of its labels."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fcmi.data.arrays import composed
from fcmi.data.pool import Pool
from fcmi.data.rows import gaps_in, is_numbers
from fcmi.data.sampling import Purpose, uniform
from fcmi.errors import FcmiError


def are_no_classes(y: np.ndarray | None) -> bool:
    """Whether labels are numbers with fractions, in several columns, or all the same.

    Where the loss needs no label, such are handed on as real targets.
    """
    if y is None or not is_numbers(y):
        return False
    has_fractions = y.dtype.kind == "f" and (y != np.round(y)).any()
    return bool(has_fractions or math.prod(y.shape[1:]) > 1 or len(np.unique(y)) == 1)


def keep_classes(pool: Pool, classes: Sequence[str]) -> Pool:
    """The examples of the named classes, which are numbered in the order given."""
    names, given = [composed(name) for name in pool.names.tolist()], classes
    classes = [composed(name) for name in given]
    for name in classes:
        if name not in names:
            raise FcmiError(f"classes: there is no class {name!r}, only {', '.join(names[:100])}")
    renumbered = np.full(len(names), -1)
    renumbered[[names.index(name) for name in classes]] = np.arange(len(classes))
    y = renumbered[pool.y]
    kept = replace(pool, y=y, names=np.array(given)).narrowed(np.flatnonzero(y >= 0))
    return replace(kept, gaps=pool.gaps if gaps_in(kept.x) else ())


def add_label_noise(pool: Pool, rate: float, seed: int) -> Pool:
    """Move each label, with probability `rate`, to another class chosen uniformly.

    A label that is wrong at one rate is wrong, and the same, at every higher rate.
    """
    coin, choice = uniform(2 * len(pool.y), seed, Purpose.LABEL_NOISE).reshape(2, -1)
    other = (pool.y + 1 + (choice * (pool.classes - 1)).astype(int)) % pool.classes
    return replace(pool, y=np.where(coin < rate, other, pool.y))
