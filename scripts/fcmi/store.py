"""Make, read, check and write stores. docs/store.md describes the format."""

import json
import os
from numbers import Number
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fcmi.base.errors import FcmiError
from fcmi.base.files import LARGEST_STORE_VALUES, atomic, users_path
from fcmi.base.outputs import MEASURE_PREFIX

FORMAT_VERSION = 1
FILL_VALUES = {
    "i1": -127,
    "u1": 255,
    "i2": -32767,
    "u2": 65535,
    "i4": -(2**31) + 1,
    "u4": 2**32 - 1,
}
FILL_VALUES |= {"i8": -(2**63) + 2, "u8": 2**64 - 2, "f4": 15 * 2**119, "f8": 15 * 2**119}
PER_RUN = ("supersample", "run", "epoch", "pair", "side")
DIMENSIONS: dict[str, tuple[str, ...]] = {
    "mask": ("supersample", "run", "pair"),
    "label": ("supersample", "pair", "side"),
    "prediction": PER_RUN,
    "loss": PER_RUN,
    "score": PER_RUN,
    "example": ("supersample", "pair", "side"),
    "sgld_sum": ("supersample", "run", "epoch"),
}
OTHER_DIMENSIONS = {
    "seed": ("supersample", "run"),
    "weights": ("supersample", "run"),
    "group": DIMENSIONS["example"],
    "noisy": DIMENSIONS["example"],
}
PER_MODEL = ("supersample", "run", "epoch")
"""The dimensions of a measure."""


def _dimensions_of(name: str) -> tuple[str, ...]:
    return PER_MODEL if name.startswith(MEASURE_PREFIX) else (DIMENSIONS | OTHER_DIMENSIONS)[name]


def new_store(**variables: ArrayLike | None) -> xr.Dataset:
    """The one constructor. Each array has its documented dimensions in order, `epoch` optionally.

    Variables that are None are left out.
    """
    store = xr.Dataset(attrs={"format_version": FORMAT_VERSION})
    for name, values in variables.items():
        if values is not None:
            dimensions = _dimensions_of(name)
            if np.ndim(values) < len(dimensions):
                dimensions = tuple(d for d in dimensions if d != "epoch")
            store[name] = dimensions, np.asarray(values)
    return store


def write_store(store: xr.Dataset, path: str | Path) -> None:
    """Write a store to a compressed netCDF file. The file appears only once it is whole.

    Args:
        store: The store. An attribute that netCDF has no type for, such as True, becomes JSON.
        path: The file, which is replaced if it exists.

    Example:
        >>> fcmi.write_store(store.assign_attrs(author="Ada"), "wine.nc")
        >>> fcmi.read_store("wine.nc").author
        'Ada'
    """
    _check_type(store)
    # An encoding that was read from a file would cut longer texts to that file's width.
    store, path = store.drop_encoding().copy(), _as_path(path)
    holders: list[Any] = [store, *store.variables.values()]
    for holder in holders:
        holder.attrs = {str(name): _writable(value) for name, value in holder.attrs.items()}
    numbers = [name for name, variable in store.data_vars.items() if variable.dtype.kind in "biuf"]
    encoding = {name: {"zlib": True, "complevel": 4} for name in numbers}
    with atomic(path) as temporary:
        try:
            store.to_netcdf(temporary, engine="netcdf4", encoding=encoding)
        except RuntimeError as error:  # How netCDF reports a full disk.
            raise OSError(f"{error}. Is the disk full?") from error
        except (TypeError, ValueError, AttributeError) as error:
            raise FcmiError(f"cannot write {path}: {error}") from error


def _writable(value: Any) -> Any:
    items = (
        list(value)
        if isinstance(value, list | tuple | np.ndarray) and np.ndim(np.array(value, object))
        else [value]
    )
    are_numbers = all(
        isinstance(item, Number) and np.asarray(item).dtype.str[1:] in FILL_VALUES for item in items
    )
    if are_numbers or all(isinstance(item, str | bytes) for item in items):
        return value
    return json.dumps(
        value, default=lambda other: getattr(other, "tolist", other.__str__)(), skipkeys=True
    )


def _as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or not Path(path).name:
        raise FcmiError(f"the path of a store must name a file, not {path!r:.60}")
    return users_path(path)


def _check_type(store: Any) -> None:
    if not isinstance(store, xr.Dataset):
        raise FcmiError(f"a store is an xarray Dataset, not a {type(store).__name__}")


def read_store(path: str | Path) -> xr.Dataset:
    """Read a store from a netCDF file, and check that it is valid.

    Args:
        path: The file.

    Returns:
        The store, with its dimensions in the standard order.

    Example:
        >>> fcmi.write_store(store, "wine.nc")
        >>> fcmi.read_store("wine.nc").equals(store)
        True
    """
    path = _as_path(path)
    try:
        with xr.open_dataset(path, engine="netcdf4", decode_times=False) as opened:
            if max((v.size for v in opened.values()), default=0) > LARGEST_STORE_VALUES:
                raise FcmiError("a variable has over 2 billion values: store fewer epochs")
            _check_length(Path(path))
            return checked(opened.load())
    except FcmiError as error:
        raise FcmiError(f"{path}: {error}") from error
    except FileNotFoundError as error:
        raise FcmiError(f"{path} does not exist") from error
    except (OSError, RuntimeError, ValueError, TypeError) as error:
        cause = getattr(error, "strerror", error)
        raise FcmiError(f"{path} is truncated or is not a netCDF file ({cause})") from error


