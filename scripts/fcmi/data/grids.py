"""The columns of a grid of cells, which is a text table or the sheet of a spreadsheet.

pandas splits the text, and openpyxl reads the sheet. What is left to do is to find the header below
any titles, and to note each cell whose value cannot be known, so that it is not taken for missing.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fcmi.base.errors import FcmiError, naming_missing_packages
from fcmi.base.records import Json
from fcmi.data.columns import MISSING_AMONG_NUMBERS, NUMBER, Column, cell_text
from fcmi.data.settings import OwnData, name_key

SEPARATORS = "\t;|,"
"""The separators to try, in order. The comma is last, as it is also a decimal mark."""
SEARCHED_ROWS, SEARCHED_CHARACTERS = 100, 2**22
"""How much of a table is searched for its header and separator."""

NumberedRow = tuple[int, list[str]]
"""A row's line in the file or number in the sheet, from 1, and its cells."""
Position = tuple[int, int]
"""A cell's row and column in a sheet, from 1."""


@dataclass(frozen=True)
class Header:
    """The row that names the columns, and the rows of titles above it."""

    line: int
    """Its line or row number, or 0 if the table has no header."""
    cells: list[str]
    titles: list[NumberedRow] = field(default_factory=list)


def read_text_table(content: bytes, data: OwnData) -> tuple[list[Column], Json]:
    """Read the columns of CSV, or of its kin with other separators, and a record of how."""
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
    separator, header = _separator_and_header(_lines(content).read(SEARCHED_CHARACTERS), data)
    widest, short_lines = _check_lines(content, separator, header)
    frame = pd.read_csv(
        _lines(content, header.line),
        sep=separator,
        names=range(widest),
        dtype=pd.ArrowDtype(pa.string()),  # Text, as with `str`, but several times faster.
        na_filter=False,
        skipinitialspace=True,
    )

    def place(row: int) -> str:
        lines = (line for line, _ in _rows(_lines(content), separator) if line > header.line)
        return f"line {next(islice(lines, row, None))}"

    body = (pa.chunked_array(pa.array(frame.pop(index))) for index in range(len(header.cells)))
    columns = _columns_below(header, body, place, data)
    for column in columns:
        if lines := [line for cells, line in short_lines.items() if cells <= column.position]:
            cause = "the value is missing, as the line has too few cells"
            column.fault = f"line {min(lines)}", cause
    return columns, {"format": "text", "separator": separator, "header": header.line or False}


def _lines(content: bytes, skipped: int = 0) -> IO[str]:
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
    for _ in range(skipped):
        stream.readline()
    return stream


def _rows(lines: IO[str], separator: str) -> Iterator[NumberedRow]:
    """The rows of a text table that hold anything."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))


def _separator_and_header(start: str, data: OwnData) -> tuple[str, Header]:
    """Choose the separator that sets the label's name apart soonest, or one that splits evenly."""
    found = {
        separator: header
        for separator in data.separator or SEPARATORS
        if (header := _find_header(_rows(io.StringIO(start), separator), data))
    }
    if not found:
        first = start.strip()[:200].partition("\n")[0]
        raise FcmiError(f"{_no_header_message(data)}. It starts {first!r}")
    if data.labels and data.header is not False:
        return min(found.items(), key=lambda item: (item[1].line, item[0]))

    def fit(separator: str) -> tuple[bool, bool]:
        header, rows = found[separator], islice(_rows(io.StringIO(start), separator), SEARCHED_ROWS)
        widths = {len(cells) for line, cells in rows if line > header.line}
        splits = len(header.cells) > 1
        return splits and widths == {len(header.cells)}, splits

    best = max(found, key=fit)
    best = best if any(fit(best)) or "," not in found else ","
    return best, found[best]


def _check_lines(content: bytes, separator: str, header: Header) -> tuple[int, dict[int, int]]:
    """Return the most cells on any line, and the first line with each count that is too small.

    pandas would pad a short line and accept a misplaced quotation mark, which can swallow many
    rows. Such a mark is refused here, and so is a value beyond the last column.
    """
    width = widest = len(header.cells)
    counts = (text.count(separator) + 1 for text in _lines(content, header.line))
    if b'"' not in content and separator != " " and all(count == width for count in counts):
        return width, {}  # Counting is much faster than splitting.
    body = _lines(content, header.line)
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    line, short_lines = header.line, dict[int, int]()
    try:
        for cells in reader:
            line = header.line + reader.line_num
            if len(cells) < width and any(map(str.strip, cells)):
                short_lines.setdefault(len(cells), line)
            elif len(cells) > width:
                if any(map(str.strip, cells[width:])):
                    raise FcmiError(
                        f"line {line} has {len(cells)} cells, but the header has {width}"
                    )
                widest = max(widest, len(cells))
    except csv.Error as error:
        raise FcmiError(f"line {line + 1} has a misplaced quotation mark: {error}") from error
    return widest, short_lines


