"""What `plan` prints: the runs done and left, and the run folders that are not in use."""

from pathlib import Path

import numpy as np
from tabulate import tabulate

from fcmi.records import Record
from fcmi.runs.runfiles import finished_runs, run_files_in
from fcmi.workflow import paths


class PlannedRuns(Record):
    experiment: str
    point: str
    folder: str
    supersamples: int
    masks: int
    seconds: float
    """A guess, for one run."""


class Status(Record):
    shown: tuple[PlannedRuns, ...]
    used_folders: tuple[str, ...]
    """Those of all the experiments, shown or not."""


def status_report(status: Status) -> str:
    parts = [_progress(status.shown) if status.shown else "The config has no experiment of yours."]
    if unused := unused_folders(status.used_folders):
        rows = [(folder, f"{_bytes_in(folder) / 1e6:,.2f} MB") for folder in unused]
        parts += [
            tabulate(rows, ("run folder not in use", "size"), colalign=("left", "right")),
            "Another config or preset may use these. Runs that you delete are trained again when "
            "they are needed.",
        ]
    return "\n\n".join(parts) + "\n"


def unused_folders(used_folders: tuple[str, ...]) -> list[Path]:
    """A key's whole folder if none of it is used, and otherwise those of its unused n."""
    used = set(map(Path, used_folders))
    used_keys = {folder.parent for folder in used}
    unused = []
    for key in sorted(paths.ALL_RUNS.glob("*/")):
        unused += sorted(set(key.glob("*/")) - used) if key in used_keys else [key]
    return unused


def _bytes_in(folder: Path) -> int:
    """A file with two names counts once."""
    statuses = (file.stat() for file in folder.rglob("*") if file.is_file())
    return sum({status.st_ino: status.st_size for status in statuses}.values())


def _progress(points: tuple[PlannedRuns, ...]) -> str:
    rows = []
    seconds_left: dict[str, float] = {}
    for point in points:
        found = finished_runs(run_files_in(Path(point.folder)))
        done = sum(s < point.supersamples and run < point.masks for s, run in found)
        left = point.supersamples * point.masks - done
        each = np.mean([record["seconds"] for record in found.values()]) if found else point.seconds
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
