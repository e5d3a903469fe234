"""A user's own bounds, each a function of `Statistics`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from fcmi.errors import FcmiError, described, with_users_frames
from fcmi.estimation.formulas import ROWS, Bound, Formula
from fcmi.estimation.scopes import SCOPES
from fcmi.estimation.statistics import Statistics, Unavailable


def own_bounds(own: Any) -> dict[str, Bound]:
    """From a function, several, or a mapping from names to functions."""
    if own is None or callable(own):
        own = [own] if own else []
    if not isinstance(own, Iterable) or isinstance(own, str):
        raise FcmiError(f"own must be a function of fcmi.Statistics, or several, not {own!r:.60}")
    named = (
        own.items()
        if isinstance(own, Mapping)
        else ((getattr(f, "__name__", "own"), f) for f in own)
    )
    bounds = {}
    for name, function in named:
        if not (callable(function) and isinstance(name, str)):
            raise FcmiError(f"own must hold functions of fcmi.Statistics, not {function!r:.60}")
        if name in ROWS or name in bounds or ":" in name:
            raise FcmiError(f"own: the name {name!r} is taken, or has a colon")
        bounds[name] = Bound(_checked(name, function), SCOPES, (), least=-np.inf)
    return bounds


def _checked(name: str, function: Callable[[Statistics], Any]) -> Formula:
    def formula(statistics: Statistics) -> np.ndarray:
        try:
            values = np.asarray(function(statistics), float)
        except Unavailable:
            raise
        except Exception as error:
            raise FcmiError(f"the bound {name} {described(error)}") from with_users_frames(error)
        if values.shape != statistics.counts.shape[:1]:
            raise FcmiError(
                f"the bound {name} returned shape {values.shape}, not one value for each of "
                f"{len(statistics.counts)} estimates. Take the mean over pairs, which is axis 1"
            )
        return values

    return formula
