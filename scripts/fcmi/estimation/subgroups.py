"""The errors, the gap and the bound for each class, hospital or age band.

The bound to quote is an inequality for each example, averaged by convexity. So it holds over any
set of examples that is chosen without looking at the masks.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.estimation.answer import as_columns, quoted_rows
from fcmi.estimation.origin import class_names
from fcmi.estimation.scopes import Runs
from fcmi.estimation.table import last_epoch
from fcmi.store import DIMENSIONS, checked

MOST_SUBGROUPS = 1000
BY_EXAMPLE = DIMENSIONS["example"]
NUMBERS = [
    name + suffix
    for name in ("train_error", "test_error", "gap", "bound")
    for suffix in ("", "_low", "_high")
]
RAISED = "raised to the gap"
"""A true bound is never below it, but an estimate from a few examples can be."""
COLUMNS = ["examples", *NUMBERS, "floor", "note"]


@type_checked
def subgroups(dataset: xr.Dataset, by: Any = "label", *, corrected: bool = True) -> pd.DataFrame:
    """A row for each subgroup of the examples, at the last epoch, with 95% intervals for new data.

    Args:
        dataset: A store.
        by: "label", or another variable of the store; or a value for each row of the pool, in the
            order of `x`. With groups, a mapping from each group's name to its value. It must be
            known without looking at the runs.
        corrected: Whether the bound is corrected, as that of `fcmi.summary` is.

    Returns:
        The subgroup's value, and the columns examples, train_error, test_error, gap and bound, the
        last four each with `_low` and `_high`, and then floor and note.
    """
    store = last_epoch(checked(dataset))
    name, values = _values(store, by)
    try:
        codes, found = pd.factorize(values, sort=True, use_na_sentinel=False)
    except TypeError as error:
        raise FcmiError(f"by: its values must be numbers or texts ({error})") from error
    if len(found) > MOST_SUBGROUPS:
        raise FcmiError(
            f"by: it has {len(found):,} values, and the limit is {MOST_SUBGROUPS:,}. Cut numbers "
            "into bands, as pandas.qcut does"
        )
    runs, codes = Runs.of(store), codes.reshape(-1, store.sizes["pair"], 2)
    rows = [_row(runs, codes == code, corrected) for code in range(len(found))]
    table = pd.DataFrame(rows, columns=COLUMNS).astype(dict.fromkeys(COLUMNS[1:-1], float))
    found = class_names(store)[found] if isinstance(by, str) and by == "label" else found
    table.insert(0, "subgroup" if name in COLUMNS else name, found)
    return table


def with_known(store: xr.Dataset, values: pd.Series) -> tuple[xr.Dataset, str]:
    """The store with a further variable, and its name. `values` has one for each `example`."""
    name = f"{values.name} (given)" if values.name in store.variables else str(values.name)
    known = np.asarray(_by_example(store, values)).reshape(store["example"].shape)
    return store.assign({name: (BY_EXAMPLE, known)}), name


def _values(store: xr.Dataset, by: Any) -> tuple[str, pd.Series]:
    """A name, and a value for each example of each supersample."""
    if isinstance(by, str):
        known = [str(name) for name, v in store.items() if set(v.dims) == set(BY_EXAMPLE)]
        if by not in known:
            raise FcmiError(
                f"by: this store has no `{by}`, only {', '.join(known) or 'losses'}. Pass a value "
                "for each row of the pool"
            )
        return by, pd.Series(store[by].transpose(*BY_EXAMPLE).to_numpy().ravel())
    name = getattr(by, "name", None)
    name = name if isinstance(name, str) else "subgroup"
    if "group" in store:
        return name, _by_group(store, by)
    if isinstance(by, Mapping) or np.ndim(np.asarray(by, object)) != 1:
        raise FcmiError("by: give a variable's name, or one value for each row of the pool")
    return name, _by_example(store, pd.Series(by))


def _by_example(store: xr.Dataset, values: pd.Series) -> pd.Series:
    if "example" not in store:
        raise FcmiError(
            "by: this store has no `example` to look rows up by. Add your values to it as a "
            "variable (supersample, pair, side), and give its name"
        )
    example = store["example"].to_numpy()
    size = int(store.attrs.get("pool_size", max(len(values), example.max() + 1)))
    if len(values) != size:
        raise FcmiError(f"by: it has {len(values):,} values, but the pool has {size:,} examples")
    return values.iloc[example.ravel()]


def _by_group(store: xr.Dataset, by: Any) -> pd.Series:
    if not isinstance(by, Mapping):
        raise FcmiError(
            "by: a group is one example here, so give a mapping from each group's name to its "
            "value, such as dict(zip(groups, values))"
        )
    names, by_text = store["group"].to_numpy().ravel().tolist(), {str(k): by[k] for k in by}
    if lacking := [name for name in names if name not in by and str(name) not in by_text]:
        raise FcmiError(f"by: it has no value for the group {lacking[0]!r}")
    return pd.Series([by[name] if name in by else by_text[str(name)] for name in names])


def _row(runs: Runs, chosen: np.ndarray, corrected: bool) -> dict[str, Any]:
    examples = chosen.sum() if runs.example is None else len(np.unique(runs.example[chosen]))
    trained = runs.mask[..., None] == np.arange(2)
    seen = np.logical_and(
        *((role & chosen[:, None]).any((1, 2, 3)) for role in (trained, ~trained))
    )
    if not seen.any():
        return {
            "examples": examples,
            "note": "too few runs: it was not both trained on and held out",
        }
    rows = quoted_rows(_of_subgroup(runs, chosen, seen), corrected)
    (bound,) = rows.bounds()
    numbers, note = as_columns(rows, bound), bound.note
    if bound.value < numbers["gap"] - 1e-9 and not chosen.all():  # That row is the summary's.
        numbers["bound"], note = numbers["gap"], ", ".join(filter(None, [note, RAISED]))
    return {"examples": examples, **numbers, "floor": bound.floor, "note": note}


def _of_subgroup(runs: Runs, chosen: np.ndarray, supersamples: np.ndarray) -> Runs:
    """Those supersamples, less the pairs that none of them needs."""
    if chosen.all():
        return runs
    has = chosen[supersamples].any(2)
    pairs = np.argsort(~has, axis=1, kind="stable")[:, : max(has.sum(1).max(), 2)]
    index = np.flatnonzero(supersamples)[:, None], pairs
    mask, loss = (a.swapaxes(1, 2)[index].swapaxes(1, 2) for a in (runs.mask, runs.loss))
    example = None if runs.example is None else runs.example[index]
    return Runs(mask, loss * chosen[index][:, None], None, example=example, chosen=chosen[index])
