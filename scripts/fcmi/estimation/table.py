"""The bounds table of a store."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.estimation import formulas
from fcmi.estimation.formulas import BOUNDS, MEASURED, ROWS
from fcmi.estimation.scopes import SCOPES, Runs, combined
from fcmi.estimation.statistics import Statistics
from fcmi.estimation.uncertainty import at_floor, jackknife_summary, mean_summary, shuffled_masks
from fcmi.store import checked

COLUMNS = ["bound", "scope", "epoch", "value", "std", "low", "high", "floor"]
SHUFFLES = 20

Row = dict[str, Any]
Key = tuple[str, str]


@type_checked
def bounds(
    dataset: xr.Dataset,
    *,
    only: str | Sequence[str] | None = None,
    shuffles: int = SHUFFLES,
    seed: int = 0,
    gamma: float = 1.0,
    notes: bool = False,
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

    Returns:
        The columns bound, scope, epoch, value, std, low, high and floor. A bound whose
        conditions fail has no value.
    """
    names = [only] if isinstance(only, str) else list(only or ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        raise FcmiError(f"there is no bound {unknown[0]!r}, only {', '.join(ROWS)}")
    if not 0 < gamma <= 1 or not 0 <= shuffles <= 10_000 or seed < 0:
        raise FcmiError("gamma must be in (0, 1], shuffles from 0 to 10,000, and seed 0 or more")
    rows = []
    for epoch, store in epochs_of(checked(dataset)):
        runs = Runs.of(store)
        if "fcmi" not in names:  # No other bound reads predictions, and counting them is slow.
            runs = replace(runs, prediction=None)
        found = *_rows(runs, names, shuffles, seed, gamma), *_sgld_rows(store, runs)
        rows += [{"epoch": epoch, "note": ""} | row for row in found if row["bound"] in names]
    table = pd.DataFrame(rows, columns=[*COLUMNS, "note"])
    table = table.astype(dict.fromkeys(COLUMNS[3:], float))
    table["epoch"] = table["epoch"].convert_dtypes() if "epoch" in dataset.dims else np.nan
    return table if notes else table[COLUMNS]


@type_checked
def convergence(dataset: xr.Dataset, only: str | Sequence[str] | None = None) -> pd.DataFrame:
    """The table at the last epoch from the first 2, 3, ... runs, with a leading `masks` column."""
    store = last_epoch(checked(dataset))
    counts = np.unique(np.geomspace(2, store.sizes["run"], 10).round().astype(int))
    tables = {k: bounds(store.isel(run=slice(k)), only=only) for k in counts}
    return pd.concat(tables, names=["masks"]).reset_index(0).reset_index(drop=True)


def epochs_of(store: xr.Dataset) -> Iterator[tuple[Any, xr.Dataset]]:
    if "epoch" not in store.dims:
        yield None, store
        return
    for index, epoch in enumerate(store["epoch"].to_numpy().tolist()):
        yield epoch, store.isel(epoch=index)


def last_epoch(store: xr.Dataset) -> xr.Dataset:
    return max(epochs_of(store), key=lambda item: item[0])[1]


def _rows(runs: Runs, names: list[str], shuffles: int, seed: int, gamma: float) -> Iterator[Row]:
    each = runs.conditional(runs.mask, gamma)
    errors = (each.test_error - each.train_error, each.train_error, each.test_error)
    for name, values in zip(MEASURED, errors, strict=True):
        yield {"bound": name, "scope": "conditional", **mean_summary(values)}

    wanted = [
        (name, s) for s in SCOPES for name, b in BOUNDS.items() if name in names and s in b.scopes
    ]
    objections = {name: BOUNDS[name].objection(runs) for name, _ in wanted}
    valid = [key for key in wanted if not objections[key[0]]]
    estimates = _estimates(each, valid)
    left_out = _estimates(each, valid, jackknife=True) if len(runs.mask) > 1 else {}
    masks = shuffled_masks(runs, shuffles, seed) if shuffles and valid else ()
    floors = [_estimates(runs.conditional(mask, gamma), valid) for mask in masks]
    for key in wanted:
        name, scope = key
        row: Row = {"bound": name, "scope": scope}
        if objections[name]:
            yield row | {"note": f"not applicable: {objections[name]}"}
            continue
        if key in left_out:
            row |= jackknife_summary(estimates[key].item(), left_out[key])
        else:
            row |= mean_summary(estimates[key])
        marks = [BOUNDS[name].remark, _vacuous(row["value"], each.train_error.mean())]
        if floors:
            shuffled = np.array([floor[key].mean() for floor in floors])
            row["floor"] = shuffled.mean()
            marks.append("at floor" if at_floor(row["value"], shuffled) else "")
        yield row | {"note": ", ".join(filter(None, marks))}


def _estimates(each: Statistics, keys: list[Key], jackknife: bool = False) -> dict[Key, np.ndarray]:
    """Each key's values: one for each supersample, or one from all.

    With `jackknife`, only the keys of the second kind, with each supersample left out in turn.
    """
    groups = {
        scope: combined(each, scope, jackknife) for scope in {s for _, s in keys} - {"conditional"}
    }
    found = {}
    for name, scope in keys:
        formula = BOUNDS[name].formula
        if scope in groups:
            found[name, scope] = formula(groups[scope])
        elif BOUNDS[name].across_supersamples:
            found[name, scope] = formula(each)[slice(1, None) if jackknife else slice(1)]
        elif not jackknife:
            found[name, scope] = formula(each)
    return found


def _vacuous(value: float, train_error: float) -> str:
    """A loss is at most 1, so a bound that lets the test error reach 1 says nothing."""
    return "vacuous" if value + train_error >= 1 - 1e-9 else ""


def _sgld_rows(store: xr.Dataset, runs: Runs) -> Iterator[Row]:
    if "sgld_sum" not in store:
        return
    sums = store["sgld_sum"]
    if not isinstance(sums.attrs.get("batch_size"), Real) or not sums.attrs["batch_size"] >= 1:
        raise FcmiError("`sgld_sum` needs the attribute batch_size, a number from 1")
    arguments = sums.to_numpy(), store.sizes["pair"], sums.attrs["batch_size"]
    row: Row = {"bound": "sgld", "scope": "conditional"}
    if sums.attrs.get("noise") == "published":
        yield row | {"note": "not applicable: needs Langevin noise, not the published noise"}
    else:
        row |= mean_summary(formulas.sgld(*arguments))
        yield row | {"note": _vacuous(row["value"], runs.trained_loss.mean())}
    row = {
        "bound": "sgld_published",
        "scope": "conditional",
        "note": "as published; no valid bound",
    }
    yield row | mean_summary(formulas.sgld_published(*arguments))
