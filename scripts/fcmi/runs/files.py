"""Run files, which lie in ROOT/KEY/nN/. A finished run is never deleted or overwritten.

`sA-B_rC-D.npz` holds the runs C to D of the supersamples A to B, and what their code read. If that
name is taken by runs that are out of date, a digest is added to it. While a block is being trained,
its finished runs lie in `.partial` files.
"""

import json
import platform
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.files import as_records, digest, file_checksum, read_arrays, write_arrays
from fcmi.base.outputs import MEASURE_PREFIX
from fcmi.base.records import Json
from fcmi.learners.checkpoints import remove_checkpoints
from fcmi.learners.devices import processor
from fcmi.runs import earlier_releases
from fcmi.runs.dependencies import Dependencies, changed, combined
from fcmi.runs.epochs import padded, unpadded

SAVE_EVERY_SECONDS = 1.0
LIBRARIES = ("numpy", "torch", "torchvision", "sklearn", "xgboost", "lightgbm", "catboost")
NAME = re.compile(
    rf"s(\d+)-(\d+)_r(\d+)-(\d+)\.(.*\.)?(npz|partial|{earlier_releases.WHOLE_SUFFIX})"
)

STALE = "stale"
"""The subfolder for runs that are not what their learner gives now."""

Position = tuple[int, int]
"""The number of a run's supersample, and its own number within that."""
Runs = dict[Position, np.ndarray]
"""Each run as an array of one record: the fields of `Runner.train`, and `environment`."""


@dataclass(frozen=True)
class RunFile:
    path: Path
    records: np.ndarray
    dependencies: Dependencies
    has_record: bool = True
    """Whether the file itself says what its runs read."""

    @classmethod
    def read(cls, path: Path) -> "RunFile":
        arrays = read_arrays(path, "runs", "dependencies", verify=True)
        if "runs" not in arrays or not {"supersample", "run"} <= {
            *(arrays["runs"].dtype.names or ())
        }:
            raise FcmiError(f"{path} is not a run file. Delete it and run the same command again.")
        if "dependencies" in arrays:
            return cls(path, arrays["runs"], json.loads(arrays["dependencies"].item()))
        return cls(
            path, arrays["runs"], earlier_releases.reads_noted_beside(path), has_record=False
        )

    def needs_replay(self, is_embedded: bool) -> bool:
        """Whether these runs are of a release that may have got them wrong."""
        environment = environments_of(self.records)[0]
        return earlier_releases.is_in_doubt(self.path, environment, self.has_record, is_embedded)

    def reusable(self, needs_form: bool, form: Json | None = None) -> Runs:
        """The runs that were trained as they would be now, which is in `form` if that is given.

        With `needs_form`, a run that does not record its form is left out.
        """
        accepted = []
        for text in np.unique(self.records["environment"]):
            environment, wanted = json.loads(text), form or {}
            has_form = wanted.items() <= environment.get("form", wanted).items()
            if has_form and earlier_releases.is_sound_run(environment, needs_form):
                accepted.append(text)
        return {
            position: record
            for position, record in by_position(self.records).items()
            if record["environment"][0] in accepted
        }


def run_files(
    folder: Path, supersamples: range | None = None, runs: range | None = None
) -> Iterator[RunFile]:
    """The readable files of a folder, or those whose names overlap a block. Whole ones are last."""
    for path in sorted(folder.glob("s*_r*"), key=lambda path: (path.suffix == ".npz", path)):
        if match := NAME.fullmatch(path.name):
            first, last, first_run, last_run = map(int, match.groups()[:4])
            if _overlaps(supersamples, first, last) and _overlaps(runs, first_run, last_run):
                with suppress(FcmiError):
                    yield RunFile.read(path)


def named_positions(folder: Path) -> set[Position]:
    """The runs that a folder's finished files hold, by the names of those files alone."""
    names = (
        NAME.fullmatch(path.name) for path in folder.glob("s*_r*") if path.suffix != ".partial"
    )
    blocks = ([*map(int, name.groups()[:4])] for name in names if name)
    return {at for a, b, c, d in blocks for at in product(range(a, b + 1), range(c, d + 1))}


