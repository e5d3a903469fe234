"""Trace a figure to all that made it."""

import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from fcmi import __version__
from fcmi.files import file_checksum

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "matplotlib", "seaborn", "scikit-learn")


def provenance(about: dict[str, Any], files: list[Path], stores: list[Path]) -> dict[str, Any]:
    """`about` has the figure's declaration, its code's fingerprints and each store's run folder."""
    versions = {"fcmi": __version__, "python": platform.python_version()}
    folders = about.get("runs", [])
    return {key: value for key, value in about.items() if key != "runs"} | {
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "sha256": {path.as_posix(): file_checksum(path) for path in files},
        "stores": [_of_store(path, runs) for path, runs in zip(stores, folders, strict=True)],
    }


def _of_store(path: Path, runs: str) -> dict[str, Any]:
    with xr.open_dataset(path, engine="netcdf4") as store:
        recorded, sizes = store.attrs, dict(store.sizes)
    return {
        "path": path.as_posix(),
        "sha256": file_checksum(path),
        "runs": runs,
        "sizes": sizes,
        **{key: int(recorded[key]) for key in ("seed", "threads", "format_version")},
        **{key: recorded[key] for key in ("data_checksum", "code_fingerprint", "device")},
        **{key: json.loads(recorded[key]) for key in ("settings", "versions")},
    }
