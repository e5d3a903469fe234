"""A pool from the columns of a table: which are features, label and group, and in what form."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fcmi.base.errors import FcmiError, about
from fcmi.base.records import Json
from fcmi.data.columns import Column, decimal_mark
from fcmi.data.formats import read_columns
from fcmi.data.inputs import Inputs
from fcmi.data.leakage import RESET_INDEX, SAVED_INDEX
from fcmi.data.pool import Pool, are_real_targets, pool_from_arrays
from fcmi.data.settings import OwnData, name_key

MOST_CATEGORIES = 1000
NAMELESS = r"column \d+"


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

    def with_missing_numbers(self, mark: str) -> "Features":
        plain, one_hot, categories = (
            [column.with_missing_numbers(mark) for column in columns]
            for columns in (self.plain, self.one_hot, self.categories)
        )
        return Features(plain, one_hot, self.text, categories)


def read_table(data: OwnData, real: bool, needs_label: bool) -> Pool:
    """Read a table's pool. Every column but `label`, `group` and `ignore` is a feature."""
    with about(data.file):
        if needs_label and not data.labels:
            raise FcmiError("it is read as a table, so `label` must name its label column")
        columns, reading = named_columns(data)
        order = [column.name for column in columns.values()]
        kept = [_column(columns, name) for name in data.keep or ()]
        targets, group, _, *listed = (
            [columns.pop(name_key(_column(columns, name).name)) for name in names or ()]
            for names in (
                *(data.labels, data.group and [data.group]),
                *(data.ignore, data.one_hot, data.text, data.categories),
            )
        )
        features = Features(list(columns.values()), *listed)
        _check_columns(features, [*targets, *group], kept, data)
        of_numbers = features.plain
        if data.as_frame:
            of_numbers = [c for c in of_numbers if c.text is not None and c.is_numeric]
        are_real = real or len(targets) > 1
        of_numbers = [*of_numbers, *(c for c in targets if are_real or c.is_number.all())]
        mark = data.decimal or decimal_mark(of_numbers, reading.get("separator", ""))
        features = features.with_missing_numbers(mark)
        x, gaps = _as_frame(features, order, mark) if data.as_frame else _as_array(features, mark)
        labels = [_labels(column, mark, are_real, data.classes) for column in targets]
        y = np.column_stack(labels) if len(labels) > 1 else next(iter(labels), None)
        real = real or (not needs_label and are_real_targets(y))
        pool = pool_from_arrays(x, y, real, _groups(group[0], mark) if group else None)
        reading |= {"decimal": mark, "rows": len(pool.origin), "features": len(features.all)}
        return replace(pool, gaps=tuple(map(repr, gaps)), reading=reading)


def read_table_column(data: OwnData, name: str | None, labelled: bool) -> Pool:
    """A table's pool with no feature read. Its `x` is the column `name`, or the row numbers."""
    with about(data.file):
        if labelled and len(data.labels) != 1:
            raise FcmiError("it is read as a table, so `label` must name its one label column")
        columns, reading = named_columns(data if data.labels else replace(data, label=name))

        def read(name: str) -> tuple[Column, str]:
            column = _column(columns, name).checked()
            numbers = [column] if column.is_numeric else []
            return column, data.decimal or decimal_mark(numbers, reading.get("separator", ""))

        rows = len(next(iter(columns.values())).cells)
        y = _labels(*read(data.labels[0]), False, data.classes) if labelled else np.zeros(rows)
        groups = _groups(_column(columns, data.group).checked(), ".") if data.group else None
        pool = pool_from_arrays(np.arange(rows), y, not labelled, groups)
        if name is None:
            return pool
        column, mark = read(name)
        return replace(pool, x=column.with_missing_numbers(mark).as_covariate(mark).rename(name))


def read_all_columns(data: OwnData, name: str) -> list[np.ndarray]:
    """Each column of a table that has one called `name`: as numbers if possible, else as text."""
    columns, reading = named_columns(data if data.labels else replace(data, label=name))
    numeric = [column for column in columns.values() if column.is_numeric]
    mark = data.decimal or decimal_mark(numeric, reading.get("separator", ""))
    return [c.with_missing_numbers(mark).as_covariate(mark).to_numpy() for c in columns.values()]


def named_columns(data: OwnData) -> tuple[dict[str, Column], Json]:
    """The table's columns by the `name_key` of their names, and how the file was read."""
    found, reading = read_columns(data)
    columns: dict[str, Column] = {}
    for column in found:
        if columns.setdefault(name_key(column.name), column) is not column:
            raise FcmiError(f"two columns are named {column.name!r}")
        column.missing = data.missing
    return columns, reading