def read_spreadsheet(data: OwnData) -> tuple[list[Column], Json]:
    """Read the columns of an .xlsx file as the text that CSV would hold, and a record of how."""
    with naming_missing_packages():
        from openpyxl import load_workbook

    book = load_workbook(data.file)
    formulas = {sheet.title: _positions_of(sheet, "f") for sheet in book.worksheets}
    if any(formulas.values()):  # openpyxl gives either the formulas or their saved values.
        del book
        book = load_workbook(data.file, data_only=True)
    sheet, grid, header = _choose_sheet(book.worksheets, formulas, data)
    faults: dict[int, tuple[str, str]] = {}
    for (row, column), cause in _unknown_cells(sheet, grid, formulas[sheet.title], header, data):
        if row > header.line:
            faults.setdefault(column - 1, (f"row {row}", cause))
    grid = grid[(grid.index > header.line) & (grid != "").any(axis=1)]
    body = (pa.chunked_array([cells.tolist()], pa.string()) for _, cells in grid.items())
    columns = _columns_below(header, body, lambda row: f"row {grid.index[row]}", data)
    for found in columns:
        found.fault = faults.get(found.position)
    return columns, {"format": "xlsx", "sheet": sheet.title, "header": header.line or False}


def _cells(sheet: Any) -> dict[Position, Any]:
    """The cells that the file holds. `iter_rows` would create all up to the last formatted one."""
    return sheet._cells


def _positions_of(sheet: Any, data_type: str) -> list[Position]:
    return [position for position, cell in _cells(sheet).items() if cell.data_type == data_type]


def _grid(sheet: Any, formulas: list[Position], mark: str) -> pd.DataFrame:
    """A sheet's cells as text, by row and column number, less the rows that hold nothing."""
    filled = [cell for cell in _cells(sheet).values() if cell.value is not None]
    positions = np.array([*((cell.row, cell.column) for cell in filled), *formulas], int)
    rows, columns = positions.reshape(-1, 2).T
    numbers, rows = np.unique(rows, return_inverse=True)
    text = np.full((len(numbers), columns.max(initial=0)), "", object)
    for cell, row in zip(filled, rows.tolist(), strict=False):
        is_whole = isinstance(cell.value, float) and cell.value.is_integer()
        text[row, cell.column - 1] = cell_text(int(cell.value) if is_whole else cell.value, mark)
    return pd.DataFrame(text, numbers, range(1, text.shape[1] + 1), object)


def _choose_sheet(
    sheets: list[Any], formulas: dict[str, list[Position]], data: OwnData
) -> tuple[Any, pd.DataFrame, Header]:
    """Choose the sheet that `sheet` names, or else the only one that has a header."""
    named = [s for s in sheets if name_key(data.sheet or s.title) == name_key(s.title)]
    if not named:
        raise FcmiError(f"there is no sheet {data.sheet!r} among {list(formulas)}")
    found = []
    for sheet in named:
        grid = _grid(sheet, formulas[sheet.title], data.decimal or ".")
        rows = ((number, cells) for number, *cells in grid.itertuples(name=None) if any(cells))
        if header := _find_header(rows, data):
            found.append((sheet, grid, header))
    if not found:
        raise FcmiError(_no_header_message(data))
    if len(found) > 1:
        titles = [sheet.title for sheet, *_ in found]
        shared = f"the column {data.labels[0]!r}" if data.labels and found[0][2].line else "cells"
        raise FcmiError(f"the sheets {titles} all have {shared}: set `sheet`")
    return found[0]


