"""How long a run takes, as the stored runs and checkpoints under its key tell."""

import math
import time
from functools import lru_cache
from itertools import islice
from pathlib import Path

from fcmi.learners.checkpoints import seconds_a_run
from fcmi.runs.files import environments_of, run_files

FILES_TIMED, SECONDS_REMEMBERED = 3, 60


def measured_seconds(key_folder: Path, n: int, gpu: bool) -> float | None:
    """How long a run takes on this kind of device, by the runs and checkpoints at the nearest n.

    From another n, the time grows in proportion, and never shrinks.
    """
    timed = _timed(key_folder, gpu, int(time.monotonic() / SECONDS_REMEMBERED))
    if not timed:
        return None
    nearest = min(timed, key=lambda other: abs(math.log(other / n)))
    return timed[nearest] * max(n / nearest, 1)


@lru_cache(maxsize=1024)
def _timed(key_folder: Path, gpu: bool, when: int) -> dict[int, float]:
    """For each n, the seconds of the slowest run in a few of its files."""
    timed = {}
    for folder in (each for each in key_folder.glob("n*/") if each.name[1:].isdigit()):
        paces = [
            *filter(None, map(seconds_a_run, islice(folder.glob("s*.checkpoint"), FILES_TIMED)))
        ]
        for runs in (file.records for file in islice(run_files(folder), FILES_TIMED)):
            paces.append((float(runs["seconds"].max()), environments_of(runs)[0]["device"]))
        if alike := [seconds for seconds, device in paces if (device != "cpu") == gpu]:
            timed[int(folder.name[1:])] = max(alike)
    return timed
