"""The columns of a table file, in the format that its suffix names. No cell is interpreted here.

Parquet and JSON lines name their columns and have types. Text and spreadsheets go to `grids`.
"""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from math import inf
from pathlib import Path, PurePath
from typing import Any

import pandas as pd
import pyarrow as pa

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json
from fcmi.data.columns import Column, cell_text
from fcmi.data.grids import read_spreadsheet, read_text_table
from fcmi.data.settings import OwnData

LARGEST_TABLE_BYTES, MOST_CELLS = 256 * 2**20, 2**28
TOO_LARGE = "over the 256 MiB limit for tables: save it as Parquet or NPZ"
TOO_MANY = f"it has over {MOST_CELLS:,} cells, which is the limit"
PARQUET, XLSX, JSON_LINES = (".parquet", ".pq"), (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
UNSUPPORTED = (
    *(".xls", ".xlsb", ".ods", ".numbers", ".pkl", ".pickle", ".joblib", ".pt", ".pth", ".npy"),
    *(".arrow", ".feather", ".ipc", ".h5", ".hdf", ".hdf5", ".h5ad", ".nc", ".mat", ".rds", ".rda"),
    *(".rdata", ".dta", ".sav", ".sas7bdat", ".xpt", ".sqlite", ".sqlite3", ".db", ".orc", ".avro"),
    *(".safetensors", ".arff", ".libsvm", ".svmlight", ".xml", ".html", ".htm", ".pdf", ".doc"),
    *(".docx", ".tar", ".tgz", ".7z", ".rar"),
)
"""The suffixes of other formats, which must not be read as text."""
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".gzip": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": lambda path: _zip_member(path).open("rb"),
}
"""pandas would unpack only for its own readers, with no limit, and needs a package for .zst."""


def read_columns(data: OwnData) -> tuple[list[Column], Json]:
    """Read a table's columns, and a record of how. A suffix that names no format means text."""
    path, packing = data.file, data.file.suffix.lower()
    name = path.stem if packing in DECOMPRESSORS else path.name
    suffix = PurePath(_zip_member(path).name if packing == ".zip" else name).suffix.lower()
    if suffix in UNSUPPORTED:
        raise FcmiError(
            f"{suffix} files are not read: save it as CSV, JSON lines, Parquet, .xlsx or NPZ"
        )
    if suffix in PARQUET + JSON_LINES and data.header is not None:
        raise FcmiError("`header` does not apply to Parquet or JSON lines, which name each column")
    # Parquet compresses within, and is then often named as if it had been packed afterwards.
    if suffix in PARQUET and packing != ".zip":
        return _read_parquet(path), {"format": "Parquet"}
    if suffix in (*PARQUET, *XLSX, ".npz", *DECOMPRESSORS) and packing in DECOMPRESSORS:
        raise FcmiError(f"it holds a {suffix} file: unpack it")
    if path.stat().st_size > LARGEST_TABLE_BYTES:
        raise FcmiError(f"it is {TOO_LARGE}")
    if suffix in XLSX:
        with _reading(".xlsx"), zipfile.ZipFile(path) as archive:
            _check_unpacked(sum(member.file_size for member in archive.infolist()))
            return read_spreadsheet(data)
    with _reading(packing if packing in DECOMPRESSORS else "text"):
        with DECOMPRESSORS.get(packing, partial(open, mode="rb"))(path) as stream:
            content = stream.read(LARGEST_TABLE_BYTES + 1)
        _check_unpacked(len(content))
        if suffix in JSON_LINES:
            return _read_json_lines(content, data.decimal or "."), {"format": "JSON lines"}
        return read_text_table(content, data)


def _check_unpacked(size: int) -> None:
    if size > LARGEST_TABLE_BYTES:
        raise FcmiError(f"it unpacks to {TOO_LARGE}")


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    """Name the kind of file in whatever error a library raises for a damaged one."""
    try:
        yield
    except (FcmiError, MemoryError):
        raise
    except UnicodeError as error:
        raise FcmiError("it is not UTF-8 text: save it in UTF-8") from error
    except Exception as error:
        raise FcmiError(f"it is not a readable {kind} file: {error}") from error


def _zip_member(path: Path) -> zipfile.Path:
    """The one file in a zip archive, beside hidden ones such as macOS adds."""
    with _reading(".zip"):
        archive = zipfile.ZipFile(path)
    members = (zipfile.Path(archive, name) for name in archive.namelist())
    files = [member for member in members if member.is_file() and member.name[0] != "."]
    if len(files) != 1:
        raise FcmiError(f"it holds {len(files)} files, where a zipped table is one: unpack it")
    return files[0]


def _read_parquet(path: Path) -> list[Column]:
    """Read Parquet. An index with a name is a column, unless the table has that column too."""
    from pyarrow import parquet

    with _reading("Parquet"):
        file = parquet.ParquetFile(path)
        if file.metadata.num_rows * file.metadata.num_columns > MOST_CELLS:
            raise FcmiError(TOO_MANY)
        frame = file.read().to_pandas()
    if not len(frame):
        raise FcmiError("it has no rows")
    index, frame = frame.index, frame.reset_index(drop=True)
    levels = [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
    named = [(level.name, level) for level in levels if level.name]
    added = [(name, level) for name, level in named if not level.equals(frame.get(name))]
    return [
        Column(str(name), None, lambda row: f"row {row + 1}", values)
        for name, values in (*added, *frame.items())
    ]


def _read_json_lines(content: bytes, mark: str) -> list[Column]:
    """Read JSON lines. Each line's object is a row, and a key that it lacks is missing."""
    values: dict[str, list[Any]] = defaultdict(list)
    lines: list[int] = []
    for line, text in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"), 1):
        if text.strip():
            for name, value in _json_object(text, line).items():
                values[name] += [None] * (len(lines) - len(values[name])) + [value]
            lines.append(line)
            if len(lines) * len(values) > MOST_CELLS:
                raise FcmiError(TOO_MANY)
    if not lines:
        raise FcmiError("it has no rows")
    padded = ((name, cells + [None] * (len(lines) - len(cells))) for name, cells in values.items())
    return [
        _json_column(name, cells, lambda row: f"line {lines[row]}", mark) for name, cells in padded
    ]


def _with_distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("it has a key twice")
    return found


DECODER = json.JSONDecoder(object_pairs_hook=_with_distinct_keys)


def _json_object(text: str, line: int) -> dict[str, Any]:
    try:
        if isinstance(row := DECODER.decode(text), dict):
            return row
        cause = f"it is a {type(row).__name__}"
    except (ValueError, RecursionError) as error:
        cause = str(getattr(error, "msg", error))
    raise FcmiError(
        f"line {line} is not a JSON object: {cause}. JSON is read as JSON lines, an object a row, "
        'which pandas writes with to_json(orient="records", lines=True)'
    )


def _json_column(name: str, cells: list[Any], place: Callable[[int], str], mark: str) -> Column:
    """Make a column. Numbers and booleans keep their type, and the rest is text, as in CSV."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({bool}, {int}, {float}, {int, float}) and inf not in cells and -inf not in cells:
        try:
            return Column(name, None, place, pa.array(cells, from_pandas=True).to_pandas())
        except (OverflowError, pa.ArrowInvalid):  # A whole number is too long for its type.
            pass
    text = pa.chunked_array(
        [["" if cell is None else cell_text(cell, mark) for cell in cells]], pa.string()
    )
    column = Column(name, text, place, is_quoted=kinds == {str})
    if kinds & {list, dict}:
        row = next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
        column.fault = place(row), "it holds a list or an object, not one value. Flatten it"
    return column
