"""The one table of results, the documented tables that are views of it, and their CSV files.

Estimation and auditing give a `Result` for each quantity. The table has a row for each, indexed by
quantity, scope and estimator. Users see it in two shapes: long, as the table of `fcmi.bounds`, and
wide, as one row of `fcmi.study`, of `fcmi.subgroups` or of an audit.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fcmi.base.files import write_text

KEY = ["quantity", "scope", "estimator"]
"""The index of a table of results. As an index, it cannot clash with a user's own columns."""
NUMBERS = ["value", "std", "low", "high", "floor", "sampling_error"]
BOUNDS_COLUMNS = ["bound", "scope", "epoch", *NUMBERS, "estimator", "at_floor"]
AT_FLOOR, BELOW_THE_GAP = "at floor", "below the gap"
GIVEN = "{} (given)"
"""The name of a user's column whose own name is taken by one of fcmi's."""
WIDE_SUFFIXES = {"value": "", "low": "_low", "high": "_high"}
WITHOUT_INTERVAL = ("nats", "epsilon", "mu", "epsilon_gaussian")
"""The quantities that are lower bounds themselves. A wide row gives them one column each."""
SPREADSHEET_FORMULA = re.compile(r"'*[=+\-@\t\r]")

Estimator = Literal["plug-in", "corrected", "attack"]


@dataclass(frozen=True)
class Result:
    """One estimate of one quantity. A number that does not apply is NaN."""

    quantity: str
    """The name of an error, a bound or a metric of an attack, such as "gap" or "auc"."""
    scope: str
    """Which runs share a count table. It is empty for a metric of an attack."""
    estimator: Estimator
    epoch: Any = None
    value: float = np.nan
    std: float = np.nan
    """The standard deviation over supersamples."""
    low: float = np.nan
    high: float = np.nan
    """With `low`, the 95% confidence interval for the true value, on new data."""
    floor: float = np.nan
    """The mean of the same estimate over shuffled masks."""
    sampling_error: float = np.nan
    """The 95% margin of the estimate about its own mean, which leaves out its bias."""
    marks: tuple[str, ...] = ()
    """What a reader must know of the value, such as "vacuous", or why there is none."""

    @property
    def note(self) -> str:
        return ", ".join(self.marks)

    @property
    def at_floor(self) -> bool:
        return AT_FLOOR in self.marks


def results_table(results: Iterable[Result]) -> pd.DataFrame:
    """The table of results: a row for each, with its epoch, its numbers and its note."""
    columns = [*KEY, "epoch", *NUMBERS, "at_floor", "note"]
    rows = [[getattr(result, name) for name in columns] for result in results]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(NUMBERS, float)).set_index(KEY)


def to_bounds(results: pd.DataFrame) -> pd.DataFrame:
    """The long view of a table of results: the columns of `fcmi.bounds`, with the notes."""
    flat = results.drop(columns=KEY, errors="ignore").reset_index()
    return flat.rename(columns={"quantity": "bound"})[[*BOUNDS_COLUMNS, "note"]]


def from_bounds(table: pd.DataFrame) -> pd.DataFrame:
    """The table of results behind one or more bounds tables. All their columns stay."""
    is_corrected = table.reindex(columns=["estimator"])["estimator"].isin(["corrected"])
    key = [table["bound"], table["scope"], np.where(is_corrected, "corrected", "plug-in")]
    return table.set_axis(pd.MultiIndex.from_arrays(key, names=KEY))


def to_wide_row(results: Iterable[Result]) -> dict[str, float]:
    """The wide view of some results: each quantity's value, then its `_low` and its `_high`."""
    return {
        result.quantity + suffix: getattr(result, number)
        for result in results
        for number, suffix in WIDE_SUFFIXES.items()
        if number == "value" or result.quantity not in WITHOUT_INTERVAL
    }


def from_audit_row(row: pd.Series) -> pd.DataFrame:
    """The table of results behind the wide row of an audit."""
    marks = (row["note"],) if isinstance(row.get("note"), str) else ()
    return results_table(
        Result(
            quantity,
            "",
            "attack",
            epoch=np.nan,
            marks=marks,
            **{number: row.get(quantity + suffix) for number, suffix in WIDE_SUFFIXES.items()},
        )
        for quantity in ("auc", "tpr_1", "tpr_01", *WITHOUT_INTERVAL)
    )


def with_leading(columns: Mapping[str, float | str], table: pd.DataFrame) -> pd.DataFrame:
    """`table` with some constant columns in front, such as the settings of its store."""
    table = table.rename(columns={name: GIVEN.format(name) for name in columns})
    return table.assign(**columns)[[*columns, *table.columns]]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, as_csv(table))


def as_csv(table: pd.DataFrame, digits: int | None = 9) -> str:
    """The table as CSV. Text that a spreadsheet would run as a formula gets a leading `'`."""
    escaped = table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_escaped)
    ).rename(columns=_escaped)
    return escaped.to_csv(
        index=False, float_format=f"%.{digits}g" if digits else None, lineterminator="\n"
    )


def read_csv(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns named in `text` are never taken for numbers."""
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(text, str))
    return table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_unescaped)
    ).rename(columns=_unescaped)


def _escaped(cell: Any) -> Any:
    return f"'{cell}" if _is_formula(cell) and not re.fullmatch(r"[+-][\d.]+", cell) else cell


def _unescaped(cell: Any) -> Any:
    return cell.removeprefix("'") if _is_formula(cell) else cell


def _is_formula(cell: Any) -> bool:
    return isinstance(cell, str) and bool(SPREADSHEET_FORMULA.match(cell))
