"""Which row of a text table or a sheet is its header. Rows above it are titles."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fcmi.data.arrays import folded
from fcmi.data.columns import GAPS_AMONG_NUMBERS, NUMBER, Column
from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError

SEARCHED_ROWS = 100
Row = tuple[int, list[str]]
"""Its line or its number in the sheet, and its cells."""


@dataclass(frozen=True)
class Header:
    line: int
    """0 if the table has none."""
    cells: list[str]
    titles: list[Row] = field(default_factory=list)


def header_among(rows: Iterable[Row], data: OwnData) -> Header | None:
    """The row that `header` gives, or the first with the label's name beside another, or the first.

    `rows` are those that hold anything.
    """
    titles: list[Row] = []
    for line, cells in rows if data.header else islice(rows, SEARCHED_ROWS):
        if data.header is False:
            return Header(0, [""] * len(cells))
        is_chosen = data.header in (None, line)
        if is_chosen and (not data.labels or _names(cells, data.labels[0])):
            return Header(line, cells, titles)
        titles.append((line, cells))
    return None


def _names(cells: Sequence[str], label: str) -> bool:
    return folded(label) in map(folded, cells) and sum(bool(cell.strip()) for cell in cells) > 1


def no_header(data: OwnData) -> str:
    if not data.labels or data.header is False:
        return f"it has no line {data.header} with a header" if data.header else "it is empty"
    where = f"line {data.header} is no header that" if data.header else "no header row"
    return f"{where} names the label column {data.labels[0]!r}"


def columns_below(
    header: Header, body: pa.Table, place: Callable[[int], str], data: OwnData
) -> list[Column]:
    """Without empty rows, empty nameless columns, and spaces around cells."""
    cells = []
    while body.num_columns:  # One at a time, so that the table is never held twice.
        cells.append(pc.utf8_trim_whitespace(body.column(0)))
        body = body.remove_column(0)
    filled = np.array([pc.not_equal(column, "").to_numpy() for column in cells])
    if not filled.any():
        raise FcmiError("there are no rows below the header")
    rows, columns = filled.any(0), []
    for index, name in enumerate(map(str.strip, header.cells)):
        if name or filled[index].any():
            kept = cells[index] if rows.all() else cells[index].filter(rows)
            name = name or f"column {index + 1}"
            columns.append(Column(name, kept, place, missing=data.missing, position=index))
        cells[index] = None
    if data.header is None and (line := _first_line_of_data(header, columns, data)):
        raise FcmiError(
            f"the header is taken to be line {header.line}, but line {line} reads as data and "
            "would be lost. Set `header` to the header's line, or to false if there is none: the "
            "columns are then named `column 1`, `column 2` and so on"
        )
    return columns


def _first_line_of_data(header: Header, columns: list[Column], data: OwnData) -> int | None:
    """Among the titles and the header: a table with no header would lose these rows."""
    names = {folded(name) for name in data.column_names}
    named = [column for column in columns if folded(column.name) in names]
    labels = [column for column in named if folded(column.name) in map(folded, data.labels)]

    def has_its_numbers(cells: list[str]) -> bool:
        return all(
            _is_number(cell) or folded(cell) in GAPS_AMONG_NUMBERS or not column.holds_numbers
            for column in columns
            for cell in [cells[column.position].strip()]
        )

    def recurs(column: Column, cells: list[str]) -> bool:
        return pc.index(column.cells, cells[column.position].strip()).as_py() >= 0

    for line, cells in header.titles:
        is_whole = len(cells) == len(header.cells) and sum(bool(c.strip()) for c in cells) > 1
        if is_whole and has_its_numbers(cells):
            has_several = sum(column.holds_numbers for column in columns) > 1
            if has_several or all(recurs(column, cells) for column in labels):
                return line
    numbers = [column.name for column in columns if _is_number(column.name)]
    # Two numbers of a row of data may well count up, as in `5,6,setosa`.
    are_counted = _count_up(numbers) and (len(numbers) > 2 or all(c.name in numbers for c in named))
    if are_counted or not (named or numbers) or not has_its_numbers(header.cells):
        return None
    could_be_values = all(_is_number(c.name) or recurs(c, header.cells) for c in named)
    return header.line if could_be_values else None


def _is_number(text: str) -> bool:
    return bool(re.match(NUMBER, text))


def _count_up(names: list[str]) -> bool:
    """As pandas' own 0, 1, 2 do, or years."""
    are_whole = len(names) > 1 and all(re.fullmatch(r"[0-9]{1,9}", name) for name in names)
    return are_whole and all(int(b) == int(a) + 1 for a, b in pairwise(names))