def _unknown_cells(
    sheet: Any, grid: pd.DataFrame, formulas: list[Position], header: Header, data: OwnData
) -> Iterator[tuple[Position, str]]:
    """Yield each cell whose value is unknown, and why. `merged: repeat` is applied to `grid`."""
    for position in _positions_of(sheet, "e"):
        if (error := _cells(sheet)[position].value) not in (None, "#N/A", *(data.missing or ())):
            yield position, f"it holds the error {error}. Mend it, or list it in `missing`"
    for position in _unsaved(sheet, formulas, data):
        grid.at[position] = "="  # So that neither its row nor its column is taken to be empty.
        yield (
            position,
            "its formula has no saved value. Open the file in a spreadsheet, and save it",
        )
    filled_rows = grid.index[(grid != "").any(axis=1)]
    cause = "it is in a merged cell. Unmerge it, or set `merged` to `repeat` or `missing`"
    spans = sorted(span.bounds for span in sheet.merged_cells.ranges if data.merged != "missing")
    for left, top, right, bottom in spans:
        rows = filled_rows[filled_rows.slice_indexer(top, bottom)]
        if top not in rows or left not in grid or not (value := grid.at[top, left]):
            continue
        if data.merged == "repeat" and top > header.line:
            grid.loc[rows, left:right] = value
        else:
            for column in range(left + (len(rows) == 1), right + 1):
                yield (rows[-1], column), cause


def _unsaved(sheet: Any, formulas: list[Position], data: OwnData) -> list[Position]:
    """Those of a sheet's formulas whose value was never computed."""
    cells = [sheet.cell(*position) for position in formulas]
    # XlsxWriter saves 0 for every formula, and sets a flag whose absence openpyxl does not report.
    if {cell.value for cell in cells} == {0}:
        with zipfile.ZipFile(data.file) as archive:
            if re.search(rb'fullCalcOnLoad="(1|true)"', archive.read("xl/workbook.xml")):
                return formulas
    # A formula of text with no value looks as one that gave "", so others must have been computed.
    is_computed = any(cell.value is not None for cell in cells)
    return [
        (cell.row, cell.column)
        for cell in cells
        if cell.value is None and not (is_computed and cell.data_type == "str")
    ]


def _find_header(rows: Iterable[NumberedRow], data: OwnData) -> Header | None:
    """Find the header among the rows that hold anything.

    It is the row that `header` gives, or else the first with the label's name beside another
    name, or with no label the first row.
    """
    titles: list[NumberedRow] = []
    for line, cells in rows if data.header else islice(rows, SEARCHED_ROWS):
        if data.header is False:
            return Header(0, [""] * len(cells))
        is_chosen = data.header in (None, line)
        if is_chosen and (not data.labels or _names_label(cells, data.labels[0])):
            return Header(line, cells, titles)
        titles.append((line, cells))
    return None


def _names_label(cells: Sequence[str], label: str) -> bool:
    return name_key(label) in map(name_key, cells) and sum(bool(cell.strip()) for cell in cells) > 1


def _no_header_message(data: OwnData) -> str:
    if not data.labels or data.header is False:
        return f"it has no line {data.header} with a header" if data.header else "it is empty"
    where = f"line {data.header} is no header that" if data.header else "no header row"
    return f"{where} names the label column {data.labels[0]!r}"


def _columns_below(
    header: Header, body: Iterable[pa.ChunkedArray], place: Callable[[int], str], data: OwnData
) -> list[Column]:
    """Name the columns of `body`, less empty rows, empty nameless columns and spaces around cells.

    They are taken and released one at a time, so that the table is never held twice.
    """
    cells = [pc.utf8_trim_whitespace(column) for column in body]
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
    """The first title or header that reads as a row of data, as in a table that has no header.

    A row reads as data if it has a number in each column of numbers. A title must also have two
    such numbers, or one of the label's values. A header must have a number or one of the column's
    values under every name that the settings give, and numbers that count up by one are names.
    """
    names = {name_key(name) for name in data.column_names}
    named = [column for column in columns if name_key(column.name) in names]
    labels = [column for column in named if name_key(column.name) in map(name_key, data.labels)]

    def has_its_numbers(cells: list[str]) -> bool:
        return all(
            _is_number(cell) or name_key(cell) in MISSING_AMONG_NUMBERS or not column.holds_numbers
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
    """Whether names are consecutive whole numbers, as years and pandas' default names are."""
    are_whole = len(names) > 1 and all(re.fullmatch(r"[0-9]{1,9}", name) for name in names)
    return are_whole and all(int(b) == int(a) + 1 for a, b in pairwise(names))
