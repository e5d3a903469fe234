"""A pool from a table, as people save them. Nothing is dropped or guessed silently."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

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


@dataclass(frozen=True)
class Features:
    """The feature columns, by the key that lists them."""

    plain: list[Column]
    one_hot: list[Column]
    text: list[Column]
    categories: list[Column]

    @property
    def all(self) -> list[Column]:
        return [*self.plain, *self.one_hot, *self.text, *self.categories]


def read_table(data: OwnData, real: bool) -> Pool:
    """Every column but `label`, `group` and `ignore` is a feature. Names match in any case."""
    with about(data.file):
        if data.label is None:
            raise FcmiError("it is read as a table, so `label` must name its label column")
        columns, separator = _columns(data, data.label)
        order = [column.name for column in columns.values()]
        target = _take(columns, data.label)
        group = _take(columns, data.group) if data.group else None
        _, *listed = (
            [_take(columns, name) for name in names or ()]
            for names in (data.ignore, data.one_hot, data.text, data.categories)
        )
        features = Features(list(columns.values()), *listed)
        _check(target, features)
        of_numbers = features.plain
        if data.as_frame:
            of_numbers = [c for c in of_numbers if c.text is not None and c.is_numeric]
        if real or target.is_number.all():
            of_numbers = [*of_numbers, target]
        mark = data.decimal or decimal_mark(of_numbers, separator)
        x, gaps = _frame(features, order, mark) if data.as_frame else _bare(features, mark)
        groups = _groups(group, mark) if group else None
        pool = pool_from_arrays(x, _labels(target, mark, real), real, groups)
        return replace(pool, gaps=tuple(map(repr, gaps)))


def column_beside_rows(data: OwnData, name: str) -> Pool:
    """The rows with one column as `x`. They have their labels only if `classes` are chosen."""
    with about(data.file):
        if data.classes and data.label is None:
            raise FcmiError("`classes` needs `label`")
        columns, separator = _columns(data, data.label or name)

        def read(name: str, meaning: Callable[[Column, str], Any]) -> Any:
            column = _take(dict(columns), name)
            numbers = [column] if column.is_numeric else []
            return meaning(column, data.decimal or decimal_mark(numbers, separator))

        values = read(name, Column.known_values).rename(name)
        groups = _groups(_take(columns.copy(), data.group), ".") if data.group else None
        y = read(str(data.label), Column.names) if data.classes else np.zeros(len(values))
        return replace(pool_from_arrays(np.arange(len(y)), y, not data.classes, groups), x=values)


def _check(target: Column, features: Features) -> None:
    if not features.all:
        raise FcmiError("no feature column is left")
    for column in (target, *features.all):
        if column.short_line:
            place = f"line {column.short_line}, column {column.name!r}"
            raise FcmiError(f"{place}: the value is missing, as the line has too few cells")
    for name in (column.name for column in features.plain):
        if re.fullmatch(r"column \d+", name):
            raise FcmiError(f"{name} has no name. Name it, or set `ignore: [{name}]`")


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


def _frame(features: Features, order: list[str], mark: str) -> tuple[Rows, list[str]]:
    """The features in the file's order, then the indicators; and the columns that have gaps."""
    parts = {column.name: column.series(mark) for column in features.plain}
    parts |= {column.name: column.raw_text() for column in features.text}
    parts |= {column.name: _categories(column) for column in features.categories}
    frame = pd.DataFrame({name: parts[name] for name in order if name in parts})
    frame = pd.concat([frame, *map(_indicators, features.one_hot)], axis=1)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise FcmiError(f"one_hot makes a second column {twice[0]!r}")
    return frame, frame.columns[frame.isna().any()].tolist()


def _bare(features: Features, mark: str) -> tuple[Rows, list[str]]:
    """The features as floats, or the one column of text as a list; and the columns with gaps."""
    if len(features.all) == len(features.text) == 1:
        texts = features.text[0].raw_text().to_numpy(object, na_value=None).tolist()
        return texts, [features.text[0].name] if None in texts else []
    if features.text or features.categories:
        raise FcmiError("`categories`, and `text` beside other features, need `as_frame: true`")
    parts = {column.name: column.numbers(mark) for column in features.plain}
    parts |= {column.name: _indicators(column).to_numpy() for column in features.one_hot}
    gaps = [name for name, part in parts.items() if np.isnan(part).any()]
    return np.ascontiguousarray(np.column_stack(list(parts.values()))), gaps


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
