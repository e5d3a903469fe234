"""Make, read, check and write stores. docs/store.md describes the format."""

from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from fcmi.errors import FcmiError
from fcmi.files import atomic

FORMAT_VERSION = 1
LARGEST_STORE_VALUES = 2 * 10**9
PER_RUN = ("supersample", "run", "epoch", "pair", "side")
DIMENSIONS: dict[str, tuple[str, ...]] = {
    "mask": ("supersample", "run", "pair"),
    "label": ("supersample", "pair", "side"),
    "prediction": PER_RUN,
    "loss": PER_RUN,
    "example": ("supersample", "pair", "side"),
    "sgld_sum": ("supersample", "run", "epoch"),
}
OTHER_DIMENSIONS = {"seed": ("supersample", "run"), "weights": ("supersample", "run")}


def new_store(**variables: ArrayLike | None) -> xr.Dataset:
    """The one constructor. Each array has its documented dimensions in order, `epoch` optionally.

    Variables that are None are left out.
    """
    store = xr.Dataset(attrs={"format_version": FORMAT_VERSION})
    for name, values in variables.items():
        if values is not None:
            dimensions = (DIMENSIONS | OTHER_DIMENSIONS)[name]
            if np.ndim(values) < len(dimensions):
                dimensions = tuple(d for d in dimensions if d != "epoch")
            store[name] = dimensions, np.asarray(values)
    return store


def write_store(store: xr.Dataset, path: str | Path) -> None:
    encoding = {name: {"zlib": True, "complevel": 4} for name in store.data_vars}
    with atomic(path) as temporary:
        try:
            store.to_netcdf(temporary, engine="netcdf4", encoding=encoding)
        except RuntimeError as error:  # How netCDF reports a full disk.
            raise OSError(f"{error}. Is the disk full?") from error


def read_store(path: str | Path) -> xr.Dataset:
    """Load and check a store. The result is as `checked` returns it."""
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
    except (OSError, RuntimeError) as error:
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
    if not isinstance(store, xr.Dataset):
        raise FcmiError(f"a store is an xarray Dataset, not a {type(store).__name__}")
    version = str(store.attrs.get("format_version", FORMAT_VERSION)).removesuffix(".0")
    if version != str(FORMAT_VERSION):
        raise FcmiError(
            f"its format version is {version}, and this fcmi reads up to {FORMAT_VERSION}: upgrade"
        )
    for name in ("mask",) if "loss" in store else ("mask", "label", "prediction"):
        if name not in store:
            raise FcmiError(f"the variable `{name}` is missing")
    store = store.assign({name: _variable(store[name]) for name in DIMENSIONS if name in store})
    if store.sizes["side"] != 2:
        raise FcmiError(f"the dimension `side` has length {store.sizes['side']}, not 2")
    if store.sizes["run"] < 2:
        raise FcmiError("it has a single run for each supersample; information needs two or more")
    return store


def _variable(array: xr.DataArray) -> xr.Variable:
    name = str(array.name)
    expected = [d for d in DIMENSIONS[name] if d != "epoch" or d in array.dims]
    if sorted(map(str, array.dims)) != sorted(expected):
        found = ", ".join(map(str, array.dims))
        raise FcmiError(f"`{name}` has the dimensions ({found}), not ({', '.join(expected)})")
    values = array.transpose(*expected).to_numpy()
    if values.dtype.kind not in "biuf" or not values.size:
        raise FcmiError(f"`{name}` must hold numbers, but has {values.size} of type {values.dtype}")
    if name != "sgld_sum":
        values = _in_range(name, values)
    return xr.Variable(expected, values, array.attrs)


def _in_range(name: str, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise FcmiError(f"`{name}` has missing values ({np.isnan(values).sum()} of {values.size})")
    low, high = values.min().item(), values.max().item()
    outside = f"`{name}` holds {low if low < 0 else high:g}"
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
