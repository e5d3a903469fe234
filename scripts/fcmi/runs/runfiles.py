"""Run files: the records of one job's runs, saved so that no finished run is trained twice.

Snakemake deletes the output of a job that fails at its very end, and every output under
--delete-all-output. So each block has a second name, ending in .kept, that it knows nothing of.
"""

import json
import os
import platform
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, product
from pathlib import Path

import numpy as np

from fcmi.errors import FcmiError
from fcmi.files import as_records, atomic, read_arrays, write_arrays
from fcmi.records import Json
from fcmi.training.forms import Form, Remark

SAVE_EVERY_SECONDS = 1.0
LIBRARIES = ("numpy", "torch", "torchvision", "sklearn")
KEPT = ".kept"


def read_runs(path: Path) -> np.ndarray:
    """Records with the fields of `Runner.train`, and `environment`, a JSON text."""
    runs = read_arrays(path, "runs", verify=True).get("runs")
    if not isinstance(runs, np.ndarray) or not {"supersample", "run"} <= set(
        runs.dtype.names or ()
    ):
        raise FcmiError(f"{path} is not a run file. Delete it and run the same command again.")
    return runs


def epochs_in(records: np.ndarray) -> list[int] | None:
    """Those that the learner itself named, if it did."""
    return records["epoch"][0].tolist() if "epoch" in (records.dtype.names or ()) else None


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    first = epochs_in(parts[0])
    for part in parts:
        if epochs_in(part) != first:
            raise FcmiError(
                f"the learner returned the epochs {first} in one run and "
                f"{epochs_in(part)} in another. If it stops early, have it repeat its last "
                "predictions"
            )
    return np.concatenate(parts)


def run_files_in(folder: Path) -> list[Path]:
    """Finished blocks, their second names and partial blocks.

    A file that is being written has a hidden name.
    """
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


def stamped(records: np.ndarray, device: str, details: Json) -> np.ndarray:
    """The records with the device and library versions that made them."""
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if sys.modules.get(name)}
    machine = {"device": device, "threads": 1, "machine": platform.machine()}
    text = json.dumps(machine | {"python": platform.python_version()} | versions | details)
    fields = {name: records[name] for name in records.dtype.names or ()}
    return as_records(fields | {"environment": np.full(len(records), text.encode())})


def environments_of(records: np.ndarray) -> list[Json]:
    """Each distinct stamp among the records."""
    return [json.loads(text) for text in np.unique(records["environment"])]


def remarks_on(records: np.ndarray) -> set[str]:
    """What the user must be told of how these runs were trained."""
    remarks: set[str] = set()
    for environment in environments_of(records):
        remarks |= {Remark[name].value for name in environment.get("remarks", ())}
        if "form" not in environment:  # Earlier releases did not record what they inferred.
            remarks |= {Remark.EPOCHS.value} if epochs_in(records) else set()
        elif (form := Form(**environment["form"])).after:
            remarks.add(
                f"the learner raised {form.after} on the data as it was first given, so all runs "
                f"get {form}. Set its `inputs` or `labels` to choose"
            )
    return remarks


def check_same_commit(folder: Path, commit: str | None) -> None:
    """Refuse to add runs to a key's folder from other weights than its runs began from."""
    some = finished_runs(sorted(folder.glob("n*/s*_r*"))[:1]).values()
    earlier = {e.get("weights_commit") for records in some for e in environments_of(records)}
    if commit and (others := earlier - {commit, None}):
        other = others.pop()
        raise FcmiError(
            f"the runs in {folder} began from commit {other} of their weights, but {commit} was "
            f"fetched now. To go on from the same, add @{other} to `weights` and copy those runs "
            "to the new key's folder. To start anew, delete the folder"
        )


def link(file: Path, name: Path) -> None:
    with atomic(name) as temporary:
        try:
            os.link(file, temporary)
        except OSError:  # Some file systems have no hard links.
            shutil.copyfile(file, temporary)


class RunFile:
    """The file of a block of runs while its job works.

    It starts with the runs that the files beside it hold already, and adds new ones in
    `.partial` files, each written once, until the block is whole.
    """

    def __init__(self, path: Path, supersamples: range, runs: range, settings: str) -> None:
        self.path, self.supersamples, self.runs, self.settings = path, supersamples, runs, settings
        self.records = self.found_in(path.parent)
        self.unsaved: list[np.ndarray] = []
        self.saved_at = 0.0

    def found_in(self, folder: Path) -> dict[tuple[int, int], np.ndarray]:
        return finished_runs(filter(self._overlaps, run_files_in(folder)))

    def missing(self, supersample: int) -> list[int]:
        return [run for run in self.runs if (supersample, run) not in self.records]

    def add(self, records: np.ndarray) -> None:
        joined([*islice(self.records.values(), 1), records])  # Refuse a run that does not fit.
        for index, position in enumerate(records[["supersample", "run"]].tolist()):
            self.records[position] = records[index : index + 1]
        self.unsaved.append(records)
        if time.monotonic() - self.saved_at > SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        if self.unsaved:
            first = "{}-{}".format(*self.unsaved[0][["supersample", "run"]][0].tolist())
            self._write(self.path.with_suffix(f".{first}.partial"), self.unsaved, compress=False)
        self.unsaved = []
        self.saved_at = time.monotonic()

    def finish(self) -> None:
        own = [self.records[key] for key in product(self.supersamples, self.runs)]
        self._write(self.path.with_suffix(KEPT), own, compress=True)
        link(self.path.with_suffix(KEPT), self.path)
        for partial in self.path.parent.glob(f"{self.path.stem}.*partial"):
            partial.unlink(missing_ok=True)

    @contextmanager
    def saved_on_error(self) -> Iterator[None]:
        """Keep the runs of the last second too, if the job fails or is interrupted."""
        try:
            yield
        except BaseException:
            with suppress(FcmiError):
                self.save()
            raise

    def _write(self, path: Path, parts: list[np.ndarray], compress: bool) -> None:
        write_arrays(path, compress, runs=joined(parts), settings=self.settings)

    def _overlaps(self, file: Path) -> bool:
        match = re.match(r"s(\d+)-(\d+)_r(\d+)-(\d+)\.", file.name)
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