def _check_length(path: Path) -> None:
    """The netCDF library pads a cut-off netCDF-3 file with zeros. SciPy's reader notices."""
    with path.open("rb") as stream:
        if stream.read(4) not in (b"CDF\x01", b"CDF\x02"):
            return
        from scipy.io import netcdf_file

        stream.seek(0)
        try:
            netcdf_file(stream, mmap=False).close()
        except (ValueError, IndexError, TypeError) as error:
            raise OSError(0, "its data ends early") from error


def checked(store: xr.Dataset) -> xr.Dataset:
    """The store with whole numbers as integers and its dimensions in the documented order."""
    _check_type(store)
    version = str(store.attrs.get("format_version", FORMAT_VERSION)).removesuffix(".0")
    if version != str(FORMAT_VERSION):
        raise FcmiError(
            f"its format version is {version}, and this fcmi reads up to {FORMAT_VERSION}: upgrade"
        )
    is_scored = "loss" in store or "score" in store
    for name in ("mask",) if is_scored else ("mask", "label", "prediction"):
        if name not in store:
            raise FcmiError(f"the variable `{name}` is missing")
    store = store.assign({name: _ordered(store[name]) for name in DIMENSIONS if name in store})
    _check_written(store)
    numbers = [name for name in DIMENSIONS if name in store and name != "sgld_sum"]
    store = store.assign(
        {name: store[name].copy(data=_in_range(name, store[name].to_numpy())) for name in numbers}
    )
    if store.sizes["side"] != 2:
        raise FcmiError(f"the dimension `side` has length {store.sizes['side']}, not 2")
    if store.sizes["run"] < 2:
        raise FcmiError("it has a single run for each supersample; information needs two or more")
    return store


def _ordered(array: xr.DataArray) -> xr.Variable:
    name = str(array.name)
    expected = [d for d in DIMENSIONS[name] if d != "epoch" or d in array.dims]
    if sorted(map(str, array.dims)) != sorted(expected):
        found = ", ".join(map(str, array.dims))
        raise FcmiError(f"`{name}` has the dimensions ({found}), not ({', '.join(expected)})")
    values = array.transpose(*expected).to_numpy()
    if values.dtype.kind not in "biuf" or not values.size:
        raise FcmiError(f"`{name}` must hold numbers, but has {values.size} of type {values.dtype}")
    return xr.Variable(expected, values, array.attrs)


def _check_written(store: xr.Dataset) -> None:
    """What was never written holds netCDF's fill value, or NaN if the file declares its own."""
    for name in ("label", "mask", "prediction", "loss", "score"):
        if name not in store:
            continue
        values = store[name].to_numpy()
        fill = FILL_VALUES.get(values.dtype.str[1:])
        unwritten = values == fill if fill else np.isnan(values)
        if fill and values.dtype.kind == "f":
            unwritten |= np.isnan(values)
        if name != "mask" and fill == 255 and "label" in store and (store["label"] == 254).any():
            # With so many classes 255 may be one, but it is not all that a run predicts.
            unwritten &= unwritten.all((-2, -1), keepdims=True)
        if unwritten.any():
            raise FcmiError(f"`{name}` has missing values{_unwritten_parts(name, unwritten)}")


def _unwritten_parts(name: str, unwritten: np.ndarray) -> str:
    by_run = np.asarray(unwritten.reshape(*unwritten.shape[:2], -1).any(-1))
    parts = []
    for supersample in np.flatnonzero(by_run.any(1))[:10]:
        runs = np.flatnonzero(by_run[supersample])
        listed = ", ".join(map(str, runs[:20])) + (
            f" and {len(runs) - 20} more" if len(runs) > 20 else ""
        )
        which = "" if name == "label" else f"{'runs' if len(runs) > 1 else 'run'} {listed} of "
        parts.append(f"{which}supersample {supersample}")
    return f" (NaN, or netCDF's fill value), as if they were never written: {'; '.join(parts)}"


def _in_range(name: str, values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        raise FcmiError(f"`{name}` has missing values")
    low, high = values.min().item(), values.max().item()
    outside = f"`{name}` holds {low if low < 0 else high:g}"
    if name == "score":
        if not np.isfinite([low, high]).all():
            raise FcmiError("`score` holds infinity: cut it off at a finite value")
        return values
    if name == "loss":
        if low < 0 or high > 1:
            raise FcmiError(f"{outside}, which is outside [0, 1]")
        return values
    if name == "mask" and (low < 0 or high > 1):
        raise FcmiError(f"{outside}; a mask value is 0 or 1")
    if low < 0 or high >= 2**31:
        raise FcmiError(f"{outside}, which is no index from 0: is it a mark for missing values?")
    if values.dtype.kind == "f" and (fractional := values != np.round(values)).any():
        raise FcmiError(f"`{name}` holds {values[fractional][0]:g}, which is not a whole number")
    return values if values.dtype.kind == "i" else values.astype(np.min_scalar_type(-int(high) - 1))
