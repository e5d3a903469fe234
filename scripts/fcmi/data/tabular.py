"""A pool from a CSV or TSV table, as people save them. Nothing is dropped or guessed silently."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from fcmi.data.arrays import NO_LABEL, pool_from_arrays
from fcmi.data.pool import Pool
from fcmi.errors import FcmiError

LARGEST_TABLE_BYTES = 256 * 2**20
MOST_CATEGORIES = 1000
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 100
NUMBER = re.compile(r"[+-]?(?=[.,]?\d)[\d.,]+([eE][+-]?\d+)?", re.ASCII)
GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}


@dataclass(frozen=True)
class Column:
    name: str
    cells: Sequence[str]
    lines: Sequence[int]

    def error(self, row: int, cause: str) -> FcmiError:
        return FcmiError(f"line {self.lines[row]}, column {self.name!r}: {cause}")


def read_table(
    path: Path,
    label: str,
    real: bool,
    ignore: Sequence[str] = (),
    one_hot: Sequence[str] = (),
    decimal: str | None = None,
) -> Pool:
    """Every column but `label` and `ignore` is a feature. Column names match in any case."""
    if path.stat().st_size > LARGEST_TABLE_BYTES:
        raise FcmiError(f"{path} is over the 256 MiB limit for tables: save it as NPZ arrays")
    try:
        text = path.read_text(encoding="utf-8-sig")
        separator, columns = _columns(text, label)
        target = _take(columns, label)
        for name in ignore:
            _take(columns, name)
        categories = [_take(columns, name) for name in one_hot]
        if not columns and not categories:
            raise FcmiError("no feature column is left")
        numeric = real or all(map(NUMBER.fullmatch, target.cells))
        of_numbers = [*columns.values(), target] if numeric else list(columns.values())
        mark = decimal or _decimal_mark(of_numbers, separator)
        features = [_numbers(column, mark) for column in columns.values()]
        x = np.column_stack([*features, *map(_indicators, categories)])
        return pool_from_arrays(x, _numbers(target, mark) if numeric else _words(target), real)
    except UnicodeDecodeError as error:
        raise FcmiError(f"{path} is not UTF-8 text: save it as CSV in UTF-8") from error
    except FcmiError as error:
        raise FcmiError(f"{path}: {error}") from error


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            if any(cells := [cell.strip().replace("\N{MINUS SIGN}", "-") for cell in row]):
                yield line, cells
    except csv.Error as error:
        if strict:  # Otherwise this is a trial of a separator, which has failed.
            raise FcmiError(f"line {line + 1} has a misplaced quotation mark: {error}") from error


def _columns(text: str, label: str) -> tuple[str, dict[str, Column]]:
    """The header, and so the separator: the first row with the label's name beside another."""
    headers = [
        (line, separator, cells)
        for separator in SEPARATORS
        for line, cells in islice(_rows(text[: 2**22], separator), HEADER_SEARCH_ROWS)
        if _fold(label) in map(_fold, cells) and sum(map(bool, cells)) > 1
    ]
    if not headers:
        start = text.strip()[:200].partition("\n")[0]
        raise FcmiError(
            f"no header row names the label column {label!r}. The file starts {start!r}"
        )
    header_line, separator, header = min(headers)
    rows = {
        line: cells for line, cells in _rows(text, separator, strict=True) if line > header_line
    }
    if not rows:
        raise FcmiError("there are no rows below the header")
    for line, cells in rows.items():
        if any(cells[len(header) :]):
            raise FcmiError(f"line {line} has {len(cells)} cells, but the header has {len(header)}")
        cells += [""] * (len(header) - len(cells))
    columns: dict[str, Column] = {}
    lines = list(rows)
    for index, name in enumerate(header):
        column = Column(name or f"column {index + 1}", [row[index] for row in rows.values()], lines)
        if _fold(column.name) in columns:
            raise FcmiError(f"two columns are named {name!r}")
        if name or any(column.cells):
            columns[_fold(column.name)] = column
    return separator, columns


def _fold(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")


def _take(columns: dict[str, Column], name: str) -> Column:
    if _fold(name) not in columns:
        raise FcmiError(f"there is no column {name!r} among {[c.name for c in columns.values()]}")
    return columns.pop(_fold(name))


def _decimal_mark(columns: list[Column], separator: str) -> str:
    """The one mark that the numbers use, provided that it cannot be grouping thousands."""
    uses = {
        mark: [
            (column, row, cell)
            for column in columns
            for row, cell in enumerate(column.cells)
            if mark in cell and NUMBER.fullmatch(cell)
        ]
        for mark in ".,"
    }
    mark = "," if uses[","] else "."
    could_group = (mark == "," or separator == ";") and all(
        GROUPED[mark].fullmatch(cell) for _, _, cell in uses[mark]
    )
    if uses[mark] and (could_group or all(uses.values())):
        column, row, cell = uses[mark][0]
        raise column.error(row, f"{cell!r} is ambiguous in this file. Set `decimal` to '.' or ','")
    return mark


def _numbers(column: Column, mark: str) -> np.ndarray:
    if re.fullmatch(r"column \d+", column.name):
        raise FcmiError(f"{column.name} has no name. Name it, or set `ignore: [{column.name}]`")
    other = "," if mark == "." else "."
    values = np.empty(len(column.cells))
    for row, cell in enumerate(column.cells):
        whole, _, fraction = cell.partition(mark)
        if other in whole and GROUPED[other].fullmatch(whole):
            whole = whole.replace(other, "")
        if NUMBER.fullmatch(cell) and other not in whole + fraction and mark not in fraction:
            values[row] = float(f"{whole}.{fraction}" if mark in cell else whole)
        elif cell.casefold() in NO_LABEL:
            raise column.error(row, f"the value is missing ({cell!r}). Fill it or remove the row")
        else:
            raise column.error(
                row, f"{cell!r} is not a number. A column of text goes in `one_hot` or `ignore`"
            )
    return values


def _words(column: Column) -> np.ndarray:
    spellings: dict[str, str] = {}
    for row, cell in enumerate(column.cells):
        if cell.casefold() in NO_LABEL:
            raise column.error(row, f"the value is missing ({cell!r}). Fill it or remove the row")
        if (first := spellings.setdefault(_fold(cell), cell)) != cell:
            raise column.error(row, f"{cell!r} is also spelled {first!r}. Spell it one way")
    return np.array(column.cells)


def _indicators(column: Column) -> np.ndarray:
    names, index = np.unique(_words(column), return_inverse=True)
    if len(names) > MOST_CATEGORIES:
        raise FcmiError(f"one_hot: {column.name!r} has {len(names)} values; the limit is 1,000")
    return np.eye(len(names))[index]
