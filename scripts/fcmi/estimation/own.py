"""A user's own bounds: functions of count tables, or of one supersample's raw store."""

from collections.abc import Callable, Iterable, Mapping
from functools import update_wrapper
from typing import Any

import numpy as np
import xarray as xr

from fcmi.base.errors import FcmiError, described, named_failures, with_users_frames
from fcmi.estimation.formulas import QUANTITIES, Bound, Formula
from fcmi.estimation.statistics import SCOPES, Statistics, Unavailable


class RawBound:
    """What `raw_bound` returns. It can be called as the function can."""

    def __init__(self, function: Callable[[xr.Dataset], Any]) -> None:
        self.function = function
        update_wrapper(self, function, updated=())

    def __call__(self, supersample: xr.Dataset) -> Any:
        return self.function(supersample)

    def values(self, name: str, store: xr.Dataset, mask: np.ndarray) -> np.ndarray:
        """Its value for each supersample of a store, had the runs trained on `mask`."""
        store, values = store.assign(mask=store["mask"].copy(data=mask)), []
        for number in range(len(mask)):
            with named_failures(f"the bound {name}"):
                value = np.asarray(self(store.isel(supersample=number).copy(deep=True)), float)
                if value.size != 1 or not np.isfinite(value):
                    found = value.item() if value.size == 1 else f"shape {value.shape}"
                    raise FcmiError(f"returned {found}, not one finite number for a supersample")
            values.append(value.item())
        return np.array(values)


def raw_bound(function: Callable[[xr.Dataset], Any]) -> RawBound:
    """Declare a bound of your own that reads the losses as they were measured.

    It is averaged over supersamples, and its floor is the same with the masks shuffled. It gets no
    correction for the bias of few masks.

    Args:
        function: It takes one supersample's store at one epoch, with `mask` (run, pair), `loss`
            (run, pair, side), and any scores and variables of yours. It returns one number.

    Returns:
        A bound for the argument `own` of `fcmi.bounds`, or for a config's `bounds`.

    Example:
        >>> @fcmi.raw_bound
        ... def worst_run(one):
        ...     return one["loss"].mean(["pair", "side"]).max()
        >>> "worst_run" in fcmi.bounds(store, only=["gap"], own=worst_run)["bound"].tolist()
        True
    """
    if not callable(function):
        raise FcmiError(f"raw_bound takes a function of a store, not {function!r:.60}")
    return RawBound(function)


def own_bounds(own: Any) -> dict[str, Bound | RawBound]:
    """A user's bounds, from a function, several, or a mapping from names."""
    if own is None or callable(own):
        own = [own] if own else []
    if not isinstance(own, Iterable) or isinstance(own, str):
        raise FcmiError(f"own must be a function of fcmi.Statistics, or several, not {own!r:.60}")
    named = (
        own.items()
        if isinstance(own, Mapping)
        else ((getattr(f, "__name__", "own"), f) for f in own)
    )
    bounds: dict[str, Bound | RawBound] = {}
    for name, function in named:
        if not (callable(function) and isinstance(name, str)):
            raise FcmiError(f"own must hold functions of fcmi.Statistics, not {function!r:.60}")
        if name in (*QUANTITIES, *bounds, "measure") or ":" in name:
            raise FcmiError(f"own: the name {name!r} is taken, or has a colon")
        of_counts = Bound(_checked_formula(name, function), SCOPES, ())
        bounds[name] = function if isinstance(function, RawBound) else of_counts
    return bounds


def _checked_formula(name: str, function: Callable[[Statistics], Any]) -> Formula:
    """A user's function, which then reports its errors and a wrong shape under its `name`."""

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
