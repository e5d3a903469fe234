"""The columns of a text table: CSV, and its kin with other separators."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from fcmi.data.columns import Column
from fcmi.data.header import SEARCHED_ROWS, Header, Row, columns_below, header_among, no_header
from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError
from fcmi.records import Json

SEPARATORS = "\t;|,"
"""The comma is last, as it is also a decimal mark."""
SEARCHED_BYTES = 2**22


def read_delimited(content: bytes, data: OwnData) -> tuple[list[Column], Json]:
    content = content.removeprefix(codecs.BOM_UTF8)
    separator, header = _separator_and_header(content, data)
    table, short = _cells(content, header.line, separator, len(header.cells))

    def place(row: int) -> str:
        lines = (line for line, _ in _rows(content, separator) if line > header.line)
        return f"line {next(islice(lines, row, None))}"

    columns = columns_below(header, table, place, data)
    for column in columns:
        if lines := [line for cells, line in short.items() if cells <= column.position]:
            column.fault = (
                f"line {min(lines)}",
                "the value is missing, as the line has too few cells",
            )
    return columns, {"format": "text", "separator": separator, "header": header.line or False}


def _rows(content: bytes, separator: str, strict: bool = False) -> Iterator[Row]:
    """The rows that hold anything, with their line numbers."""
    csv.field_size_limit(max(csv.field_size_limit(), len(content)))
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


def _separator_and_header(content: bytes, data: OwnData) -> tuple[str, Header]:
    """The separator that sets the label's name apart soonest, or else one that splits evenly."""
    start = codecs.getincrementaldecoder("utf-8")().decode(content[:SEARCHED_BYTES]).encode()
    found = {
        separator: header
        for separator in data.separator or SEPARATORS
        if (header := header_among(_rows(start, separator), data))
    }
    if not found:
        first = start.decode().strip()[:200].replace("\r", "\n").partition("\n")[0]
        raise FcmiError(f"{no_header(data)}. It starts {first!r}")
    if data.labels and data.header is not False:
        return min(found.items(), key=lambda item: (item[1].line, item[0]))

    def fit(separator: str) -> tuple[bool, bool]:
        header, rows = found[separator], islice(_rows(start, separator), SEARCHED_ROWS)
        widths = {len(cells) for line, cells in rows if line > header.line}
        splits = len(header.cells) > 1
        return splits and widths == {len(header.cells)}, splits

    best = max(found, key=fit)
    best = best if any(fit(best)) or "," not in found else ","
    return best, found[best]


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
