"""Arrays as other libraries give them: tensors, masked arrays, and rows that have labels."""

import sys
from collections.abc import Mapping
from hashlib import sha256
from typing import Any

import numpy as np

from fcmi.base.errors import FcmiError

Index = Any
"""A pandas Index. pandas is imported only by inputs that have one."""


def as_numpy(given: Any) -> np.ndarray:
    """`np.asarray` for tensors of any type and device too, with NaN for masked numbers."""
    if isinstance(given, list | tuple) and given and _needs_care(given[0]):
        return np.stack([as_numpy(item) for item in given])
    if hasattr(given, "detach"):
        tensor = given.detach().cpu()
        return np.asarray(tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor)
    array = np.asanyarray(given)
    if np.ma.is_masked(array):
        missing: Any = np.nan if array.dtype.kind in "biuf" else None
        return np.where(np.ma.getmaskarray(array), missing, np.ma.getdata(array))
    return np.asarray(array)


def _needs_care(item: Any) -> bool:
    return hasattr(item, "detach") or isinstance(item, np.ma.MaskedArray)


def index_of(given: Any, axis: int = 0) -> Index | None:
    """The labels along one axis of a Series, a DataFrame or a DataArray, if it has any."""
    if hasattr(given, "iloc"):
        return given.axes[axis] if axis < given.ndim else None
    if hasattr(given, "indexes") and axis < getattr(given, "ndim", 0):
        return given.indexes.get(given.dims[axis])
    return None


def aligned(given: dict[str, Any], axis: int = 0) -> tuple[list[Any], Index | None]:
    """The inputs in the order of the first that has labels along `axis`, and those labels.

    Inputs with the same labels are matched by them. Unrelated labels go by position: those with
    none in common, or a default range beside other numbers. All else has two readings.
    """
    indexes = {k: index for k, v in given.items() if (index := index_of(v, axis)) is not None}
    found = dict(given)
    for position, (name, index) in enumerate(indexes.items()):
        for other, reference in list(indexes.items())[:position]:
            if (order := _order(index, reference, f"{name} and {other}")) is not None:
                where = (slice(None),) * axis + (order,)
                found[name] = getattr(found[name], "iloc", found[name])[where if axis else order]
                indexes[name] = index = reference
    return list(found.values()), next(iter(indexes.values()), None)


def _order(index: Index, reference: Index, both: str) -> np.ndarray | None:
    """The positions in `index` of the labels of `reference`, or None to go by position."""
    if len(index) != len(reference) or index.equals(reference):
        return None
    is_shared = index.to_flat_index().isin(reference.to_flat_index())
    has_range = _is_default(index) or _is_default(reference)
    if not is_shared.all() and has_range:
        return None
    if is_shared.all() and index.is_unique and reference.is_unique and not has_range:
        return index.get_indexer(reference)
    if index[is_shared].equals(reference[is_shared]) or not is_shared.any():
        return None
    raise FcmiError(
        f"{both} have the same labels at other positions, so they could be matched in two ways. "
        "Put them in one order, as with .loc, or pass plain arrays to go by position"
    )


def _is_default(index: Index) -> bool:
    """Whether it is the range that pandas gives to rows with no labels of their own."""
    is_range = isinstance(index, sys.modules["pandas"].RangeIndex)
    return is_range and (index.start, index.step) == (0, 1)


def refuse_other_order(attributes: Mapping[Any, Any], index: Index | None, name: str) -> None:
    """Refuse an index with the labels of a store's rows in another order, by its `attributes`."""
    if index is None:
        return
    recorded = attributes.get("index_checksums", "").split()
    if "reading" in attributes:  # The rows of a file are numbered as they come.
        recorded = order_checksums(np.arange(len(index)))
    unordered, ordered = order_checksums(index)
    if recorded[:1] == [unordered] and recorded[1] != ordered:
        raise FcmiError(
            f"{name}: its index has the labels of the store's rows in another order. Give "
            f"{name}.loc[x.index], or a plain array to go by position"
        )


def order_checksums(values: Any) -> list[str]:
    """Two digests of a sequence: one that ignores its order, and one that does not."""
    array = np.asarray(values)
    array = array if array.dtype.kind in "if" else np.array([*map(str, array)])
    return [sha256(each.tobytes()).hexdigest()[:16] for each in (np.sort(array), array)]


def has_real_values(y: np.ndarray | None) -> bool:
    """Whether the labels have fractions or several columns."""
    return y is not None and (y.ndim > 1 or (y.dtype.kind == "f" and bool((y % 1 > 0).any())))
