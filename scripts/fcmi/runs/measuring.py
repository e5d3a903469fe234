"""Train the runs of `fcmi.measure`: in this process or in several, and with or without a cache."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from fcmi.data.sampling import draw_masks
from fcmi.data.settings import Location
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError, about
from fcmi.files import atomic, users_path
from fcmi.pretrained.weights import fetched_commit, prepare_weights
from fcmi.records import Json
from fcmi.runs import keys
from fcmi.runs.block import Job, Train
from fcmi.runs.identity import identity
from fcmi.runs.runfiles import RunFile, check_same_commit
from fcmi.runs.settings import Training
from fcmi.runs.userfiles import UserFiles

MASKS_PER_TASK = 10


@contextmanager
def with_weights(job: Job, cache: Path | None) -> Iterator[Job]:
    """Downloads are kept where torch and Hugging Face keep theirs."""
    if not (weights := job.training.learner.pretrained()):
        yield job
        return
    from torch.hub import get_dir

    with TemporaryDirectory() as folder:
        file = Path(folder, "weights.safetensors")
        prepare_weights(weights, Location(data_dir=f"{get_dir()}/checkpoints"), file)
        if cache:
            check_same_commit(cache.parent, fetched_commit(file))
        yield replace(job, weights=file)


def cache_folder(cache: Any, training: Training, objects: Json, files: UserFiles, n: int) -> Path:
    if not isinstance(cache, str | os.PathLike):
        raise FcmiError(f"cache: give the path of a folder, not {cache!r:.60}")
    # A module that is loaded already runs as it was then, whatever its file says now.
    places = {
        name: getattr(module, "__dict__", {}).get("__file__")
        for name, module in list(sys.modules.items())
    }
    loaded = [
        n
        for n, place in places.items()
        if place and not n.startswith("fcmi_user_") and Path(place) in files.texts
    ]
    if objects := objects | {name: sys.modules[name] for name in loaded}:
        training = replace(training, code=f"{training.code} {identity(objects)}")
    folder = users_path(cache) / keys.run_key(training) / f"n{n}"
    with about("cache"), atomic(folder.with_name("settings.json")) as temporary:
        temporary.write_text(training.to_json())
    return folder


def measured_runs(
    job: Job, samples: list[Supersamples], masks: int, jobs: int, folder: Path | None
) -> Iterator[np.ndarray]:
    """Records as they are finished, or found in `folder`."""
    if jobs == 1:
        with job.started() as train:
            for number, sample in enumerate(samples):
                yield from _block(job, train, sample, number, range(masks), folder)
        return
    tasks = (
        delayed(_in_a_worker)(job, sample, number, range(masks)[start:][:MASKS_PER_TASK], folder)
        for number, sample in enumerate(samples)
        for start in range(0, masks, MASKS_PER_TASK)
    )
    for parts in Parallel(jobs, return_as="generator_unordered")(tasks):
        yield from parts


def _in_a_worker(
    job: Job, sample: Supersamples, number: int, runs: range, folder: Path | None
) -> list[np.ndarray]:
    with job.started() as train:
        return list(_block(job, train, sample, number, runs, folder))


def _block(
    job: Job, train: Train, sample: Supersamples, number: int, runs: range, folder: Path | None
) -> Iterator[np.ndarray]:
    def trained(wanted: range | list[int]) -> Iterator[np.ndarray]:
        return train(
            sample, draw_masks(sample.n, job.training.seed, number, wanted), number, wanted
        )

    if not folder:
        yield from trained(runs)
        return
    path = folder / f"s{number}-{number}_r{runs[0]}-{runs[-1]}.npz"
    file = RunFile(path, range(number, number + 1), runs, "")
    yield from (file.records[number, run] for run in runs if (number, run) in file.records)
    if missing := file.missing(number):
        with file.saved_on_error():
            for records in trained(missing):
                file.add(records)
                yield records
        file.finish()
