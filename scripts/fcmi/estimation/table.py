"""The bounds table of a store."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.estimation.formulas import ROWS
from fcmi.estimation.own import own_bounds
from fcmi.estimation.rows import Request, Row, Rows
from fcmi.estimation.scopes import Runs
from fcmi.store import checked

COLUMNS = ["bound", "scope", "epoch", "value", "std", "low", "high", "floor"]
SHUFFLES = 20


@type_checked
def bounds(
    dataset: xr.Dataset,
    *,
    only: str | Sequence[str] | None = None,
    shuffles: int = SHUFFLES,
    seed: int = 0,
    gamma: float = 1.0,
    notes: bool = False,
    corrected: bool = False,
    own: Any = None,
) -> pd.DataFrame:
    """Every bound on the expected generalization gap, in every scope where it is valid.

    Args:
        dataset: A store: `mask`, and `label` and `prediction` or `loss`.
        only: The names of the rows wanted. By default, all.
        shuffles: How many shuffles of the masks make the floor. With 0 there is none.
        seed: Of the shuffles.
        gamma: Of `variance` and `sharpness`, in (0, 1]. The default is their optimum.
        notes: Add a column that says which values are vacuous, at their floor, or not
            applicable and why.
        corrected: Remove most of the bias of few masks. Otherwise estimate by the plug-in, as
            the papers do.
        own: Your own bounds, as further rows: a function of `fcmi.Statistics`, a list of them, or
            a mapping from names to them.

    Returns:
        The columns bound, scope, epoch, value, std, low, high and floor. `low` and `high` are a
        95% interval for new data. A bound whose conditions fail has no value.
    """
    if not 0 < gamma <= 1 or not 0 <= shuffles <= 10_000 or seed < 0:
        raise FcmiError("gamma must be in (0, 1], shuffles from 0 to 10,000, and seed 0 or more")
    request = requested(only, own, corrected, shuffles, seed, gamma)
    layers = epochs_of(checked(dataset))
    rows = [
        _cells(row, epoch)
        for epoch, store in layers
        for row in Rows(Runs.of(store), request).of(store)
    ]
    table = pd.DataFrame(rows, columns=[*COLUMNS, "note"])
    table = table.astype(dict.fromkeys(COLUMNS[3:], float))
    table["epoch"] = table["epoch"].convert_dtypes() if "epoch" in dataset.dims else np.nan
    return table if notes else table[COLUMNS]


@type_checked
def convergence(
    dataset: xr.Dataset,
    only: str | Sequence[str] | None = None,
    *,
    corrected: bool = False,
    shuffles: int = SHUFFLES,
    own: Any = None,
) -> pd.DataFrame:
    """The table at the last epoch from the first 2, 3, ... runs, with a leading `masks` column."""
    store = last_epoch(checked(dataset))
    counts = np.unique(np.geomspace(2, store.sizes["run"], 10).round().astype(int))
    options = {"only": only, "corrected": corrected, "shuffles": shuffles, "own": own}
    tables = {k: bounds(store.isel(run=slice(k)), **options) for k in counts}
    return pd.concat(tables, names=["masks"]).reset_index(0).reset_index(drop=True)


def requested(
    only: str | Sequence[str] | None,
    own: Any,
    corrected: bool,
    shuffles: int,
    seed: int = 0,
    gamma: float = 1.0,
    default: Sequence[str] = tuple(ROWS),
) -> Request:
    """The user's own bounds are always among its rows."""
    added = own_bounds(own)
    names = [only] if isinstance(only, str) else list(only or default)
    if unknown := [name for name in names if name not in ROWS and name not in added]:
        raise FcmiError(f"there is no bound {unknown[0]!r}, only {', '.join([*ROWS, *added])}")
    return Request([*names, *added], added, corrected, shuffles, seed, gamma)


def epochs_of(store: xr.Dataset) -> Iterator[tuple[Any, xr.Dataset]]:
    if "epoch" not in store.dims:
        yield None, store
        return
    for index, epoch in enumerate(store["epoch"].to_numpy().tolist()):
        yield epoch, store.isel(epoch=index)


def last_epoch(store: xr.Dataset) -> xr.Dataset:
    return max(epochs_of(store), key=lambda item: item[0])[1]


def _cells(row: Row, epoch: Any) -> tuple[Any, ...]:
    std = row.estimate.std if row.estimate else np.nan
    return row.bound, row.scope, epoch, row.value, std, row.low, row.high, row.floor, row.note
