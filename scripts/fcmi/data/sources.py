"""From the `data` settings of an experiment to its pool, and the reader of NPZ files.

Tables need pandas and pyarrow, so their reader is imported only when one is read.
"""

import json
import os
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fcmi.base.errors import FcmiError, about
from fcmi.base.files import read_arrays, users_path
from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.images import files_in_classes, read_image_folder
from fcmi.data.inputs import Inputs, as_numbers, shape_of
from fcmi.data.pool import (
    CHECKED_COLUMNS,
    Pool,
    add_label_noise,
    are_real_targets,
    as_vector,
    checksums_of_column,
    keep_classes,
    pool_from_arrays,
)
from fcmi.data.settings import BuiltInData, Location, OwnData, PoolSettings, name_key

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

WORKING_FOLDER = Location()
TABLE_KEYS = (
    *("as_frame", "text", "categories", "missing", "keep"),
    *("sheet", "header", "separator", "merged"),
)
IMAGE_KEYS = ("suffixes", "page", "white")
NPZ_REMEDY = "Save plain arrays of numbers or text with numpy.savez."


class Source(StrEnum):
    """The kinds of a user's own data, as messages name them."""

    TABLE = "a table"
    NPZ = "an NPZ file"
    IMAGES = "a folder of images"


INAPPLICABLE_KEYS = {
    Source.TABLE: IMAGE_KEYS,
    Source.NPZ: TABLE_KEYS + IMAGE_KEYS,
    Source.IMAGES: ("group", *TABLE_KEYS),
}


def load_pool(settings: PoolSettings, location: Location = WORKING_FOLDER) -> Pool:
    """Read the source, keep the chosen classes and add label noise."""
    data = settings.data
    classes = list(data.classes or ())
    if isinstance(data, BuiltInData):
        pool = BUILT_IN[data.name].read(location.folder, location.mirror)
        classes = [class_name(choice, pool.names.tolist()) for choice in classes]
    else:
        pool = _read_own(data, settings.real, settings.needs_label)
    noise = data.noise(settings.seed)
    if (classes or noise) and not len(pool.names):
        raise FcmiError(
            "`classes`, `random_labels` and `label_noise` need a label that is one column of "
            "classes"
        )
    if classes:
        pool = keep_classes(pool, classes)
    return add_label_noise(pool, noise) if noise else pool


def source_of(data: OwnData) -> Source:
    if not (path := data.file).exists():
        raise FcmiError(
            f"{path} does not exist (paths start from the working folder, {Path.cwd()})"
        )
    if path.is_dir():
        return Source.IMAGES
    return Source.NPZ if path.suffix.lower() == ".npz" else Source.TABLE


def files_of(data: OwnData) -> list[Path]:
    """Every file whose change can change the pool."""
    beside = [users_path(name) for name in (*data.labels, data.group, data.inputs) if name]
    within = files_in_classes(data.file) if data.file.is_dir() else []
    return [file for file in (data.file, *beside, *within) if os.path.isfile(file)]  # noqa: PTH113


def _read_own(data: OwnData, real: bool, needs_label: bool) -> Pool:
    source = source_of(data)
    if given := [key for key in INAPPLICABLE_KEYS[source] if key in data.plain()]:
        raise FcmiError(f"`{given[0]}` does not apply to {data.path}, which is {source}")
    if source is Source.IMAGES:
        if real and needs_label:
            raise FcmiError(f"{data.file} is a folder of classes, but the loss needs real targets")
        return read_image_folder(data.file, data.size, data.suffixes, data.page, data.white)
    if source is Source.NPZ:
        return _read_npz(data, real, needs_label)
    from fcmi.data.tables import read_table

    return read_table(data, real, needs_label)


def read_covariate(data: OwnData, name: str) -> "pd.Series":
    """Read the column or array `name`, with a value for each number in a store's `example`.

    It may be a feature, or one in `ignore`. The label is needed only to choose `classes`.
    """
    import pandas as pd

    if (source := source_of(data)) is Source.IMAGES:
        raise FcmiError(f"{data.path} is {source}, which has no column {name!r}")
    pool = _read_column(data, name, labelled=bool(data.classes))
    first, codes = pool.first_rows(np.arange(len(pool.sizes))), pd.factorize(pool.x)[0]
    if len(varying := np.flatnonzero(codes != codes[first][pool.example_of_row])):
        assert pool.groups is not None
        raise FcmiError(
            f"{data.file}: {name!r} varies within the group {pool.groups[varying[0]].item()!r}. "
            "A group is one example, so it needs one value"
        )
    return pool.x.iloc[first].reset_index(drop=True)


def check_same_rows(data: OwnData, name: str, store: "xr.Dataset") -> None:
    """Refuse a file, which has the column `name`, unless its rows are those of a store, in order.

    It must have one of the store's numeric columns, or else its labels or groups.
    """
    recorded = json.loads(store.attrs.get("column_checksums", "{}"))
    known = [store[key].to_numpy().ravel() for key in ("label", "group") if key in store]
    if "pool_size" not in store.attrs or not (recorded or known):
        return
    pool = _read_column(data, name, labelled=bool(data.classes))
    columns = [column[pool.origin] for column in _all_columns(data, name, pool)]
    found = [sums for sums in map(checksums_of_column, columns) if sums and sums[0] in recorded]
    rows = pool.first_rows(store["example"].to_numpy().ravel() % len(pool.sizes))
    if not (
        any(recorded[unordered] == ordered for unordered, ordered in found)
        if found
        else any(_are_alike(column[rows], values) for column in columns for values in known)
    ):
        raise FcmiError(
            f"{data.file} does not have the rows of this store in their order. Give the file that "
            "the store came from, or call fcmi.subgroups with a value for each row"
        )


