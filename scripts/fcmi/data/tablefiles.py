"""The columns of a CSV, Parquet or .xlsx file. Here a header is found, and no cell is judged."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fcmi.data.arrays import folded
from fcmi.data.columns import Column
from fcmi.errors import FcmiError

LARGEST_TABLE_BYTES = 256 * 2**20
LARGEST_UNPACKED_BYTES = 2**30
MOST_CELLS = 2**28
SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 100
HEADER_SEARCH_BYTES = 2**22


def read_text_table(path: Path, label: str) -> tuple[list[Column], str]:
    """The columns, and the separator between them."""
    _check_size(path)
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        header_line, separator, header = _find_header(content, label)
        table, short = _cells(content, header_line, separator, len(header))
    except UnicodeDecodeError as error:
        raise FcmiError("it is not UTF-8 text: save it as CSV in UTF-8") from error

    def place(row: int) -> str:
        lines = (line for line, _ in _rows(path.read_bytes(), separator) if line > header_line)
        return f"line {next(islice(lines, row, None))}"

    columns = _named_columns(header, table, place)
    for column in columns:
        lines = [line for cells, line in short.items() if cells <= column.position]
        column.short_line = min(lines, default=None)
    return columns, separator


def _check_size(path: Path) -> None:
    if path.stat().st_size > LARGEST_TABLE_BYTES:
        raise FcmiError("it is over the 256 MiB limit for tables: save it as Parquet or NPZ")


def _rows(content: bytes, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, with their line numbers."""
    csv.field_size_limit(LARGEST_TABLE_BYTES)
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 0
    try:
        for row in reader:
            line = reader.line_num
            if any(map(str.strip, row)):
                yield line, row
    except csv.Error as error:
        if strict:  # Otherwise this is a trial of a separator, which has failed.
            raise FcmiError(f"line {line + 1} has a misplaced quotation mark: {error}") from error


def _is_header(cells: Sequence[str], label: str) -> bool:
    return folded(label) in map(folded, cells) and sum(bool(cell.strip()) for cell in cells) > 1


def _find_header(content: bytes, label: str) -> tuple[int, str, list[str]]:
    """The first row with the label's name beside another: its line, separator and cells."""
    start = codecs.getincrementaldecoder("utf-8")().decode(content[:HEADER_SEARCH_BYTES])
    headers: list[tuple[int, str, list[str]]] = []
    for separator in SEPARATORS:
        rows = islice(_rows(start.encode(), separator), HEADER_SEARCH_ROWS)
        found = ((line, separator, cells) for line, cells in rows if _is_header(cells, label))
        headers += islice(found, 1)
    if not headers:
        first = start.strip()[:200].replace("\r", "\n").partition("\n")[0]
        raise FcmiError(f"no header row names the label column {label!r}. It starts {first!r}")
    return min(headers)


def _cells(
    content: bytes, header_line: int, separator: str, width: int
) -> tuple[pa.Table, dict[int, int]]:
    """The rows below the header as text, and the first line with each too small count of cells.

    pyarrow needs rows of one length, and trusts their quotation marks. Others are checked first.
    """
    short: dict[int, int] = {}
    head = re.match(rb"(?:[^\r\n]*(?:\r\n|\r|\n|$)){%d}" % header_line, content)
    assert head
    if content.find(b'"', head.end()) < 0:
        try:
            return _parsed(memoryview(content)[head.end() :], separator, width), short
        except pa.ArrowInvalid:
            pass
    even = io.BytesIO()
    text = io.TextIOWrapper(even, "utf-8", newline="")
    writer = csv.writer(text, delimiter=separator)
    for line, cells in _rows(content, separator, strict=True):
        if line > header_line:
            if any(map(str.strip, cells[width:])):
                raise FcmiError(f"line {line} has {len(cells)} cells, but the header has {width}")
            if len(cells) < width:
                short.setdefault(len(cells), line)
            writer.writerow(cells[:width] + [""] * (width - len(cells)))
    writer.writerow([""] * width)  # pyarrow refuses a file without a row.
    text.flush()
    return _parsed(memoryview(even.getvalue()), separator, width), short


