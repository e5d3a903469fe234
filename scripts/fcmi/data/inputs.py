"""A learner's inputs, a row for each example: an array, a DataFrame, a sparse matrix or a list.

A Dataset of torch or Hugging Face is read into one of those. pandas and SciPy are imported only
for inputs of their kinds, and torch and `datasets` never.
"""

import json
import math
import random
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from enum import StrEnum
from itertools import cycle, islice
from numbers import Real
from typing import Any

import numpy as np

from fcmi.base.arrays import as_numpy
from fcmi.base.errors import FcmiError, named_failures

Inputs = Any
"""An array, a DataFrame or Series, a CSR matrix or a list, as `as_inputs` returns them."""

LARGEST_DATASET_BYTES = 8 * 10**9
LEAST_REREADS = 2000
"""Every item of a Dataset is read again and compared, and in all at least this many are.

A transform that fires with probability p is missed with probability (1 - p)^2000: 2e-9 at p = 0.01.
"""
PASS_ARRAYS = "Pass the inputs as an array or a list, and the labels as y"
MOVE_TRANSFORM = "Move any random transform to the learner: to its `transform`, or into its code"


def is_pandas(x: Inputs) -> bool:
    return hasattr(x, "iloc")


def is_frame(x: Inputs) -> bool:
    return hasattr(x, "columns")


def column_names(x: Inputs) -> list[Any]:
    """Those of a pandas, Polars or Arrow table. Other inputs have none."""
    return list(getattr(x, "column_names", None) or getattr(x, "columns", ()))


def numeric_columns(x: Inputs) -> Iterator[np.ndarray]:
    """Those of a table or a matrix, one at a time. Other inputs have none."""
    if is_frame(x):
        columns = (np.asarray(x[name]) for name in column_names(x))
        yield from (column for column in columns if column.dtype.kind in "iuf" and column.ndim == 1)
    elif is_numbers(x) and x.ndim == 2 and x.dtype.kind in "iuf":
        yield from x.T


def is_sparse(x: Inputs) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(x)


def is_numbers(x: Inputs) -> bool:
    return isinstance(x, np.ndarray) and x.dtype.kind in "biuf"


class Container(StrEnum):
    """The kind of object that holds the inputs. Its value is how error messages name it."""

    NUMBERS = "numbers"
    SPARSE = "a sparse matrix"
    FRAME = "a DataFrame"
    OBJECTS = "text or objects"


def container_of(x: Inputs) -> Container:
    if is_numbers(x):
        return Container.NUMBERS
    if is_sparse(x):
        return Container.SPARSE
    return Container.FRAME if is_frame(x) else Container.OBJECTS


def shape_of(x: Inputs) -> tuple[int, ...]:
    return tuple(x.shape) if hasattr(x, "shape") else (len(x),)


def take(x: Inputs, rows: np.ndarray | None = None) -> Inputs:
    """Copy the given rows of `x`, or all of them, into a container of the same type."""
    rows = np.arange(shape_of(x)[0]) if rows is None else rows
    if isinstance(x, list):
        return [copy(x[row]) for row in rows]
    return x.take(rows) if hasattr(x, "take") and not isinstance(x, np.ndarray) else x[rows]


def concatenated(first: Inputs, second: Inputs) -> Inputs:
    """The rows of `first` and then those of `second`. Tables' columns are matched by name."""
    names, others = column_names(first), column_names(second)
    if container_of(first) != container_of(second) or is_pandas(first) != is_pandas(second):
        raise FcmiError(f"one is a {type(first).__name__}, and the other a {type(second).__name__}")
    if lacking := set(names) ^ set(others):
        raise FcmiError(f"only one of them has the column {min(lacking, key=str)!r}")
    if shape_of(first)[1:] != shape_of(second)[1:]:
        raise FcmiError(f"their shapes are {shape_of(first)} and {shape_of(second)}")
    if is_sparse(first):
        return sys.modules["scipy.sparse"].vstack([first, second], format="csr")
    if is_pandas(first):
        return _concatenated_frames(first, second)
    if is_frame(first):
        return _concatenated_tables(first, second.select(names))
    if isinstance(first, list) or isinstance(second, list):
        return [*first, *second]
    return np.concatenate([first, second])


def _concatenated_tables(first: Any, second: Any) -> Any:
    """Tables of Polars or Arrow. A column that is whole in one and real in the other is real."""
    library = sys.modules[type(first).__module__.partition(".")[0]]
    with named_failures("joining them"):
        if hasattr(library, "concat_tables"):
            return library.concat_tables([first, second], promote_options="permissive")
        for name, kind in first.schema.items():  # Polars would make text of numbers that meet text.
            kinds = kind, second.schema[name]
            if library.String in kinds and any(each.is_numeric() for each in kinds):
                raise FcmiError(f"fails, as the column {name!r} is text in only one")
        return library.concat([first, second], how="vertical_relaxed")


