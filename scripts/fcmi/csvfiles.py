"""CSV files in which users' text stays text when a spreadsheet opens them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fcmi.files import write_text

FORMULA = re.compile(r"'*[=+\-@\t\r]")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    write_text(path, as_csv(table))


def as_csv(table: pd.DataFrame) -> str:
    """Text that would be taken for a formula gets a leading apostrophe."""
    guarded = table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_guard)
    )
    return guarded.to_csv(index=False, float_format="%.9g", lineterminator="\n")


def with_leading(columns: Mapping[str, float | str], table: pd.DataFrame) -> pd.DataFrame:
    """`table` with some constant columns in front."""
    return table.assign(**columns)[[*columns, *table.columns]]


def read_csv(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=dict.fromkeys(text, str))
    return table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(_unguard)
    )


def _guard(cell: Any) -> Any:
    is_formula = (
        isinstance(cell, str) and FORMULA.match(cell) and not re.fullmatch(r"[+-][\d.]+", cell)
    )
    return f"'{cell}" if is_formula else cell


def _unguard(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) and FORMULA.match(cell) else cell
