"""Exact information between finite random variables, each given as its value in every outcome."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import entr

from fcmi.errors import FcmiError


def numbered(rows: np.ndarray) -> np.ndarray:
    """A number from 0 for each row of whole numbers: the same for equal rows, and only for them."""
    code = np.zeros(len(rows), np.int64)
    for column in rows.reshape(len(rows), -1).T:
        size = int(column.max()) + 1
        if int(code.max()) * size >= 2**62:
            code = np.unique(code, return_inverse=True)[1]
        code = code * size + column
    return np.unique(code, return_inverse=True)[1]


def numbered_objects(objects: Iterable[Any]) -> np.ndarray:
    """As `numbered`, for numbers, text, and nested sequences or arrays of them."""
    seen: dict[Any, int] = {}
    return np.array([seen.setdefault(_hashable(thing), len(seen)) for thing in objects])


def _hashable(thing: Any) -> Any:
    thing = thing.tolist() if hasattr(thing, "tolist") else thing
    return tuple(map(_hashable, thing)) if isinstance(thing, list | tuple) else thing


def mutual_information(
    a: np.ndarray, b: np.ndarray, probability: np.ndarray | None = None
) -> float:
    """I(a; b) in nats. Row k is the value in outcome k; by default all are equally likely."""
    a, b = numbered(a), numbered(b)
    both = numbered(np.column_stack([a, b]))
    masses = (np.bincount(code, probability) for code in (a, b, both))
    first, second, joint = (entr(mass / mass.sum()).sum() for mass in masses)
    information = float(first + second - joint)
    return information if information > 1e-13 else 0.0


def erasure_information(
    a: np.ndarray, parts: np.ndarray, i: int, probability: np.ndarray | None = None
) -> float:
    """I(a; part i | the other parts), by the chain rule."""
    whole, rest = (mutual_information(a, b, probability) for b in (parts, np.delete(parts, i, 1)))
    return whole - rest if whole - rest > 1e-13 else 0.0


def subsets(n: int, m: int | None) -> list[list[int]]:
    """All the subsets of m of n positions. None stands for m = n."""
    if m is not None and not 1 <= m <= n:
        raise FcmiError(f"the subset size m must be from 1 to n = {n}, not {m}")
    return [list(subset) for subset in combinations(range(n), m or n)]
