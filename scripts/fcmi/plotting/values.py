"""The values of a setting, as a figure shows them: all numbers, or else all names."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from fcmi.errors import FcmiError


def with_columns(table: pd.DataFrame, names: Sequence[str | None]) -> pd.DataFrame:
    """The table must have those that are not None. A named index counts as a column."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    for name in names:
        if name is not None and name not in table:
            raise FcmiError(f"the table has no column {name!r}, only {list(table.columns)}")
    return table


def are_numbers(values: pd.Series) -> bool:
    return all(_is_number(value) and np.isfinite(float(value)) for value in values.tolist())


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def as_shown(values: pd.Series) -> pd.Series:
    """One value that is not a number, such as a `max_depth` of None, makes names of them all."""
    plain = values.astype(object)
    return pd.to_numeric(plain) if are_numbers(values) else plain.map(readable)


def readable(value: Any) -> str:
    """pandas turns None into NaN, and the whole numbers beside it into floats."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "None"
    if _is_number(value) and not isinstance(value, Integral):
        return f"{float(value):.12g}"
    return getattr(value, "__name__", None) or str(value)


def in_order(values: pd.Series) -> list[Any]:
    """Numbers rise, and names stay in the order in which they first appear."""
    listed = values.unique().tolist()
    return sorted(listed) if are_numbers(values) else listed


def few_of(items: Sequence[str], most: int = 3) -> str:
    rest = f"; and {len(items) - most} more" if len(items) > most else ""
    return "; ".join(items[:most]) + rest