def finished_runs(folder: Path, needs_form: bool) -> Runs:
    """The reusable runs of a folder, with only their `seconds` and `environment`."""
    current = (file for file in run_files(folder) if not changed(file.dependencies))
    runs = (run for file in current for run in file.reusable(needs_form).items())
    return {at: as_records({k: run[k] for k in ("seconds", "environment")}) for at, run in runs}


def _overlaps(numbers: range | None, first: int, last: int) -> bool:
    return numbers is None or (first < numbers.stop and last >= numbers.start)


def block_name(supersamples: range, runs: range) -> str:
    return f"s{supersamples[0]}-{supersamples[-1]}_r{runs[0]}-{runs[-1]}"


class BlockRuns:
    """The finished runs of one block, which are saved as they come unless `folder` is None."""

    def __init__(self, folder: Path | None, supersamples: range, runs: range) -> None:
        self.folder, self.name = folder, block_name(supersamples, runs)
        self.positions = list(product(supersamples, runs))
        self.runs: Runs = {}
        self.dependencies: Dependencies = {}
        self._reused: Dependencies = {}
        self._whole: Path | None = None
        self._partials: list[Path] = []
        self._unsaved: list[np.ndarray] = []
        self._saved_at = 0.0

    @property
    def missing(self) -> list[Position]:
        return [position for position in self.positions if position not in self.runs]

    def reuse(self, file: RunFile, runs: Runs) -> None:
        """Take those of `runs`, which came from `file`, that belong to this block."""
        if not (taken := {key: runs[key] for key in self.positions if key in runs}):
            return
        self.runs |= taken
        self.dependencies = self._reused = combined([self._reused, file.dependencies])
        if file.path.parent == self.folder and file.path.name.startswith(f"{self.name}."):
            if file.path.suffix == ".partial":
                self._partials.append(file.path)
            elif len(taken) == len(self.positions):
                self._whole = file.path

    def add(self, records: np.ndarray, dependencies: Dependencies) -> None:
        """Add newly trained runs. `dependencies` are those of all the new runs so far."""
        joined([*islice(self.runs.values(), 1), records])  # Refuse a run that does not fit.
        self.dependencies = combined([self._reused, dependencies])
        self.runs |= by_position(records)
        self._unsaved.append(records)
        if time.monotonic() - self._saved_at > SAVE_EVERY_SECONDS:
            self.save_partial()

    def save_partial(self) -> None:
        if self.folder and self._unsaved:
            first = "{}-{}".format(*self._unsaved[0][["supersample", "run"]][0].tolist())
            path = self.folder / f"{self.name}.{first}.{self._digest(self._unsaved[0])}.partial"
            self._write(path, self._unsaved, compress=False)
            self._partials.append(path)
        self._unsaved, self._saved_at = [], time.monotonic()

    def save_whole(self) -> Path | None:
        """The file that holds the whole block. It is written unless it exists already."""
        if self.folder and not self._whole:
            parts = [self.runs[position] for position in self.positions]
            path = self.folder / f"{self.name}.npz"
            if path.exists():
                path = self.folder / f"{self.name}.{self._digest(parts[-1])}.npz"
            self._write(path, parts, compress=True)
            self._whole = path
        for partial in self._partials:
            partial.unlink(missing_ok=True)
        self._unsaved, self._partials = [], []
        return self._whole

    def _digest(self, records: np.ndarray) -> str:
        return digest([self.dependencies, environments_of(records)])

    def _write(self, path: Path, parts: list[np.ndarray], compress: bool) -> None:
        dependencies = json.dumps(self.dependencies).encode()
        write_arrays(path, compress, runs=(runs := joined(parts)), dependencies=dependencies)
        remove_checkpoints(path.parent, runs[["supersample", "run"]].tolist())