def _concatenated_frames(first: Any, second: Any) -> Any:
    """A categorical column stays one, with the codes that it has in `first`."""
    import pandas as pd

    both = pd.concat([first, second], ignore_index=bool(first.index.isin(second.index).any()))
    for name in first.select_dtypes("category") if is_frame(first) else ():
        new = pd.Index(second[name].dropna().unique()).difference(first[name].cat.categories)
        both[name] = both[name].astype(first[name].cat.add_categories(new).dtype)
    return both


def as_inputs(inputs: Any) -> Inputs:
    """Check a user's inputs. Plain numbers become an array (row, ...), and others are kept."""
    if is_sparse(inputs):
        return inputs.tocsr()
    if is_frame(inputs) or (is_pandas(inputs) and inputs.dtype.kind not in "biuf"):
        return inputs
    listed = isinstance(inputs, list | tuple)
    try:
        has_text = listed and any(isinstance(row, str | bytes) for row in inputs)
        array = np.fromiter(inputs, object) if has_text else as_array(inputs)
    except (ValueError, TypeError, RuntimeError) as error:
        if listed:  # Its rows differ in length.
            return list(inputs)
        raise FcmiError(f"the inputs cannot be read as an array: {error}") from None
    if not array.ndim:
        raise FcmiError(f"the inputs must hold a row for each example, not {inputs!r:.60}")
    if is_numbers(array) or all(isinstance(value, Real | None) for value in array.flat):
        return as_numbers(array)
    return list(inputs) if listed else array


def as_numbers(x: Inputs) -> np.ndarray | None:
    """Convert `x` to a dense array, with NaN where missing. None if it holds a non-number."""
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


def as_array(x: Inputs) -> np.ndarray:
    """`as_numpy`, but strings in a list stay objects: NumPy would pad each to the longest."""
    if isinstance(x, list | tuple):
        cells = (cell for row in x for cell in (row if isinstance(row, list | tuple) else [row]))
        if not {str, bytes, np.str_}.isdisjoint(map(type, cells)):
            return np.asarray(x, object)
    return as_numpy(x)


def _as_number(value: Any) -> float:
    """Convert a value by way of its text, so that the float32 0.1 becomes the float64 0.1."""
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


def incomplete_columns(x: Inputs) -> tuple[str, ...]:
    """The names or numbers of the columns that have missing values."""
    if is_sparse(x):
        return tuple(map(str, np.unique(x.indices[np.isnan(x.data)])))
    if isinstance(x, list):
        x = np.fromiter(x, object, len(x))
    if not (is_pandas(x) or isinstance(x, np.ndarray)) or (is_numbers(x) and x.dtype.kind != "f"):
        return ()
    columns = np.flatnonzero(is_missing(x).any(0))
    return tuple(repr(x.columns[c]) if is_frame(x) else str(c) for c in columns)


def missing_values_message(gaps: Sequence[str]) -> str:
    """The cause and remedy for a learner that rejects the `incomplete_columns` in `gaps`."""
    columns = ", ".join(gaps[:10]) + (", ..." if len(gaps) > 10 else "")
    return (
        f"the data has missing values in column {columns}. Fill them, put an imputer such as "
        "sklearn.impute.SimpleImputer first in a pipeline, or leave the column out"
    )


def content_of(x: Inputs) -> Iterator[bytes | memoryview]:
    """The types and values of `x` as bytes to hash, in a form that survives library upgrades."""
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


def inputs_to_arrays(x: Inputs) -> dict[str, np.ndarray]:
    """Encode inputs as named arrays, which an NPZ archive can hold with no pickle."""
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


def inputs_from_arrays(arrays: dict[str, np.ndarray]) -> Inputs:
    """Decode what `inputs_to_arrays` made. None if the arrays hold no inputs."""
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


def inputs_and_labels(x: Any, y: Any) -> tuple[Any, Any]:
    """Read a torch or Hugging Face `Dataset`, or another lazy sequence, into memory.

    Whatever is in memory already is returned as it is. Items that change from one read to the
    next are refused: every run would see the same draw of them, which is not the user's learner.
    """
    if _is_of(x, "datasets", "DatasetDict", "IterableDatasetDict", "IterableDataset"):
        raise FcmiError(f"x is a {type(x).__name__}: pass one split, loaded without streaming")
    if _is_of(x, "datasets", "Dataset"):
        return _read_hugging_face(x, y)
    if _is_of(x, "torch.utils.data", "DataLoader"):
        raise FcmiError("x is a DataLoader: pass its `dataset`")
    if _is_of(x, "torch.utils.data", "Dataset"):
        return _read_torch(x, y)
    is_in_memory = isinstance(x, list | tuple | range) or hasattr(x, "shape")
    return (x if is_in_memory or not hasattr(x, "__getitem__") else _read_sequence(x)), y


def _is_of(value: Any, module: str, *names: str) -> bool:
    """`isinstance` for classes of a module that need not be installed or loaded."""
    kinds = (getattr(sys.modules.get(module), name, None) for name in names)
    return any(isinstance(kind, type) and isinstance(value, kind) for kind in kinds)


