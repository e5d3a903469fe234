"""A pool from a table, as people save them. Nothing is dropped or guessed silently."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fcmi.data.arrays import folded, pool_from_arrays
from fcmi.data.columns import Column, decimal_mark
from fcmi.data.pool import Pool
from fcmi.data.rows import Rows
from fcmi.data.settings import OwnData
from fcmi.data.tablefiles import read_parquet, read_spreadsheet, read_text_table
from fcmi.errors import FcmiError, about

MOST_CATEGORIES = 1000


def read_table(data: OwnData, real: bool) -> Pool:
    """Every column but `label`, `group` and `ignore` is a feature. Names match in any case."""
    with about(data.file):
        if data.label is None:
            raise FcmiError("it is read as a table, so `label` must name its label column")
        columns, separator = _columns(data, data.label)
        order = list(columns.values())
        target = _take(columns, data.label)
        group = _take(columns, data.group) if data.group else None
        _, one_hot, text, categories = (
            [_take(columns, name) for name in names or ()]
            for names in (data.ignore, data.one_hot, data.text, data.categories)
        )
        plain = list(columns.values())
        if not (plain or one_hot or text or categories):
            raise FcmiError("no feature column is left")
        for column in (target, *plain, *one_hot, *text, *categories):
            if column.short_line:
                place = f"line {column.short_line}, column {column.name!r}"
                raise FcmiError(f"{place}: the value is missing, as the line has too few cells")
        for column in plain:
            if re.fullmatch(r"column \d+", column.name):
                raise FcmiError(
                    f"{column.name} has no name. Name it, or set `ignore: [{column.name}]`"
                )
        of_numbers = [
            c for c in plain if not data.as_frame or (c.text is not None and c.is_numeric)
        ]
        if real or target.is_number.all():
            of_numbers.append(target)
        mark = data.decimal or decimal_mark(of_numbers, separator)
        x: Rows
        if data.as_frame:
            parts = {c.name: c.series(mark) for c in plain} | {c.name: c.raw_text() for c in text}
            parts |= {c.name: _categories(c) for c in categories}
            x = pd.DataFrame({c.name: parts[c.name] for c in order if c.name in parts})
            x = pd.concat([x, *map(_indicators, one_hot)], axis=1)
            if x.columns.has_duplicates:
                raise FcmiError(
                    f"one_hot makes a second column {x.columns[x.columns.duplicated()][0]!r}"
                )
            gaps = x.columns[x.isna().any()].tolist()
        elif text or categories:
            if plain or one_hot or categories or len(text) > 1:
                raise FcmiError(
                    "`categories`, and `text` beside other features, need `as_frame: true`"
                )
            x = text[0].raw_text().to_numpy(object, na_value=None).tolist()
            gaps = [text[0].name] if None in x else []
        else:
            x, gaps = _array(plain, one_hot, mark)
        pool = pool_from_arrays(
            x, _labels(target, mark, real), real, group and _groups(group, mark)
        )
        return replace(pool, gaps=tuple(map(repr, gaps)))


def _columns(data: OwnData, label: str) -> tuple[dict[str, Column], str]:
    """By folded name, and the separator if the file has one."""
    separator = ""
    match data.file.suffix.lower():
        case ".parquet" | ".pq":
            found = read_parquet(data.file)
        case ".xlsx" | ".xlsm":
            found = read_spreadsheet(data.file, label, data.sheet, data.decimal or ".")
        case ".xls" | ".ods" | ".numbers" | ".pkl" | ".pickle" | ".npy" | ".gz" | ".zip" as suffix:
            raise FcmiError(f"{suffix} files are not read: save it as CSV, Parquet, .xlsx or NPZ")
        case _:
            found, separator = read_text_table(data.file, label)
    columns: dict[str, Column] = {}
    for column in found:
        if columns.setdefault(folded(column.name), column) is not column:
            raise FcmiError(f"two columns are named {column.name!r}")
        column.missing = data.missing
    return columns, separator


def _take(columns: dict[str, Column], name: str) -> Column:
    if folded(name) not in columns:
        raise FcmiError(f"there is no column {name!r} among {[c.name for c in columns.values()]}")
    return columns.pop(folded(name))


def _array(plain: list[Column], one_hot: list[Column], mark: str) -> tuple[np.ndarray, list[str]]:
    """The features as floats, and the columns that have gaps."""
    indicators = [_indicators(column).to_numpy() for column in one_hot]
    parts = [*(column.numbers(mark) for column in plain), *indicators]
    gaps = [
        c.name for c, part in zip([*plain, *one_hot], parts, strict=True) if np.isnan(part).any()
    ]
    return np.ascontiguousarray(np.column_stack(parts)), gaps


def _labels(column: Column, mark: str, real: bool) -> np.ndarray:
    if not real:
        column.check_labels()
        return column.names(mark)
    targets = column.numbers(mark)
    if np.isnan(targets).any():
        raise column.error(
            np.isnan(targets), "the value is missing ({}). Fill it or remove the row"
        )
    return targets


def _groups(column: Column, mark: str) -> np.ndarray:
    """Only plain whole numbers are numbers here: the patients 1.1 and 1.10 are two."""
    if column.is_gap.any() or column.values is not None or column.matches(r"^\d+$").all():
        return column.names(mark)
    return column.words()


def _categories(column: Column) -> pd.Series:
    return pd.Series(column.words()).mask(column.is_gap).astype("category")


def _indicators(column: Column) -> pd.DataFrame:
    """A column of 0 and 1 for each value. Where the value is missing, they are all NaN."""
    words = column.words()
    names = np.unique(words[~column.is_gap])
    if not 0 < len(names) <= MOST_CATEGORIES:
        raise FcmiError(
            f"one_hot: {column.name!r} has {len(names)} values; the limit is 1 to 1,000"
        )
    flags = np.where(column.is_gap[:, None], np.nan, words[:, None] == names)
    return pd.DataFrame(flags, columns=[f"{column.name}_{name}" for name in names])
