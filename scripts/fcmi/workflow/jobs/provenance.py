"""Trace a figure to all that made it."""

import json
import platform
from importlib.metadata import version
from pathlib import Path

from fcmi import __version__
from fcmi.files import file_checksum
from fcmi.records import Json, Record

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "matplotlib", "seaborn", "scikit-learn")


class Origin(Record):
    """What the planner knows of a figure."""

    figure: str
    preset: str
    reduced: bool
    declaration: Json
    code: dict[str, str]
    """The fingerprint of each stage after training."""
    snakemake: str
    runs: tuple[str, ...]
    """Each store's run folder."""


def provenance(origin: Origin, files: list[Path], stores: list[Path]) -> Json:
    versions = {"fcmi": __version__, "python": platform.python_version()}
    return {key: value for key, value in origin.plain().items() if key != "runs"} | {
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "sha256": {path.as_posix(): file_checksum(path) for path in files},
        "stores": [_of_store(path, runs) for path, runs in zip(stores, origin.runs, strict=True)],
    }


def _of_store(path: Path, runs: str) -> Json:
    import xarray as xr  # The planner imports this module, and must start quickly.

    with xr.open_dataset(path, engine="netcdf4") as store:
        recorded, sizes = store.attrs, dict(store.sizes)
    return {
        "path": path.as_posix(),
        "sha256": file_checksum(path),
        "runs": runs,
        "sizes": sizes,
        **{key: int(recorded[key]) for key in ("seed", "threads", "format_version")},
        **{key: recorded[key] for key in ("data_checksum", "code_fingerprint", "device")},
        **{key: recorded[key] for key in ("weights_commit", "embedding_commit") if key in recorded},
        **{key: json.loads(recorded[key]) for key in ("settings", "versions")},
    }