def _read_hugging_face(table: Any, label: Any) -> tuple[Any, Any]:
    """Read a Hugging Face Dataset: several columns as a DataFrame, and one as a list.

    Columns that its format hides are left out.
    """
    if table.format["type"] == "custom":
        raise FcmiError(
            "the Dataset has a transform, which would not be applied. Apply a fixed one with "
            f"`map`. {MOVE_TRANSFORM}"
        )
    given, label = label, label if isinstance(label, str) else None
    if label is not None and label not in table.column_names:
        raise FcmiError(f"y: the Dataset has no column {label!r}, only {table.column_names}")
    shown = table.column_names if table.format["output_all_columns"] else table.format["columns"]
    names = [name for name in table.column_names if name != label and name in shown]
    if not names:
        raise FcmiError(f"the Dataset has no column but {label!r}")
    if media := [name for name in names if hasattr(table.features[name], "decode_example")]:
        raise FcmiError(f"the Dataset's column {media[0]!r} holds images or sound. {PASS_ARRAYS}")
    table = table.with_format(None)
    x = table[:][names[0]] if len(names) == 1 else table.select_columns(names).to_pandas()
    if label is None:
        return x, given
    y = table.select_columns(label)[:][label]
    if hasattr(table.features[label], "int2str") and -1 in y:
        raise FcmiError(f"y: row {y.index(-1)} has the {label} -1, which stands for no label")
    return x, y


def _read_torch(dataset: Any, y: Any) -> tuple[Any, Any]:
    """Read a torch Dataset of inputs, or of pairs of an input and a label."""
    if _is_of(dataset, "torch.utils.data", "IterableDataset") or not hasattr(dataset, "__len__"):
        raise FcmiError(
            f"x is a Dataset whose items cannot be taken by number. {PASS_ARRAYS}. {MOVE_TRANSFORM}"
        )
    if not (size := len(dataset)):
        raise FcmiError("x is an empty Dataset")
    with named_failures("the Dataset"), _seeded_apart():
        if sum(part.nbytes for part in _parts(dataset[0])) * size > LARGEST_DATASET_BYTES:
            raise FcmiError(f"holds over {LARGEST_DATASET_BYTES / 1e9:g} GB. Pass a Subset of it")
        items = [_parts(dataset[index]) for index in range(size)]
        for index in islice(cycle(range(size)), max(size, LEAST_REREADS)):
            again = _parts(dataset[index])
            if not _are_identical(again[:1], items[index][:1]):
                raise FcmiError(f"gives another input each time that it is read. {MOVE_TRANSFORM}")
            if not _are_identical(again[1:], items[index][1:]):
                raise FcmiError(
                    "gives another label each time that it is read. Draw the labels once, or "
                    "let the learner change them while it trains"
                )
        columns = list(zip(*items, strict=True))
    if len(columns) == 2 and y is not None:
        raise FcmiError("x is a Dataset of pairs, which hold the labels: leave out y")
    return _stacked(columns[0]), _stacked(columns[1]) if len(columns) == 2 else y


def _read_sequence(sequence: Any) -> Inputs:
    """Read an object that may compute its items on demand, as a Hugging Face column does."""
    with _seeded_apart():
        x = as_inputs(sequence)
        if isinstance(x, np.ndarray) and x.dtype != object and len(x):
            for _ in range(math.ceil(LEAST_REREADS / len(x))):
                if not _are_identical([as_inputs(sequence)], [x]):
                    raise FcmiError(
                        f"x gives other inputs each time that it is read. {MOVE_TRANSFORM}"
                    )
    return x


@contextmanager
def _seeded_apart() -> Iterator[None]:
    """Seed the global generators, so that a read can be repeated, and restore them afterwards."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
            stack.enter_context(torch.random.fork_rng(gpus))
            torch.default_generator.manual_seed(0)
        yield


def _are_identical(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    """Whether two lists of arrays are the same bit for bit, so that NaN equals NaN."""
    one, other = ([(a.dtype, a.shape, a.tobytes()) for a in arrays] for arrays in (first, second))
    return one == other


def _parts(item: Any) -> list[np.ndarray]:
    """Copies of an item's input and, if it has one, its label."""
    parts = list(item) if isinstance(item, tuple | list) else [item]
    if hasattr(parts[0], "getbands"):
        raise FcmiError("gives Pillow images: give it the transform `ToTensor()`")
    arrays = [as_numpy(part).copy() for part in parts]
    if len(arrays) > 2 or any(array.dtype == object for array in arrays):
        raise FcmiError(f"must give pairs of an input and a label. {PASS_ARRAYS}")
    return arrays


def _stacked(values: tuple[np.ndarray, ...]) -> Any:
    if values[0].dtype.kind == "U":
        return [value.tolist() for value in values]
    return np.stack(values) if len({value.shape for value in values}) == 1 else list(values)
