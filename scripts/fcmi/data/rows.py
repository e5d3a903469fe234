"""A learner's inputs, one row an example: an array, a DataFrame, a sparse matrix or a list.

pandas and SciPy are imported only for inputs of their kinds.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from copy import copy
from enum import StrEnum
from typing import Any

import numpy as np

Rows = Any


def is_pandas(x: Rows) -> bool:
    return hasattr(x, "iloc")


def is_frame(x: Rows) -> bool:
    return hasattr(x, "columns")


def is_sparse(x: Rows) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(x)


def is_numbers(x: Rows) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.kind in "biuf"


class Container(StrEnum):
    """What holds the inputs. The values are for messages."""

    NUMBERS = "numbers"
    SPARSE = "a sparse matrix"
    FRAME = "a DataFrame"
    OBJECTS = "text or objects"


def container_of(x: Rows) -> Container:
    if is_numbers(x):
        return Container.NUMBERS
    if is_sparse(x):
        return Container.SPARSE
    return Container.FRAME if is_frame(x) else Container.OBJECTS


def shape_of(x: Rows) -> tuple[int, ...]:
    return tuple(x.shape) if hasattr(x, "shape") else (len(x),)


def take(x: Rows, rows: np.ndarray | None = None) -> Rows:
    """A copy of those rows, or of all, of the same type as `x`."""
    rows = np.arange(shape_of(x)[0]) if rows is None else rows
    if isinstance(x, list):
        return [copy(x[row]) for row in rows]
    return x.take(rows) if hasattr(x, "take") and not isinstance(x, np.ndarray) else x[rows]


def as_numbers(x: Rows) -> np.ndarray | None:
    """A dense array with NaN for missing values, if `x` holds only numbers or their text."""
    if is_sparse(x) or (isinstance(x, list) and not _reads_as_numbers(x[0])):
        return None
    try:
        array = as_array(x)
        if array.dtype == object:
            array = np.where(is_missing(array), np.nan, array)
            array = np.fromiter(map(_as_number, array.flat), float).reshape(array.shape)
        array = array if is_numbers(array) else array.astype(str).astype(float)
    except (ValueError, TypeError):
        return None
    return array[:, None] if array.ndim == 1 else array


def as_array(x: Rows) -> np.ndarray:
    """Texts in lists stay objects: NumPy would give every value the room of the longest."""
    if isinstance(x, list | tuple):
        cells = (cell for row in x for cell in (row if isinstance(row, list | tuple) else [row]))
        if not {str, bytes, np.str_}.isdisjoint(map(type, cells)):
            return np.asarray(x, object)
    return np.asarray(x)


def _as_number(value: Any) -> float:
    """By way of its text, so that the float32 0.1 is 0.1."""
    return float(value if isinstance(value, bool | np.bool_ | bytes) else str(value))


def _reads_as_numbers(row: Any) -> bool:
    try:
        np.asarray(row, float)
    except (ValueError, TypeError):
        return False
    return True


def is_missing(values: Any) -> np.ndarray:
    if is_numbers(values):
        return np.isnan(values)
    import pandas as pd

    return np.asarray(pd.isna(values))


def gaps_in(x: Rows) -> tuple[str, ...]:
    """The names or numbers of the columns that have missing values."""
    if is_sparse(x):
        return tuple(map(str, np.unique(x.indices[np.isnan(x.data)])))
    if isinstance(x, list):
        x = np.fromiter(x, object, len(x))
    if not (is_pandas(x) or isinstance(x, np.ndarray)) or (is_numbers(x) and x.dtype.kind != "f"):
        return ()
    columns = np.flatnonzero(is_missing(x).any(0))
    return tuple(repr(x.columns[c]) if is_frame(x) else str(c) for c in columns)


def missing_values(gaps: Sequence[str]) -> str:
    """For a message, from what `gaps_in` gives."""
    columns = ", ".join(gaps[:10]) + (", ..." if len(gaps) > 10 else "")
    return (
        f"the data has missing values in column {columns}. Fill them, put an imputer such as "
        "sklearn.impute.SimpleImputer first in a pipeline, or leave the column out"
    )


def content_of(x: Rows) -> Iterator[bytes | memoryview]:
    """What a checksum covers: types and values, in a form that library upgrades leave alone."""
    if isinstance(x, np.ndarray) and x.dtype.kind in "biufUS":
        yield f"{x.dtype.str}{x.shape}".encode()
        yield np.ascontiguousarray(x).data
    elif is_sparse(x):
        yield f"sparse{x.shape}".encode()
        for part in (x.data, x.indices.astype(np.int64), x.indptr.astype(np.int64)):
            yield from content_of(part)
    elif is_pandas(x):
        for name, column in (x if is_frame(x) else x.to_frame()).items():
            yield repr(name).encode()
            yield from _content_of_column(column)
        yield from content_of(x.index.to_numpy())
    else:
        values = x.tolist() if isinstance(x, np.ndarray) else x
        if isinstance(values, list) and all(type(v) in (str, bool, type(None)) for v in values):
            yield json.dumps(values).encode()
        else:
            from joblib import hash as hash_of_pickle

            yield str(hash_of_pickle(values)).encode()


def _content_of_column(column: Any) -> Iterator[bytes | memoryview]:
    if column.dtype == "category":
        yield f"category {column.cat.ordered}".encode()
        yield from _content_of_column(column.cat.categories.to_series())
        yield from content_of(column.cat.codes.to_numpy(np.int64))
    elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        yield from content_of(column.to_numpy())
    elif column.dtype.kind == "O":
        yield from content_of(column.to_numpy(object, na_value=None))
    else:
        yield str(column.dtype).encode()
        yield from content_of([str(value) for value in column])


def packed(x: Rows) -> dict[str, np.ndarray]:
    """Arrays for an NPZ archive, with no pickle among them."""
    if is_sparse(x):
        parts = {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape}
        return {f"x_{name}": np.asarray(part) for name, part in parts.items()}
    if isinstance(x, list):
        return {"x_json": np.frombuffer(json.dumps(x).encode(), np.uint8)}
    if is_frame(x):
        import pyarrow as pa

        table, sink = pa.Table.from_pandas(x), pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        return {"x_arrow": np.frombuffer(sink.getvalue(), np.uint8)}
    return {"x": x}


def unpacked(arrays: dict[str, np.ndarray]) -> Rows:
    if "x_data" in arrays:
        from scipy.sparse import csr_matrix

        parts = tuple(arrays[f"x_{name}"] for name in ("data", "indices", "indptr"))
        return csr_matrix(parts, tuple(arrays["x_shape"]))
    if "x_json" in arrays:
        return json.loads(arrays["x_json"].tobytes())
    if "x_arrow" in arrays:
        import pyarrow as pa

        frame = pa.ipc.open_stream(arrays["x_arrow"].tobytes()).read_pandas()
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            frame[name] = frame[name].where(frame[name].notna(), np.nan)  # Imputers miss None.
        return frame
    return arrays.get("x")
