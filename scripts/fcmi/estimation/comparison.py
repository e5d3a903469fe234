"""Does one learner leak less than another?"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from fcmi.arguments import type_checked
from fcmi.errors import about
from fcmi.estimation.rows import Row, rows_of
from fcmi.estimation.table import last_epoch, requested
from fcmi.estimation.uncertainty import Estimate
from fcmi.store import checked

COMPARED = ("gap", "train_error", "test_error", "fcmi", "loss_difference", "fast_rate")
COLUMNS = ["bound", "scope", "first", "second", "difference", "low", "high", "paired", "note"]
UNPAIRED = "unpaired, as the stores' supersamples or masks differ"


@type_checked
def compare(
    first: xr.Dataset,
    second: xr.Dataset,
    *,
    only: str | Sequence[str] | None = None,
    corrected: bool = True,
    own: Any = None,
) -> pd.DataFrame:
    """The bounds of `second` less those of `first`, at the last epoch of each, with 95% intervals.

    Stores with the same supersamples and masks are compared in pairs, supersample by supersample,
    which cancels what they share. `fcmi.measure` gives such stores for the same rows, n and seed.

    Args:
        first: A store.
        second: Another.
        only: The rows wanted. By default the errors, `fcmi`, `loss_difference` and `fast_rate`.
        corrected: Whether to compare corrected estimates. The plug-in's bias differs from learner
            to learner, so with few masks a noisier one seems to leak more.
        own: As for `fcmi.bounds`.

    Returns:
        The columns bound, scope, first, second, difference, low, high, paired and note.
    """
    stores = []
    for name, store in (("first", first), ("second", second)):
        with about(name):
            stores.append(last_epoch(checked(store)))
    request = requested(only, own, corrected, shuffles=0, default=COMPARED)
    ones, others = ({(row.bound, row.scope): row for row in rows_of(s, request)} for s in stores)
    paired = _are_paired(*stores)
    rows = [_compared(ones[key], others[key], paired) for key in ones if key in others]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:7], float))


def _are_paired(first: xr.Dataset, second: xr.Dataset) -> bool:
    """Labels may differ where the rows are known to be the same, as with label noise."""
    shared = [name for name in ("example", "label") if name in first and name in second]
    return all(np.array_equal(first[name], second[name]) for name in ["mask", *shared[:1]])


def _compared(first: Row, second: Row, paired: bool) -> dict[str, Any]:
    row = {"bound": first.bound, "scope": first.scope, "paired": paired}
    if not (first.estimate and second.estimate):
        return row | {"note": (second if first.estimate else first).note}
    one, other = first.estimate, second.estimate
    difference = other.value - one.value
    row |= {"first": one.value, "second": other.value, "difference": difference}
    notes = [] if paired else [UNPAIRED]
    if min(one.supersamples, other.supersamples) < 2:
        return row | {"note": "; ".join([*notes, "an interval needs two or more supersamples"])}
    if paired:
        margin = Estimate(difference, other.scatter - one.scatter, one.supersamples).margin
    else:
        margin = _welch_margin(one, other)
    if abs(difference) > margin + 1e-12:
        notes.insert(0, "lower" if difference < 0 else "higher")
    return row | {"low": difference - margin, "high": difference + margin, "note": "; ".join(notes)}


def _welch_margin(*estimates: Estimate) -> float:
    variances = np.array([estimate.standard_error**2 for estimate in estimates])
    if not variances.any():
        return 0.0
    freedoms = np.array([len(estimate.scatter) - 1 for estimate in estimates])
    freedom = variances.sum() ** 2 / (variances**2 / freedoms).sum()
    return float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum()))
