"""A pool from what is in memory: arrays, frames, sparse matrices and lists."""

import unicodedata
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from fcmi.data.pool import Pool
from fcmi.data.rows import (
    Rows,
    as_array,
    as_numbers,
    gaps_in,
    is_frame,
    is_missing,
    is_numbers,
    is_pandas,
    is_sparse,
    shape_of,
)
from fcmi.errors import FcmiError


def pool_from_arrays(inputs: Any, labels: Any, real: bool, groups: Any = None) -> Pool:
    """Check what was given and number the classes in sorted order.

    `real` keeps the labels as numbers, in one column or several. They may be None.
    """
    x = as_rows(inputs)
    shape = shape_of(x)
    y = np.empty((shape[0], 0)) if labels is None else labels_in(labels)
    if shape[0] != len(y) or 0 in shape:
        raise FcmiError(f"inputs of shape {shape} need one label each, not shape {y.shape}")
    if y.ndim > 1 and y.size and not real:
        raise FcmiError(
            f"the labels must be one value for each row, not shape {y.shape}. Several columns "
            "need a loss of your own, with `output: values`"
        )
    if groups is not None:
        groups = _names(one_for_each(groups, "groups"), "group")
        if len(groups) != len(y):
            raise FcmiError(f"there are {len(groups)} groups for {len(y)} rows: give one a row")
    origin = np.arange(len(y))
    if real or labels is None:
        return Pool(x, _targets(y), np.array([], str), origin, groups, gaps_in(x))
    names, index = np.unique(_classes(y), return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"every label is {names[0].item()!r}: there must be two classes or more")
    text = np.array([str(name) for name in names.tolist()])
    return Pool(x, index, text, origin, groups, gaps_in(x))


def as_rows(inputs: Any) -> Rows:
    """Plain numbers become an array of two or more dimensions. Anything else stays as it is."""
    if is_sparse(inputs):
        return inputs.tocsr()
    if is_frame(inputs) or (is_pandas(inputs) and inputs.dtype.kind not in "biuf"):
        return inputs
    if isinstance(inputs, np.ma.MaskedArray) and is_numbers(inputs) and inputs.mask.any():
        inputs = np.where(inputs.mask, np.nan, inputs.data)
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


def labels_in(given: Any) -> np.ndarray:
    """A flat array or, for several columns, one of (row, column)."""
    with suppress(ValueError, TypeError, RuntimeError):
        table = given.toarray() if is_sparse(given) else as_array(given)
        if table.ndim == 2 and table.shape[1] > 1:
            return table
    return one_for_each(given, "labels")


def weights_in(given: Any, rows: int) -> np.ndarray:
    weights = as_numbers(one_for_each(given, "values of sample_weight"))
    if weights is None or len(weights) != rows:
        raise FcmiError(f"sample_weight must be a number for each of the {rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise FcmiError("sample_weight must be finite and 0 or more, and not all 0")
    return weights[:, 0].astype(float)


def one_for_each(given: Any, what: str) -> np.ndarray:
    """A column as a flat array. A list keeps its gaps, which NumPy would turn into text."""
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FcmiError(f"the {what} cannot be read as an array: {error}") from None
    if isinstance(given, list | tuple) and values.dtype.kind in "Uf":
        exact = np.asarray(given, object)
        values = values if np.array_equal(exact, values.astype(object)) else exact
    if np.ma.is_masked(given):
        values = np.where(given.mask, None, values)  # type: ignore[call-overload]
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        found = f"shape {values.shape}" if values.ndim else f"{given!r:.60}"
        raise FcmiError(f"the {what} must be one value for each row, not {found}")
    return values


def _targets(y: np.ndarray) -> np.ndarray:
    if (numbers := as_numbers(y)) is None:
        raise FcmiError("the targets must be numbers, as the loss is one for regression")
    if len(faulty := np.flatnonzero(~np.isfinite(numbers).all(1))):
        raise FcmiError(f"the targets of example {faulty[0]} hold NaN or infinity")
    if y.ndim > 1:  # Indicators of several labels stay integers, as classifiers expect.
        return numbers.astype(float if numbers.dtype.kind == "f" else np.int64)
    return numbers[:, 0].astype(float)


def _classes(y: np.ndarray) -> np.ndarray:
    names = _names(y, "label")
    if names.dtype.kind == "f":
        raise FcmiError(
            f"the label {names[~_is_whole(names)][0]} is not a class. For regression, choose the "
            "loss `absolute` or `squared`, or give your own `output: values`"
        )
    return names


def _names(values: np.ndarray, what: str) -> np.ndarray:
    """Integers where the values are whole numbers, and text where they are not numbers."""
    names = values
    if values.dtype.kind not in "iuf":
        decoded = np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values
        names = one_spelling(np.array([str(value) for value in decoded.tolist()], str))
    missing = is_missing(values)
    if names.dtype.kind == "U":
        missing = missing | np.isin(np.char.strip(names), ["", "nan", "<NA>"])
    if missing.any():
        row = missing.argmax()
        raise FcmiError(f"the {what} of example {row} is missing ({str(names[row])!r})")
    if names.dtype.kind == "U" or not _is_whole(names).all():
        return names
    fits = np.abs(names.astype(float)).max(initial=0) < 2**63 or names.dtype.kind == "i"
    return names.astype(np.int64) if fits else np.array([str(int(name)) for name in names])


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values == np.round(values))


def one_spelling(texts: np.ndarray) -> np.ndarray:
    """Texts that differ only in their Unicode normal form look alike, and are made equal."""
    names, index = np.unique(texts, return_inverse=True)
    first: dict[str, str] = {}
    return np.array([first.setdefault(composed(name), name) for name in names.tolist()], str)[index]


def composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def folded(name: str) -> str:
    """A name as it is looked up: in any letter case, spacing and Unicode form."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKD", name).casefold())
    return " ".join(text.split()).rstrip(".")
