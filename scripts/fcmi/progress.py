"""The runs done and left for each experiment, with a rough time."""

from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from fcmi.runfiles import finished_runs, run_files_in


def progress_table(points: list[dict[str, Any]]) -> str:
    """A point has experiment, name, folder, supersamples, masks and a run's guessed `seconds`."""
    rows, counted, total = [], set(), 0.0
    for point in points:
        found = finished_runs(run_files_in(Path(point["folder"])))
        done = sum(s < point["supersamples"] and run < point["masks"] for s, run in found)
        left = point["supersamples"] * point["masks"] - done
        seconds = (
            np.mean([record["seconds"] for record in found.values()]) if found else point["seconds"]
        )
        basis = "measured" if found else "guessed"
        rows.append(
            (point["experiment"], point["name"], done, left, duration(left * seconds), basis)
        )
        total += 0 if point["folder"] in counted else left * seconds
        counted.add(point["folder"])
    table = tabulate(rows, ("experiment", "point", "done", "left", "time left", "rate"))
    return f"{table}\n\nAbout {duration(total)} of training is left, one job at a time.\n"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