def by_position(records: np.ndarray) -> Runs:
    positions = records[["supersample", "run"]].tolist()
    return {at: unpadded(records[index : index + 1]) for index, at in enumerate(positions)}


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The records of several runs in one array. `by_position` undoes any padding of epochs."""
    parts = padded(parts)
    if len({"classes" in (part.dtype.names or ()) for part in parts}) > 1:
        parts = [*map(with_classes, parts)]
    if len({part.dtype.names for part in parts}) > 1:
        measures = {name for part in parts for name in measures_in(part)}
        parts = [_with_measures(part, measures) for part in parts]
    return np.concatenate(parts)


def measures_in(records: np.ndarray) -> list[str]:
    """The names of the fields that hold measures."""
    return [name for name in records.dtype.names or () if name.startswith(MEASURE_PREFIX)]


def _with_measures(records: np.ndarray, names: set[str]) -> np.ndarray:
    """The records with NaN for each measure that a function gave only in other runs."""
    fields = dict.fromkeys(names, np.full(records["output"].shape[:2], np.nan))
    fields |= {name: records[name] for name in records.dtype.names or ()}
    return as_records(dict(sorted(fields.items())))


def with_classes(records: np.ndarray) -> np.ndarray:
    """Records of probabilities that hold no classes of their own get the likeliest."""
    fields = {name: records[name] for name in records.dtype.names or ()}
    fields.setdefault("classes", records["output"].argmax(-1))
    return as_records(dict(sorted(fields.items())))


def are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two records of one run have the same outputs."""
    if any("classes" in (run.dtype.names or ()) for run in (first, second)):
        first, second = with_classes(first), with_classes(second)
    held = (run.dtype.names or () for run in (first, second))
    names = {"output", "classes", "score"}.intersection(*held)
    return all(_are_close(first[name], second[name]) for name in names)


def _are_close(first: np.ndarray, second: np.ndarray) -> bool:
    """Another number of threads changes the last digits of a sum."""
    if first.shape != second.shape or first.dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, rtol=1e-5, atol=1e-6)


def files_of_key(folder: Path) -> list[Path]:
    """The run files and checkpoints of every n under a key's folder."""
    files = folder.glob("n*/s*_r*")
    return sorted(f for f in files if NAME.fullmatch(f.name) or f.suffix == ".checkpoint")


def set_aside(files: Iterable[Path]) -> str:
    """Move run files to `STALE`, beside where they lie, and remove checkpoints. It says where."""
    places = set()
    for path in files:
        with suppress(FileNotFoundError):  # Another process has moved it.
            if not NAME.fullmatch(path.name):
                path.unlink()
                continue
            kept = path.parent / STALE / f"{file_checksum(path)[:8]}.{path.name}"
            kept.parent.mkdir(exist_ok=True)
            path.replace(kept)
            places.add(str(kept.parent))
    return " and ".join(sorted(places))


def with_environment(records: np.ndarray, device: str, details: Json) -> np.ndarray:
    """The records with the device, the library versions and other `details` of their making."""
    versions = {name: sys.modules[name].__version__ for name in LIBRARIES if sys.modules.get(name)}
    machine = {"device": device, "threads": 1, "machine": platform.machine()}
    machine["processor"] = processor()
    machine |= {"hash_seed": 0} if not sys.flags.hash_randomization else {}
    text = json.dumps(machine | {"python": platform.python_version()} | versions | details)
    fields = {name: records[name] for name in records.dtype.names or ()}
    return as_records(fields | {"environment": np.full(len(records), text.encode())})


def environments_of(records: np.ndarray) -> list[Json]:
    """Each distinct environment among the records."""
    return [json.loads(text) for text in np.unique(records["environment"])]


def check_same_commit(records: Iterable[np.ndarray], commit: str | None, folder: Path) -> None:
    """Refuse to add runs to the `records` of a key's folder that began from other weights."""
    earlier = {e.get("weights_commit") for part in records for e in environments_of(part)}
    if commit and (others := earlier - {commit, None}):
        other = others.pop()
        raise FcmiError(
            f"the runs in {folder} began from commit {other} of their weights, but {commit} was "
            f"fetched now. To go on from the same, add @{other} to `weights` and copy those runs "
            "to the new key's folder. To start anew, delete the folder"
        )