def _all_columns(data: OwnData, name: str, pool: Pool) -> list[np.ndarray]:
    if source_of(data) is Source.TABLE:
        from fcmi.data.tables import read_all_columns

        return read_all_columns(data, name)
    arrays = read_arrays(data.file, remedy=NPZ_REMEDY)
    beside = [_named_array(arrays, "label", each) for each in (*data.labels, data.group) if each]
    by_row = [a for a in (*arrays.values(), *beside) if a.ndim and len(a) > pool.origin.max()]
    return [column for a in by_row for column in a.reshape(len(a), -1).T[:CHECKED_COLUMNS]]


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two arrays are equal but for the names of their values."""
    import pandas as pd

    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


def labels_and_groups(data: OwnData) -> Pool:
    """Read a pool for training elsewhere. A table's features are skipped, so `x` means nothing."""
    if source_of(data) is Source.TABLE:
        return _read_column(data, None, labelled=True)
    return load_pool(PoolSettings(data=data))


def _read_column(data: OwnData, name: str | None, labelled: bool) -> Pool:
    """The pool of the chosen classes, with the column or array `name` in place of its inputs."""
    if name is not None and source_of(data) is Source.NPZ:
        pool = _read_npz_column(data, name, labelled)
    else:
        from fcmi.data.tables import read_table_column

        pool = read_table_column(data, name, labelled)
    return keep_classes(pool, data.classes) if data.classes else pool


def _read_npz(data: OwnData, real: bool, needs_label: bool) -> Pool:
    """Read an archive of dense arrays, or of a sparse matrix as SciPy saves it."""
    arrays = read_arrays(data.file, remedy=NPZ_REMEDY)
    with about(data.file):
        has_labels = needs_label or data.labels or "y" in map(name_key, arrays)
        y = _npz_labels(data, arrays) if has_labels else None
        real = real or (not needs_label and are_real_targets(y))
        return pool_from_arrays(_npz_inputs(data, arrays), y, real, _npz_groups(data, arrays))


def _read_npz_column(data: OwnData, name: str, labelled: bool) -> Pool:
    """An NPZ file's pool, with the array `name` as its `x`."""
    import pandas as pd

    arrays = read_arrays(data.file, remedy=NPZ_REMEDY)
    with about(data.file):
        values = as_vector(_named_array(arrays, "by", name), f"values of {name!r}")
        if values.dtype.kind in "US":
            values = np.array([text or None for text in _decoded(values).tolist()], object)
        # A command that wants only `name` may not have been told which array holds the inputs.
        has_inputs = data.inputs or {"x", "format"} & {*map(name_key, arrays)}
        if has_inputs and (rows := shape_of(_npz_inputs(data, arrays))[0]) != len(values):
            raise FcmiError(f"{name!r} has {len(values)} values for {rows} rows")
        y = _npz_labels(data, arrays) if labelled else np.zeros(len(values))
        pool = pool_from_arrays(np.arange(len(values)), y, not labelled, _npz_groups(data, arrays))
        return replace(pool, x=pd.Series(values, name=name))


def _npz_labels(data: OwnData, arrays: dict[str, np.ndarray]) -> np.ndarray:
    columns = [_named_array(arrays, "label", name) for name in data.labels or ("y",)]
    if len(columns) == 1:
        return columns[0]
    if len({column.shape for column in columns}) > 1 or not columns[0].ndim:
        raise FcmiError(f"label: the arrays {list(data.labels)} must be equally long")
    return np.column_stack(columns)


def _npz_groups(data: OwnData, arrays: dict[str, np.ndarray]) -> np.ndarray | None:
    return _named_array(arrays, "group", data.group) if data.group else None


def _npz_inputs(data: OwnData, arrays: dict[str, np.ndarray]) -> Inputs:
    if {"format", "data", "shape"} <= arrays.keys() and not data.inputs:
        return _sparse_inputs(data.file)
    return _dense_inputs(_named_array(arrays, "inputs", data.inputs or "x"))


def _named_array(arrays: dict[str, np.ndarray], key: str, name: str) -> np.ndarray:
    """The array of that name, or else the content of the .npy file of that name."""
    matches = [stored for stored in arrays if name_key(stored) == name_key(name)]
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


def _dense_inputs(array: np.ndarray) -> Inputs:
    numbers = as_numbers(array) if array.ndim else array
    if numbers is not None:
        return numbers
    if array.dtype.kind not in "US":
        raise FcmiError(f"the inputs must be numbers or text, not {array.dtype}")
    return _decoded(array).tolist() if array.ndim == 1 else _decoded(array)


def _decoded(array: np.ndarray) -> np.ndarray:
    return np.char.decode(array, errors="replace") if array.dtype.kind == "S" else array


def _sparse_inputs(path: Path) -> Inputs:
    from scipy.sparse import load_npz

    try:
        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
        return matrix.tocsr()
    except (ValueError, KeyError, TypeError, NotImplementedError) as error:
        raise FcmiError(f"it is not a sparse matrix as SciPy saves one: {error}") from error