def _parsed(body: memoryview, separator: str, width: int) -> pa.Table:
    names = [str(index) for index in range(width)]
    return arrow_csv.read_csv(
        pa.py_buffer(body),
        arrow_csv.ReadOptions(column_names=names, block_size=2**24, use_threads=False),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )


def _named_columns(
    header: Sequence[str], table: pa.Table, place: Callable[[int], str]
) -> list[Column]:
    """Without empty rows, empty nameless columns, and spaces around cells."""
    cells = []
    while table.num_columns:  # One at a time, so that the table is never held twice.
        cells.append(pc.utf8_trim_whitespace(table.column(0)))
        table = table.remove_column(0)
    filled = np.array([pc.not_equal(column, "").to_numpy() for column in cells])
    if not filled.any():
        raise FcmiError("there are no rows below the header")
    rows, columns = filled.any(0), []
    for index, name in enumerate(map(str.strip, header)):
        if name or filled[index].any():
            kept = cells[index] if rows.all() else cells[index].filter(rows)
            columns.append(Column(name or f"column {index + 1}", kept, place, position=index))
        cells[index] = None
    return columns


def read_spreadsheet(path: Path, label: str, sheet: str | None, mark: str) -> list[Column]:
    """Its numbers are written with the decimal `mark`, and then read as any text is."""
    _check_size(path)
    sheets = _sheets(path)
    if sheet is not None:
        if not (chosen := {n: s for n, s in sheets.items() if folded(n) == folded(sheet)}):
            raise FcmiError(f"there is no sheet {sheet!r} among {list(sheets)}")
        sheets = chosen
    found = {}
    for name, frame in sheets.items():
        text = frame.map(lambda cell: _as_text(cell, mark))
        text = text[text.ne("").any(axis=1)]
        rows = enumerate(text.head(HEADER_SEARCH_ROWS).to_numpy().tolist())
        if header := next(((at, cells) for at, cells in rows if _is_header(cells, label)), None):
            found[name] = header[1], text.iloc[header[0] + 1 :]
    if not found:
        raise FcmiError(f"no header row names the label column {label!r}")
    if len(found) > 1:
        raise FcmiError(f"the sheets {list(found)} all have the column {label!r}: set `sheet`")
    ((names, body),) = found.values()
    table = pa.table({str(name): pa.array(body[name].tolist(), pa.string()) for name in body})
    return _named_columns(names, table, lambda row: f"row {body.index[row] + 1}")


def _sheets(path: Path) -> dict[str, pd.DataFrame]:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= LARGEST_UNPACKED_BYTES:
            options = {"header": None, "dtype": object, "keep_default_na": False}
            return pd.read_excel(path, sheet_name=None, engine="openpyxl", **options)
    except ImportError as error:
        raise FcmiError("a spreadsheet needs openpyxl: run `pip install openpyxl`") from error
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise FcmiError(f"it is not a readable .xlsx file: {error}") from error
    raise FcmiError("it unpacks to over the 1 GiB limit for spreadsheets: save it as Parquet")


def _as_text(cell: object, mark: str) -> str:
    if isinstance(cell, float):
        return "#N/A" if np.isnan(cell) else repr(cell).replace(".", mark)
    return str(cell).strip()


def read_parquet(path: Path) -> list[Column]:
    from pyarrow import parquet

    try:
        file = parquet.ParquetFile(path)
        if file.metadata.num_rows * file.metadata.num_columns > MOST_CELLS:
            raise FcmiError(f"it has over {MOST_CELLS:,} cells, which is the limit")
        frame = file.read().to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise FcmiError(f"it is not a readable Parquet file: {error}") from error
    if not len(frame):
        raise FcmiError("it has no rows")
    frame = frame.reset_index(drop=not any(frame.index.names))  # A named index is a column.
    return [Column.of_values(str(name), values) for name, values in frame.items()]
