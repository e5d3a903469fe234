"""Run files: the records of one job's runs, saved so that no finished run is trained twice."""

import json
import platform
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fcmi.errors import FcmiError
from fcmi.files import read_arrays, write_arrays

SAVE_EVERY_SECONDS = 1.0
LIBRARIES = ("numpy", "torch", "torchvision", "sklearn")


def read_runs(path: Path) -> np.ndarray:
    """Records with the fields of `Runner.train`, and `environment`, a JSON text."""
    return read_arrays(path, "runs")["runs"]


def run_files_in(folder: Path) -> list[Path]:
    """Finished blocks and partial ones. A file that is being written has a hidden name."""
    return sorted(folder.glob("s*_r*"))


def finished_runs(files: Iterable[Path]) -> dict[tuple[int, int], np.ndarray]:
    """Every readable record, by supersample and run. A damaged file just offers none."""
    found: dict[tuple[int, int], np.ndarray] = {}
    for file in files:
        with suppress(FcmiError):
            records = read_runs(file)
            positions = records[["supersample", "run"]].tolist()
            found |= {position: records[i : i + 1] for i, position in enumerate(positions)}
    return found


def stamped(records: np.ndarray, device: str) -> np.ndarray:
    """The records with the device and library versions that made them."""
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if name in sys.modules}
    about = {"device": device, "threads": 1, "machine": platform.machine()}
    text = json.dumps(about | {"python": platform.python_version()} | versions)
    result = np.empty(len(records), [*records.dtype.descr, ("environment", "S400")])
    for name in records.dtype.names or ():
        result[name] = records[name]
    result["environment"] = text.encode()
    return result


class RunFile:
    """The file of a block of runs while its job works.

    It starts with the runs that the files beside it hold already, and keeps new ones in a
    `.partial` file until the block is whole.
    """

    def __init__(self, path: Path, supersamples: range, runs: range, settings: Any) -> None:
        self.path, self.supersamples, self.runs, self.settings = path, supersamples, runs, settings
        self.partial = path.with_suffix(".partial")
        self.records = finished_runs(filter(self._overlaps, run_files_in(path.parent)))
        self.saved_at = 0.0

    def missing(self, supersample: int) -> list[int]:
        return [run for run in self.runs if (supersample, run) not in self.records]

    def add(self, records: np.ndarray) -> None:
        for index, position in enumerate(records[["supersample", "run"]].tolist()):
            self.records[position] = records[index : index + 1]
        if time.monotonic() - self.saved_at > SAVE_EVERY_SECONDS:
            self._write(self.partial, compress=False)
            self.saved_at = time.monotonic()

    def finish(self) -> None:
        self._write(self.path, compress=True)
        self.partial.unlink(missing_ok=True)

    def _write(self, path: Path, compress: bool) -> None:
        own = sorted(
            key for key in self.records if key[0] in self.supersamples and key[1] in self.runs
        )
        runs = np.concatenate([self.records[key] for key in own])
        write_arrays(path, compress, runs=runs, settings=json.dumps(self.settings))

    def _overlaps(self, file: Path) -> bool:
        match = re.fullmatch(r"s(\d+)-(\d+)_r(\d+)-(\d+)", file.stem)
        if not match:
            return False
        first, last, first_run, last_run = map(int, match.groups())
        return all(
            low < own.stop and high >= own.start
            for low, high, own in (
                (first, last, self.supersamples),
                (first_run, last_run, self.runs),
            )
        )
