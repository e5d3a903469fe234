"""The columns of a table in any format, which its suffix names. No cell is judged here."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import IO

import pyarrow as pa

from fcmi.data.columns import Column
from fcmi.data.delimited import read_delimited
from fcmi.data.settings import OwnData
from fcmi.data.spreadsheets import read_spreadsheet
from fcmi.data.typed import read_json_lines, read_parquet
from fcmi.errors import FcmiError
from fcmi.records import Json

LARGEST_TABLE_BYTES = 256 * 2**20
PARQUET, XLSX, JSON_LINES = (".parquet", ".pq"), (".xlsx", ".xlsm"), (".jsonl", ".ndjson", ".json")
NOT_READ = {
    "an older or binary Excel workbook": (".xls", ".xlsb"),
    "an OpenDocument spreadsheet": (".ods",),
    "a Numbers spreadsheet": (".numbers",),
    "a pickle": (".pkl", ".pickle", ".joblib", ".pt", ".pth"),
    "a single NumPy array": (".npy",),
    "an Arrow or Feather file": (".arrow", ".feather", ".ipc"),
    "an HDF5 or netCDF file": (".h5", ".hdf", ".hdf5", ".h5ad", ".nc"),
    "a MATLAB file": (".mat",),
    "an R file": (".rds", ".rda", ".rdata"),
    "a Stata file": (".dta",),
    "an SPSS file": (".sav",),
    "a SAS file": (".sas7bdat", ".xpt"),
    "an SQLite database": (".sqlite", ".sqlite3", ".db"),
    "an ORC or Avro file": (".orc", ".avro"),
    "a safetensors file": (".safetensors",),
    "an ARFF file": (".arff",),
    "a LIBSVM file": (".libsvm", ".svmlight"),
    "an XML or HTML file": (".xml", ".html", ".htm"),
    "a PDF or Word document": (".pdf", ".doc", ".docx"),
    "a tar, 7z or RAR archive": (".tar", ".tgz", ".7z", ".rar"),
}


def _zipped(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(_only_member(archive))


UNPACKERS: dict[str, Callable[[Path], IO[bytes]]] = {
    ".gz": gzip.open,  # type: ignore[dict-item]
    ".gzip": gzip.open,  # type: ignore[dict-item]
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": _zipped,
}
DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_columns(data: OwnData) -> tuple[list[Column], Json]:
    """The columns, and what was used to find them. A suffix that names no format means text."""
    path, packing = data.file, data.file.suffix.lower()
    suffix = _unpacked_name(path).suffix.lower()
    if kind := next((kind for kind, suffixes in NOT_READ.items() if suffix in suffixes), None):
        raise FcmiError(
            f"it is {kind}, and {suffix} files are not read: save it as CSV, JSON lines, Parquet, "
            ".xlsx or NPZ"
        )
    if suffix in PARQUET + JSON_LINES and data.header is not None:
        raise FcmiError("`header` does not apply to Parquet or JSON lines, which name each column")
    # Parquet compresses within, and is then often named as if it had been packed afterwards.
    if suffix in PARQUET and packing != ".zip":
        return read_parquet(path), {"format": "Parquet"}
    if suffix in (*PARQUET, *XLSX, ".npz", *UNPACKERS) and packing in UNPACKERS:
        raise FcmiError(f"it holds a {suffix} file: unpack it")
    content = _content(path)
    if suffix in XLSX:
        return read_spreadsheet(content, data)
    try:
        if suffix in JSON_LINES:
            return read_json_lines(content, data.decimal or "."), {"format": "JSON lines"}
        return read_delimited(content, data)
    except UnicodeError as error:
        raise FcmiError("it is not UTF-8 text: save it in UTF-8") from error


def _unpacked_name(path: Path) -> PurePath:
    if path.suffix.lower() != ".zip":
        return PurePath(path.stem if path.suffix.lower() in UNPACKERS else path.name)
    try:
        with zipfile.ZipFile(path) as archive:
            return PurePath(_only_member(archive))
    except zipfile.BadZipFile as error:
        raise FcmiError(f"it is not a readable .zip file: {error}") from error


def _only_member(archive: zipfile.ZipFile) -> str:
    files = (member.filename for member in archive.infolist() if not member.is_dir())
    names = [name for name in files if not PurePath(name).name.startswith(".")]
    if len(names) != 1:
        raise FcmiError(f"it holds {len(names)} files, where a zipped table is one: unpack it")
    return names[0]


def _content(path: Path) -> bytes:
    """Unpacking stops at the limit."""
    over = "over the 256 MiB limit for tables: save it as Parquet or NPZ"
    if (packing := path.suffix.lower()) not in UNPACKERS:
        if path.stat().st_size > LARGEST_TABLE_BYTES:
            raise FcmiError(f"it is {over}")
        return path.read_bytes()
    try:
        with UNPACKERS[packing](path) as stream:
            content = stream.read(LARGEST_TABLE_BYTES + 1)
    except DAMAGE as error:
        raise FcmiError(f"it is not a readable {packing} file: {error}") from error
    if len(content) > LARGEST_TABLE_BYTES:
        raise FcmiError(f"it unpacks to {over}")
    return content
