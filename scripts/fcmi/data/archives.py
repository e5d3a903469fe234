"""A pool from an NPZ archive: of dense arrays, or of a sparse matrix as SciPy saves it."""

from pathlib import Path

import numpy as np

from fcmi.data.arrays import folded, pool_from_arrays
from fcmi.data.pool import Pool
from fcmi.data.rows import Rows, as_numbers
from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError, about
from fcmi.files import read_arrays, users_path

REMEDY = "Save plain arrays of numbers or text with numpy.savez."


def read_npz(data: OwnData, real: bool) -> Pool:
    arrays = read_arrays(data.file, remedy=REMEDY)
    with about(data.file):
        is_sparse = {"format", "data", "shape"} <= arrays.keys() and not data.inputs
        x = (
            _sparse(data.file)
            if is_sparse
            else _dense(_named(arrays, "inputs", data.inputs or "x"))
        )
        groups = _named(arrays, "group", data.group) if data.group else None
        return pool_from_arrays(x, _named(arrays, "label", data.label or "y"), real, groups)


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
    text = np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array
    return text.tolist() if text.ndim == 1 else text


def _sparse(path: Path) -> Rows:
    from scipy.sparse import load_npz

    try:
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return matrix.tocsr()
    except (ValueError, KeyError, TypeError, NotImplementedError) as error:
        raise FcmiError(f"it is not a sparse matrix as SciPy saves one: {error}") from error
