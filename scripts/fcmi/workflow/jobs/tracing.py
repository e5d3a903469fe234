"""The jobs that say what was and will be done: provenance, graphs of the DAG, and the plan."""

import json
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from fcmi import __version__
from fcmi.cli import snakemake_command
from fcmi.errors import FcmiError
from fcmi.files import file_checksum, write_text
from fcmi.records import Json, Record, as_plain
from fcmi.redaction import redacted, short_path
from fcmi.runs.files import finished_runs
from fcmi.workflow import paths

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "matplotlib", "scikit-learn")
TRACED: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("seed", "threads", "format_version"), int),
    **dict.fromkeys(("data_checksum", "code_fingerprint", "device"), str),
    **dict.fromkeys(("weights_commit", "embedding_commit"), str),
    **dict.fromkeys(("settings", "versions"), lambda text: redacted(json.loads(text))),
}
"""The attributes of a store that a provenance file repeats, each with its reader."""


def provenance(
    files: list[Path], stores: list[Path], origin: Json, runs: list[str | None], output: Path
) -> None:
    """Trace a figure to all that made it. `runs` has the run folder of each store, if any."""
    versions = {"fcmi": __version__, "python": platform.python_version()}
    traced = origin | {
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "sha256": {path.as_posix(): file_checksum(path) for path in files},
        "stores": [_of_store(*pair) for pair in zip(stores, runs, strict=True)],
    }
    write_text(output, json.dumps(traced, indent=2) + "\n")


def _of_store(path: Path, runs: str | None) -> Json:
    import xarray as xr  # The planner imports this module, and must start quickly.

    with xr.open_dataset(path, engine="netcdf4") as store:
        recorded, sizes = store.attrs, dict(store.sizes)
    traced = {"path": short_path(path.as_posix()), "sha256": file_checksum(path), "runs": runs}
    found = {key: read(recorded[key]) for key, read in TRACED.items() if key in recorded}
    return traced | {"sizes": sizes} | found


def graph(kind: str, target: str, config: Json, output: Path) -> None:
    """Write the graph of rules or of jobs, in Graphviz's language."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "config.json"
        file.write_text(json.dumps(as_plain(config)))
        flag = {"rules": "--rulegraph", "jobs": "--dag"}[kind]
        command = snakemake_command([target, flag, "dot", "--forceall", "--configfile", str(file)])
        text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    write_text(output, text)


def graph_picture(graph: Path, output: Path) -> None:
    """Draw a graph with Graphviz."""
    if not shutil.which("dot"):
        raise FcmiError("install Graphviz, or ask for the .dot file")
    subprocess.run(["dot", f"-T{output.suffix[1:]}", graph, "-o", output], check=True)


def copy(source: Path, output: Path) -> None:
    """Copy a file to where users look for it."""
    shutil.copyfile(source, output)


class PlannedRuns(Record):
    """The runs that one point needs."""

    experiment: str
    point: str
    folder: str
    supersamples: int
    masks: int
    needs_form: bool
    seconds: float
    """A guess at the time of one run."""


def plan(points: list[PlannedRuns], used_folders: list[str]) -> None:
    """Print the runs done and left at each point, and the run folders that are not in use."""
    print(_progress(points) if points else "The config has no experiment of yours.")
    if unused := _unused_folders(used_folders):
        rows = [(folder, f"{_bytes_in(folder) / 1e6:,.2f} MB") for folder in unused]
        print("\n" + tabulate(rows, ("run folder not in use", "size"), colalign=("left", "right")))
        print(
            "\nAnother config or preset may use these. Runs that you delete are trained again when "
            "they are needed."
        )


def _unused_folders(used_folders: list[str]) -> list[Path]:
    """A key's whole folder if none of it is used, and otherwise those of its unused n."""
    used = set(map(Path, used_folders))
    used_keys = {folder.parent for folder in used}
    unused = []
    for key in sorted(paths.ALL_RUNS.glob("*/")):
        unused += sorted(set(key.glob("*/")) - used) if key in used_keys else [key]
    return unused


def _bytes_in(folder: Path) -> int:
    """The size of a folder, in which a file with several names counts once."""
    statuses = (file.stat() for file in folder.rglob("*") if file.is_file())
    return sum({status.st_ino: status.st_size for status in statuses}.values())


def _progress(points: list[PlannedRuns]) -> str:
    rows = []
    seconds_left: dict[str, float] = {}
    for point in points:
        found = finished_runs(Path(point.folder), point.needs_form)
        done = sum(s < point.supersamples and run < point.masks for s, run in found)
        left = point.supersamples * point.masks - done
        each = np.mean(list(found.values())) if found else point.seconds
        basis = "measured" if found else "guessed"
        rows.append((point.experiment, point.point, done, left, duration(left * each), basis))
        seconds_left.setdefault(point.folder, left * each)  # Experiments may share their runs.
    headers = ("experiment", "point", "done", "left", "time left", "rate")
    total = duration(sum(seconds_left.values()))
    return f"{tabulate(rows, headers)}\n\nAbout {total} of training is left, one job at a time."


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