def _column(columns: dict[str, Column], name: str) -> Column:
    if name_key(name) not in columns:
        raise FcmiError(f"there is no column {name!r} among {[c.name for c in columns.values()]}")
    return columns[name_key(name)]


def _check_columns(
    features: Features, others: list[Column], kept: list[Column], data: OwnData
) -> None:
    """Refuse unreadable columns, and a saved row index: in a sorted file it reveals the label."""
    if not features.all:
        raise FcmiError("no feature column is left")
    for column in (*others, *features.all):
        column.checked()
    for column in features.plain:
        if any(column is other for other in kept):
            continue
        name, either = column.name, f"set `ignore: [{column.name!r}]`, or `keep` if it is a feature"
        if re.fullmatch(NAMELESS, name) and data.header is not False:
            raise FcmiError(f"{name} has no name, and may be a saved row index. Name it, {either}")
        if re.fullmatch(SAVED_INDEX, name) or (
            re.fullmatch(RESET_INDEX, name) and _could_number_rows(column)
        ):
            raise FcmiError(f"the column {name!r} looks like a saved row index: {either}")


def _could_number_rows(column: Column) -> bool:
    return bool(column.matches(r"^\d+$").all()) and len(column.cells.unique()) == len(column.cells)


def _as_frame(features: Features, order: list[str], mark: str) -> tuple[Inputs, list[str]]:
    """A DataFrame of the features in the file's order, then the indicators; and its `gaps`."""
    parts = {column.name: column.as_series(mark) for column in features.plain}
    parts |= {column.name: column.as_text() for column in features.text}
    parts |= {column.name: _categories(column) for column in features.categories}
    frame = pd.DataFrame({name: parts[name] for name in order if name in parts})
    frame = pd.concat([frame, *map(_indicators, features.one_hot)], axis=1)
    if len(twice := frame.columns[frame.columns.duplicated()]):
        raise FcmiError(f"one_hot makes a second column {twice[0]!r}")
    return frame, frame.columns[frame.isna().any()].tolist()


def _as_array(features: Features, mark: str) -> tuple[Inputs, list[str]]:
    """The features as floats, or the one column of text as a list; and the pool's `gaps`."""
    if len(features.all) == len(features.text) == 1:
        texts = features.text[0].as_text().to_numpy(object, na_value=None).tolist()
        return texts, [features.text[0].name] if None in texts else []
    if features.text or features.categories:
        raise FcmiError("`categories`, and `text` beside other features, need `as_frame: true`")
    parts = {column.name: column.as_numbers(mark) for column in features.plain}
    parts |= {column.name: _indicators(column).to_numpy() for column in features.one_hot}
    gaps = [name for name, part in parts.items() if np.isnan(part).any()]
    return np.ascontiguousarray(np.column_stack(list(parts.values()))), gaps


def _labels(column: Column, mark: str, real: bool, classes: Sequence[str] | None) -> np.ndarray:
    """Targets or class names. Numbers stay as written if `classes` names them so, as in "007"."""
    column = column.with_missing_numbers(mark)
    if not real:
        column.check_labels()
        names = column.as_names(mark)
        if classes and not set(classes) <= set(map(str, np.unique(names))):
            written = column.as_categories()
            if set(classes) <= set(written) and len(set(written)) == len(set(names)):
                return written
        return names
    targets = column.as_numbers(mark)
    if np.isnan(targets).any():
        raise column.error(
            np.isnan(targets), "the value is missing ({}). Fill it or remove the row"
        )
    return targets


def _groups(column: Column, mark: str) -> np.ndarray:
    """Group names. Only plain whole numbers become numbers: the patients 1.1 and 1.10 are two."""
    column = column.with_missing_numbers(mark)
    if column.is_missing.any() or column.values is not None or column.matches(r"^\d+$").all():
        return column.as_names(mark)
    return column.as_categories()


def _categories(column: Column) -> pd.Series:
    return pd.Series(column.as_categories()).mask(column.is_missing).astype("category")


def _indicators(column: Column) -> pd.DataFrame:
    """A column of 0 and 1 for each value. Where the value is missing, they are all NaN."""
    words = column.as_categories()
    names = np.unique(words[~column.is_missing])
    if not 0 < len(names) <= MOST_CATEGORIES:
        raise FcmiError(
            f"one_hot: {column.name!r} has {len(names)} values; the limit is 1 to 1,000"
        )
    flags = np.where(column.is_missing[:, None], np.nan, words[:, None] == names)
    return pd.DataFrame(flags, columns=[f"{column.name}_{name}" for name in names])
