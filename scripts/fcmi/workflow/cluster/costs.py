"""The runs that are done and left, and the time that those will take."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tabulate import tabulate

from fcmi.learners.devices import drivers_gpus
from fcmi.runs.files import environments_of, finished_runs
from fcmi.runs.train import INDEX_OF_MEASURES, serving
from fcmi.workflow import paths
from fcmi.workflow.launch import STORES_TO_PLAN
from fcmi.workflow.plan.plan import Plan
from fcmi.workflow.plan.points import TrainedPoint


def print_plan(plan: Plan, is_kept: Callable[[TrainedPoint], bool], own_only: bool = False) -> None:
    """Print the runs of each point, and then the run folders that are not in use.

    `fcmi plan` names a file that lists the stores of its targets. Only those are then shown.
    """
    points = [p for p in plan.trained_points if not (own_only and p.experiment in plan.built_in)]
    if STORES_TO_PLAN in os.environ:
        stores = set(Path(os.environ[STORES_TO_PLAN]).read_text(encoding="utf-8").split())
        points = [point for point in points if point.store in stores]
    has_gpu = plan.config.device == "cuda" or (plan.config.device == "auto" and drivers_gpus())
    print(_progress(points, is_kept, bool(has_gpu)) if points else "There is nothing to train.")
    if STORES_TO_PLAN not in os.environ and (unused := _unused_folders(plan)):
        rows = [(folder, f"{_bytes_in(folder) / 1e6:,.2f} MB") for folder in unused]
        print("\n" + tabulate(rows, ("run folder not in use", "size"), colalign=("left", "right")))
        print(
            "\nAnother config or preset may use these. Runs that you delete are trained again when "
            "they are needed."
        )


def _unused_folders(plan: Plan) -> list[Path]:
    """A key's whole folder if none of it may serve a point, and otherwise those of its unused n."""
    used = {
        Path(paths.RUN_FOLDER.format(key=training.key, n=point.n))
        for point in plan.trained_points
        for training in serving(paths.ALL_RUNS, point.variant.training)
    }
    used_keys = {folder.parent for folder in used}
    unused = []
    for key in sorted(set(paths.ALL_RUNS.glob("*/")) - {paths.ALL_RUNS / INDEX_OF_MEASURES}):
        unused += sorted(set(key.glob("*/")) - used) if key in used_keys else [key]
    return unused


def _bytes_in(folder: Path) -> int:
    """The size of a folder, in which a file with several names counts once."""
    statuses = (file.stat() for file in folder.rglob("*") if file.is_file())
    return sum({status.st_ino: status.st_size for status in statuses}.values())


def _progress(
    points: list[TrainedPoint], is_kept: Callable[[TrainedPoint], bool], has_gpu: bool
) -> str:
    """A rate is measured where some runs were trained on the same kind of device."""
    rows = []
    seconds_left: dict[str, dict[str, float]] = {"GPU": {}, "CPU": {}}
    for point in points:
        gpu = has_gpu and point.variant.settings.learner.uses_gpu
        found = finished_runs(Path(point.run_folder), point.variant.needs_form)
        done = sum(number < point.supersamples and run < point.masks for number, run in found)
        left = 0 if is_kept(point) else point.supersamples * point.masks - done
        alike = (r for r in found.values() if (environments_of(r)[0]["device"] != "cpu") == gpu)
        timed = [run["seconds"][0] for run in alike]
        seconds = left * (float(np.mean(timed)) if timed else point.cost(gpu).seconds)
        device, basis = "GPU" if gpu else "CPU", "measured" if timed else "guessed"
        done = point.supersamples * point.masks - left
        rows.append((point.experiment, point.name, done, left, duration(seconds), device, basis))
        by_folder = seconds_left[device]  # Experiments may share their runs.
        by_folder[point.run_folder] = max(seconds, by_folder.get(point.run_folder, 0))
    table = tabulate(rows, ("experiment", "point", "done", "left", "time left", "on", "rate"))
    hours = (sum(each.values()) / 3600 for each in seconds_left.values())
    gpus, cpus = (np.format_float_positional(h, 2, fractional=False, trim="-") for h in hours)
    return f"{table}\n\nLeft to train: about {gpus} GPU hours and {cpus} CPU hours."


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
