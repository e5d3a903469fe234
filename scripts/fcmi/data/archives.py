"""A pool from an NPZ archive: of dense arrays, or of a sparse matrix as SciPy saves it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fcmi.data.arrays import folded, one_for_each, pool_from_arrays
from fcmi.data.pool import Pool
from fcmi.data.rows import Rows, as_numbers, shape_of
from fcmi.data.selection import are_no_classes
from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError, about
from fcmi.files import read_arrays, users_path

REMEDY = "Save plain arrays of numbers or text with numpy.savez."


def read_npz(data: OwnData, real: bool, needs_label: bool) -> Pool:
    arrays = read_arrays(data.file, remedy=REMEDY)
    with about(data.file):
        y = (
            _labels(data, arrays)
            if needs_label or data.labels or "y" in map(folded, arrays)
            else None
        )
        real = real or (not needs_label and are_no_classes(y))
        return pool_from_arrays(_inputs(data, arrays), y, real, _groups(data, arrays))


def rows_of_npz(data: OwnData, name: str, labelled: bool) -> Pool:
    """The rows, with the array `name` as `x`."""
    import pandas as pd

    arrays = read_arrays(data.file, remedy=REMEDY)
    with about(data.file):
        values = one_for_each(_named(arrays, "by", name), f"values of {name!r}")
        if values.dtype.kind in "US":
            values = np.array([text or None for text in _text(values).tolist()], object)
        # A command that wants only `name` may not have been told which array holds the inputs.
        has_inputs = data.inputs or {"x", "format"} & {*map(folded, arrays)}
        if has_inputs and (rows := shape_of(_inputs(data, arrays))[0]) != len(values):
            raise FcmiError(f"{name!r} has {len(values)} values for {rows} rows")
        y = _labels(data, arrays) if labelled else np.zeros(len(values))
        pool = pool_from_arrays(np.arange(len(values)), y, not labelled, _groups(data, arrays))
        return replace(pool, x=pd.Series(values, name=name))


def _labels(data: OwnData, arrays: dict[str, np.ndarray]) -> np.ndarray:
    columns = [_named(arrays, "label", name) for name in data.labels or ("y",)]
    if len(columns) == 1:
        return columns[0]
    if len({column.shape for column in columns}) > 1 or not columns[0].ndim:
        raise FcmiError(f"label: the arrays {list(data.labels)} must be equally long")
    return np.column_stack(columns)


def _groups(data: OwnData, arrays: dict[str, np.ndarray]) -> np.ndarray | None:
    return _named(arrays, "group", data.group) if data.group else None


def _inputs(data: OwnData, arrays: dict[str, np.ndarray]) -> Rows:
    if {"format", "data", "shape"} <= arrays.keys() and not data.inputs:
        return _sparse(data.file)
    return _dense(_named(arrays, "inputs", data.inputs or "x"))


def _named(arrays: dict[str, np.ndarray], key: str, name: str) -> np.ndarray:
    """The array of that name, or else the content of the .npy file of that name."""
    matches = [stored for stored in arrays if folded(stored) == folded(name)]
    if name in arrays or len(matches) == 1:
        return arrays[name if name in arrays else matches[0]]
    if not name.lower().endswith(".npy"):
        raise FcmiError(
            f"it has no array {name!r}, only {list(arrays)}: set `{key}` to one of them, or to "
            "the path of a .npy file"
        )
    try:
        with users_path(name).open("rb") as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise FcmiError(f"{key}: cannot read {name}: {error}") from error


def _dense(array: np.ndarray) -> Rows:
    numbers = as_numbers(array) if array.ndim else array
    if numbers is not None:
        return numbers
    if array.dtype.kind not in "US":
        raise FcmiError(f"the inputs must be numbers or text, not {array.dtype}")
    return _text(array).tolist() if array.ndim == 1 else _text(array)


def _text(array: np.ndarray) -> np.ndarray:
    return np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array


def _sparse(path: Path) -> Rows:
    from scipy.sparse import load_npz

    try:
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return matrix.tocsr()
    except (ValueError, KeyError, TypeError, NotImplementedError) as error:
        raise FcmiError(f"it is not a sparse matrix as SciPy saves one: {error}") from error
