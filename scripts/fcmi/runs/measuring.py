"""Train the runs of `fcmi.measure`: in this process or in several, and with or without a cache."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from fcmi.data.sampling import draw_masks
from fcmi.data.supersamples import Supersamples
from fcmi.runs.block import Job, Train
from fcmi.runs.runfiles import RunFile

MASKS_PER_TASK = 10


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
