"""The job that trains a block of runs, and carries it past a SLURM job's time limit."""

import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.files import read_cache
from fcmi.records import Json, Record
from fcmi.runs.dependencies import changed
from fcmi.runs.keys import Training
from fcmi.runs.settings import Placement
from fcmi.runs.sources import UserCode
from fcmi.runs.train import Block, Job, Observer, ensure_runs
from fcmi.slurm import TimeLimit, requeue
from fcmi.workflow import paths
from fcmi.workflow.jobs.own_code import check_as_planned
from fcmi.workflow.paths import span
from fcmi.workflow.receipts import Receipt

PROGRESS_EVERY_SECONDS = 60


class PlannedTraining(Record):
    """What the plan knows of the runs under one key. `Job` explains the fields."""

    experiment: str
    training: Training
    code: str
    """The fingerprint of the learner's files."""
    labels: tuple[Label, ...]
    is_embedded: bool


def train(
    supersamples: Path,
    masks: Path,
    weights: Path | None,
    runs: str,
    planned: PlannedTraining,
    has_own_loss: bool,
    placement: Placement,
    may_requeue: bool,
    params: Json,
    output: Path,
) -> None:
    """Train the runs that a block lacks, and write the marker: a receipt that names their file."""
    learner = planned.training.learner
    job = Job(
        name=planned.experiment,
        training=planned.training,
        learner=learner,
        code=check_as_planned(
            UserCode.of(learner.references(), learner.files_read()), planned.code
        ),
        root=paths.ALL_RUNS,
        placement=placement,
        weights=weights,
        labels=planned.labels,
        has_own_loss=has_own_loss,
        is_embedded=planned.is_embedded,
    )
    draw, data = read_cache(masks), Supersamples.of_files([read_cache(supersamples)])
    numbers = range(draw["supersample"][0], draw["supersample"][-1] + 1)
    block = Block(data, numbers, span(runs), draw["mask"][:, np.isin(draw["run"], span(runs))])
    limit = TimeLimit() if may_requeue and "SLURM_JOB_ID" in os.environ else None
    log = _Log(f"{job.name} n={data.n} {output.stem}", limit)
    try:
        (done,) = ensure_runs(job, [block], log)
    except _OutOfTimeError:
        requeue()
    if altered := changed(done.dependencies):
        log.warn(f"{job.name} changes what it reads ({altered[0]}), so it is trained each time")
    file = done.save_whole()
    assert file
    Receipt(
        params=params,
        checksums={},
        dependencies=done.dependencies,
        run_file=file.as_posix(),
        run_file_bytes=file.stat().st_size,
    ).write(output)


class _OutOfTimeError(Exception):
    """Another run would not finish within the job's time limit."""


class _Log(Observer):
    """Progress goes to standard output once a minute, and a line for each run to standard error."""

    def __init__(self, title: str, limit: TimeLimit | None) -> None:
        self.title, self.limit = title, limit

    def found(self, count: int, left: int) -> None:
        print(f"{left} of {count + left} runs are left to train", file=sys.stderr)
        self.left = left
        self.bar: tqdm[Any] = tqdm(
            desc=self.title,
            total=left,
            file=sys.stdout,
            delay=PROGRESS_EVERY_SECONDS,
            mininterval=PROGRESS_EVERY_SECONDS,
            maxinterval=float("inf"),
            bar_format="{desc}: {n:.1f} of {total} runs, {remaining} left\n",
        )
        if self.limit:
            self.limit.last = time.monotonic()

    def progress(self, runs: float) -> None:
        self.bar.update(runs)

    def trained(self, records: np.ndarray) -> None:
        number, runs, seconds = records["supersample"][0], records["run"], records["seconds"].sum()
        print(f"supersample {number}, run {runs.tolist()}: {seconds:.2f} s", file=sys.stderr)
        self.left -= len(records)
        if not self.left:
            self.bar.close()
        elif self.limit and not self.limit.allows_another():
            raise _OutOfTimeError

    def warn(self, text: str) -> None:
        print(f"warning: {text}")
