"""The columns of an .xlsx file. A cell whose value cannot be known is never taken for a gap."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa

from fcmi.data.arrays import folded
from fcmi.data.columns import Column, spelled
from fcmi.data.header import Header, columns_below, header_among, no_header
from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError, naming_missing_packages
from fcmi.records import Json

LARGEST_UNPACKED_BYTES = 2**30
Cell = tuple[int, int]
"""Its row and column, from 0."""


@dataclass
class _Unread:
    """What pandas does not tell of a sheet."""

    errors: dict[Cell, str] = field(default_factory=dict)
    formulas: list[Cell] = field(default_factory=list)
    """Those with no saved value."""
    merged: list[tuple[Cell, Cell]] = field(default_factory=list)
    """The first and the last cell of each range."""


def read_spreadsheet(content: bytes, data: OwnData) -> tuple[list[Column], Json]:
    """Its numbers are written with the decimal mark, and then read as any text is."""
    with _reading():
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_UNPACKED_BYTES:
            raise FcmiError(
                "it unpacks to over the 1 GiB limit for spreadsheets: save it as Parquet"
            )
        options = {"header": None, "dtype": object, "keep_default_na": False}
        sheets = pd.read_excel(io.BytesIO(content), None, engine="openpyxl", **options)
    name, text, header = _chosen(sheets, data)
    with _reading():
        text, faults = _settled(text, _unread(content, name), header, data)
    rows = header.line + np.flatnonzero((text[header.line :] != "").any(1))
    header = replace(header, cells=header.cells + [""] * (text.shape[1] - len(header.cells)))
    table = pa.table(
        {str(at): pa.array(cells[rows], pa.string()) for at, cells in enumerate(text.T)}
    )
    columns = columns_below(header, table, lambda row: f"row {rows[row] + 1}", data)
    for column in columns:
        column.fault = faults.get(column.position)
    return columns, {"format": "xlsx", "sheet": name, "header": header.line or False}


@contextmanager
def _reading() -> Iterator[None]:
    with naming_missing_packages():
        import openpyxl  # noqa: F401 - pandas would hide that it is missing
    try:
        yield
    except FcmiError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file.
        raise FcmiError(f"it is not a readable .xlsx file: {error}") from error


def _chosen(sheets: dict[str, pd.DataFrame], data: OwnData) -> tuple[str, np.ndarray, Header]:
    """The one sheet that has a header, and its cells as text."""
    names = [name for name in sheets if folded(data.sheet or name) == folded(name)]
    if not names:
        raise FcmiError(f"there is no sheet {data.sheet!r} among {list(sheets)}")
    found = []
    for name in names:
        text = sheets[name].map(lambda cell: spelled(cell, data.decimal or ".")).to_numpy(object)
        rows = enumerate(map(list, text), 1)
        if header := header_among((row for row in rows if any(row[1])), data):
            found.append((name, text, header))
    if not found:
        raise FcmiError(no_header(data))
    if len(found) > 1:
        shared = f"the column {data.labels[0]!r}" if data.labels and found[0][2].line else "cells"
        raise FcmiError(f"the sheets {[name for name, *_ in found]} all have {shared}: set `sheet`")
    return found[0]


def _settled(
    text: np.ndarray, unread: _Unread, header: Header, data: OwnData
) -> tuple[np.ndarray, dict[int, tuple[str, str]]]:
    """The text with what pandas left out; and where and why a column cannot be used, if so."""
    faults: dict[int, tuple[str, str]] = {}

    def fault(row: int, column: int, cause: str) -> None:
        if row >= header.line:
            faults.setdefault(column, (f"row {row + 1}", cause))

    shape = np.max([text.shape, *((row + 1, column + 1) for row, column in unread.formulas)], 0)
    text = np.pad(
        text, [(0, more) for more in shape - text.shape], constant_values=np.array("", object)
    )
    for cell, error in unread.errors.items():
        text[cell] = error
        if error not in ("#N/A", *(data.missing or ())):
            fault(*cell, f"it holds the error {error}. Mend it, or list it in `missing`")
    for cell in unread.formulas:
        text[cell] = "="  # So that neither its row nor its column is taken to be empty.
        fault(*cell, "its formula has no saved value. Open the file in a spreadsheet, and save it")
    is_filled = (text != "").any(1)
    for (top, left), (bottom, right) in unread.merged if data.merged != "missing" else ():
        rows = top + np.flatnonzero(is_filled[top : bottom + 1])
        columns = range(left, min(right + 1, text.shape[1]))
        if not (len(rows) and columns and text[top, left]):
            continue
        if data.merged == "repeat" and top >= header.line:
            text[rows, left : right + 1] = text[top, left]
            continue
        cause = "it is in a merged cell. Unmerge it, or set `merged` to `repeat` or `missing`"
        for column in columns[int(len(rows) == 1) :]:
            fault(rows[-1], column, cause)
    return text, faults


def _unread(content: bytes, name: str) -> _Unread:
    """From the sheet's XML: openpyxl gives merged cells only if it holds every cell at once."""
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    reader = ExcelReader(io.BytesIO(content), read_only=True)
    reader.read_manifest()
    reader.read_workbook()
    targets = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
    xml, unread = reader.archive.read(targets[name]), _Unread()
    if not re.search(rb"""[<:](f|mergeCell)[\s>/]|t=["']e["']""", xml):
        return unread
    row, column, computed = 0, 0, dict[Cell, str | None]()
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        match event, element.tag.rpartition("}")[2]:
            case "start", "row":
                row, column = int(element.get("r", row + 1)), 0
            case "end", "row":
                element.clear()
            case "end", "c":
                place, kind = element.get("r"), element.get("t")
                column = coordinate_to_tuple(place)[1] if place else column + 1
                cell, value = (row - 1, column - 1), element.findtext("{*}v")
                if kind == "e" and value:
                    unread.errors[cell] = value
                elif element.find("{*}f") is not None:
                    is_saved = value or (value == "" and kind == "str") or kind == "inlineStr"
                    computed[cell] = (value or "") if is_saved else None
            case "end", "mergeCell":
                left, top, right, bottom = (at - 1 for at in range_boundaries(element.get("ref")))
                unread.merged.append(((top, left), (bottom, right)))
    # XlsxWriter computes nothing: it saves 0 for every formula, and asks to have them computed.
    workbook = reader.archive.read(reader.parser.workbook_part_name)
    is_stale = set(computed.values()) == {"0"} and re.search(
        rb'fullCalcOnLoad="(1|true)"', workbook
    )
    unread.formulas = [cell for cell, value in computed.items() if value is None or is_stale]
    return unread
