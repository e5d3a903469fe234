"""What a store's file says of itself. It is read without the arrays, and without loading xarray."""

from pathlib import Path
from typing import Any, NamedTuple

from fcmi.base.errors import FcmiError


class Header(NamedTuple):
    sizes: dict[str, int]
    variables: set[str]
    attributes: dict[str, Any]


def read_header(file: str | Path) -> Header:
    import netCDF4

    try:
        with netCDF4.Dataset(file) as store:
            sizes = {name: dimension.size for name, dimension in store.dimensions.items()}
            return Header(sizes, set(store.variables), vars(store))
    except OSError as error:
        raise FcmiError(f"{file} is truncated or is not a netCDF file") from error
