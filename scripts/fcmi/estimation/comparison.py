"""Is one learner's gap, or its bound, lower than another's?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import about
from fcmi.estimation.estimate import Estimate
from fcmi.estimation.luck import Error, Luck, summed
from fcmi.estimation.origin import different_losses, have_same_labels, have_same_rows
from fcmi.estimation.rows import NO_INTERVAL, Row, Rows
from fcmi.estimation.scopes import Runs
from fcmi.estimation.table import last_epoch, requested
from fcmi.store import checked

COMPARED = ("gap", "train_error", "test_error", "fcmi", "loss_difference", "fast_rate")
COLUMNS = ["bound", "scope", "first", "second", "difference", "low", "high", "paired", "note"]


@type_checked
def compare(
    first: xr.Dataset,
    second: xr.Dataset,
    *,
    only: str | Sequence[str] | None = None,
    corrected: bool = True,
    own: Any = None,
    same_rows: bool | None = None,
) -> pd.DataFrame:
    """The bounds of `second` less those of `first`, at the last epoch of each, with 95% intervals.

    The intervals are for new data. For stores of the same rows, the luck of those rows cancels. If
    they also have the same supersamples and masks, as the same n and seed give, they are paired.

    Args:
        first: A store.
        second: Another.
        only: The rows wanted. By default the errors, `fcmi`, `loss_difference` and `fast_rate`.
        corrected: Whether to compare corrected estimates. The plug-in's bias differs from learner
            to learner, so with few masks a noisier one seems to have a higher bound.
        own: As for `fcmi.bounds`.
        same_rows: Whether the stores are of the same rows, such as two kinds of features of them.
            By default, as they record it.

    Returns:
        The columns bound, scope, first, second, difference, low, high, paired and note. The note
        names any difference of loss, data or n. For one loss, it begins with "lower" or "higher"
        if the interval excludes 0.
    """
    request = requested(only, own, corrected, shuffles=0, default=COMPARED)
    stores, tables = [], []
    for name, dataset in (("first", first), ("second", second)):
        with about(name):
            stores.append(last_epoch(checked(dataset)))
            tables.append(Rows(Runs.of(stores[-1]), request))
    relation = Relation.of(stores[0], stores[1], tables[0].luck, tables[1].luck, same_rows)
    ones, others = (
        {(row.bound, row.scope): row for row in table.of(store)}
        for table, store in zip(tables, stores, strict=True)
    )
    rows = [relation.compared(ones[key], others[key]) for key in ones if key in others]
    return pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[2:7], float))


@dataclass(frozen=True)
class Relation:
    """What two stores have in common."""

    first: Luck
    second: Luck
    paired: Luck | None
    shares_pool: bool
    has_one_loss: bool
    differences: list[str]

    @classmethod
    def of(
        cls, one: xr.Dataset, other: xr.Dataset, first: Luck, second: Luck, same_rows: bool | None
    ) -> "Relation":
        same_rows = have_same_rows(one, other) if same_rows is None else same_rows
        draws = [name for name in ("mask", "example") if name in one and name in other]
        is_paired = same_rows and all(np.array_equal(one[name], other[name]) for name in draws)
        losses, sizes = different_losses(one, other), (one.sizes["pair"], other.sizes["pair"])
        differences = {
            f"different losses: {losses}": bool(losses),
            "different data": not same_rows,
            "different labels": same_rows and not have_same_labels(one, other),
            "different n: {} and {}".format(*sizes): sizes[0] != sizes[1],
            "unpaired": not is_paired,
        }
        return cls(
            first,
            second,
            paired=Luck([*first.stores, *second.stores]) if is_paired else None,
            shares_pool=same_rows and "example" in draws,
            has_one_loss=not losses,
            differences=[text for text, applies in differences.items() if applies],
        )

    def compared(self, first: Row, second: Row) -> dict[str, Any]:
        row = {"bound": first.bound, "scope": first.scope, "paired": bool(self.paired)}
        if not (first.estimate and second.estimate):
            return row | {"note": (second if first.estimate else first).note}
        difference = second.value - first.value
        margin, notes = self._error(first.estimate, second.estimate).margin, self.differences
        if np.isnan(margin):
            notes = [*notes, NO_INTERVAL]
        elif self.has_one_loss and abs(difference) > margin + 1e-12:
            notes = ["lower" if difference < 0 else "higher", *notes]
        numbers = first.value, second.value, difference, difference - margin, difference + margin
        return row | dict(zip(COLUMNS[2:7], numbers, strict=True)) | {"note": "; ".join(notes)}

    def _error(self, one: Estimate, other: Estimate) -> Error:
        terms = None if one.terms is None or other.terms is None else (one.terms, other.terms)
        if self.paired:
            # The two methods of correction may have left out different supersamples.
            is_alike = one.scatter.shape == other.scatter.shape
            scatter = other.scatter - one.scatter if is_alike else np.empty(0)
            change = None if terms is None else terms[1] - terms[0]
            return self.paired.error(replace(one, scatter=scatter, terms=change))
        errors = self.first.error(one), self.second.error(other)
        variance, freedom = summed([(error.variance, error.freedom) for error in errors])
        if self.shares_pool and terms:
            shared = self.first.covariance(terms[0], self.second, terms[1])
            variance = max(variance - 2 * shared, errors[0].noise + errors[1].noise)
        return Error(variance, freedom)
