"""A pool from arrays, in memory or in an NPZ file."""

from pathlib import Path
from typing import Any

import numpy as np

from fcmi.data.pool import Pool
from fcmi.errors import FcmiError
from fcmi.files import read_arrays

NO_LABEL = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "?", "-"}


def read_npz(path: Path, inputs: str, label: str, real: bool) -> Pool:
    arrays = read_arrays(path, remedy="Save plain arrays of numbers or text with numpy.savez.")
    folded = {name.casefold(): array for name, array in arrays.items()}
    found = [arrays.get(name, folded.get(name.casefold())) for name in (inputs, label)]
    for key, name, array in zip(("inputs", "label"), (inputs, label), found, strict=True):
        if array is None:
            raise FcmiError(f"{path} has no array {name!r}, only {list(arrays)}: set `{key}`")
    try:
        return pool_from_arrays(found[0], found[1], real)
    except FcmiError as error:
        raise FcmiError(f"{path}: {error}") from error


def pool_from_arrays(inputs: Any, labels: Any, real: bool) -> Pool:
    """Check the arrays and number the classes in sorted order. `real` keeps y as numbers."""
    x, y = np.asarray(inputs), np.asarray(labels)
    x = x[:, None] if x.ndim == 1 else x
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.ndim != 1 or x.shape[:1] != y.shape or not x.size:
        raise FcmiError(f"inputs of shape {x.shape} need one label each, not shape {y.shape}")
    x = _numbers(x, "inputs")
    origin = np.arange(len(y))
    if real:
        return Pool(x, _numbers(y, "targets").astype(float), np.array([], str), origin)
    names, index = np.unique(_class_labels(y), return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"every label is {names[0].item()!r}: there must be two classes or more")
    return Pool(x, index, np.array([str(name) for name in names.tolist()]), origin)


def _numbers(array: np.ndarray, what: str) -> np.ndarray:
    if array.dtype.kind not in "biuf":
        try:
            array = array.astype(str).astype(float)
        except ValueError as error:
            raise FcmiError(f"the {what} must be numbers: {error}") from error
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(array))[0, 0]
        raise FcmiError(f"the {what} of example {position} hold NaN or infinity")
    return array


def _class_labels(y: np.ndarray) -> np.ndarray:
    text = [str(label) for label in (y.astype(str) if y.dtype.kind == "S" else y).tolist()]
    for position, label in enumerate(text):
        if label.strip().casefold() in NO_LABEL or y[position] is None:
            raise FcmiError(f"the label of example {position} is missing ({label!r})")
    if y.dtype.kind not in "iuf":
        return np.array(text)
    if (fractional := ~np.isfinite(y) | (y != np.round(y))).any():
        raise FcmiError(
            f"the label {y[fractional][0]} is not a class. For regression, choose the loss "
            "`absolute` or `squared`"
        )
    return y.astype(np.int64)
