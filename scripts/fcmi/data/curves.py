"""Curves from a user's table, such as another paper's numbers, to draw beside a figure's own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fcmi.base.errors import FcmiError, about
from fcmi.base.records import Json
from fcmi.data.columns import Column, decimal_mark
from fcmi.data.settings import OwnData
from fcmi.data.tables import named_columns

NEEDED, NUMBERS = ("series", "x", "value"), ("value", "std", "low", "high")
MOST_CURVES, MOST_POINTS = 50, 100_000


def read_curves(file: str, figure: str, x_is_numeric: bool = False) -> pd.DataFrame:
    """The table's rows, as a figure's numbers. With a column `figure`, those of this figure.

    On an axis of numbers, each x must be a number.
    """
    with about(file):
        columns, reading = named_columns(OwnData(path=file, label="value"))
        if lacking := [name for name in NEEDED if name not in columns]:
            raise FcmiError(f"it has no column `{lacking[0]}`. It needs series, x and value")
        if ("low" in columns) != ("high" in columns):
            raise FcmiError("an interval needs both `low` and `high`")
        numeric = [name for name in NUMBERS if name in columns] + ["x"] * columns["x"].is_numeric
        mark = decimal_mark([columns[name] for name in numeric], reading.get("separator", ""))
        for column in (columns[name].checked() for name in numeric if name != "x"):
            column.refuse_spaced()
            if not column.is_numeric:
                raise column.error(~column.is_number & ~column.is_missing, "{} is not a number")
        for column in (columns[name].checked() for name in ("series", "x")):
            if column.is_missing.any():
                raise column.error(column.is_missing, "the cell is empty")
        columns["x"].refuse_spaced()
        table = pd.DataFrame(
            {
                name: columns[name].as_categories()
                for name in ("figure", "series", "x")
                if name in columns
            }
            | {name: columns[name].as_numbers(mark) for name in numeric}
        )
        if "figure" in table and table["figure"].nunique() > 1:
            table = table[table["figure"] == figure]
        if x_is_numeric and "x" not in numeric:  # Other figures' rows may hold names.
            table = table.assign(x=_numbers_of(columns["x"], table.index, reading))
        _check(table := table.dropna(subset="value"), figure)
    return table.assign(figure=figure, series=table["series"].astype(str))


def _numbers_of(column: Column, rows: pd.Index, reading: Json) -> np.ndarray:
    """The numbers in some rows of a column that also holds text."""
    if (wrong := ~column.is_number & np.isin(range(len(column.is_number)), rows)).any():
        raise column.error(wrong, "{} is not a number, as the figure's other x are")
    text = column.cells.take(rows.to_numpy())
    part = replace(column, text=text, values=None, place=lambda row: column.place(rows[row]))
    return part.as_numbers(decimal_mark([part], reading.get("separator", "")))


def names_of_curves(file: str, figure: str, x_is_numeric: bool) -> list[str]:
    return [*read_curves(file, figure, x_is_numeric)["series"].unique()]


def _check(table: pd.DataFrame, figure: str) -> None:
    if table.empty:
        raise FcmiError(f"it has no value for the figure {figure}")
    if table["series"].nunique() > MOST_CURVES or len(table) > MOST_POINTS:
        raise FcmiError(f"the limit is {MOST_CURVES} curves and {MOST_POINTS:,} points")
    spread = table.reindex(columns=["std", "low", "high"])
    faults = {
        "two values": table.duplicated(["series", "x"]),
        "a negative `std`": spread["std"] < 0,
        "a `low` above its `high`": spread["low"] > spread["high"],
        "half an interval": spread["low"].isna() != spread["high"].isna(),
    }
    for fault, rows in faults.items():
        if rows.any():
            series, x = table.iloc[int(np.argmax(rows))][["series", "x"]]
            raise FcmiError(f"{series!r} has {fault} at x = {x}")
