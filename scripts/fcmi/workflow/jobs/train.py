"""Train the runs that a block lacks, past a SLURM job's time limit too, and write the marker."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fcmi.base.files import read_cache, write_note
from fcmi.base.records import Record
from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.learners.checkpoints import Interrupted
from fcmi.runs.keys import Training
from fcmi.runs.settings import Placement
from fcmi.runs.sources import UserCode
from fcmi.runs.train import Block, Job, Observer, ensure_runs
from fcmi.slurm import TimeLimit, requeue
from fcmi.workflow import paths
from fcmi.workflow.jobs.own_code import check_as_planned, note_reads
from fcmi.workflow.markers import Marker
from fcmi.workflow.paths import span

PROGRESS_EVERY_SECONDS = 60


class PlannedTraining(Record):
    """What the plan knows of the runs under one key. `Job` explains the fields."""

    experiment: str
    training: Training
    code: str
    """The fingerprint of the learner's files."""
    labels: tuple[Label, ...]
    is_embedded: bool
    placement: Placement
    may_requeue: bool
    subject: str
    """The name under which the job notes what the learner has read."""

    def job(self, weights: Path | None, has_own_loss: bool = True) -> Job:
        learner = self.training.learner
        code = UserCode.of(learner.references(), learner.files_read())
        return Job(
            name=self.experiment,
            training=self.training,
            learner=learner,
            code=check_as_planned(code, self.code),
            root=paths.ALL_RUNS,
            placement=self.placement,
            weights=weights,
            labels=self.labels,
            has_own_loss=has_own_loss,
            is_embedded=self.is_embedded,
        )


def main(
    supersamples: Path,
    masks: Path,
    weights: Path | None,
    runs: str,
    planned: PlannedTraining,
    has_own_loss: bool,
    output: Path,
) -> None:
    job = planned.job(weights, has_own_loss)
    draw, data = read_cache(masks), Supersamples.of_files([read_cache(supersamples)])
    numbers = range(draw["supersample"][0], draw["supersample"][-1] + 1)
    block = Block(data, numbers, span(runs), draw["mask"][:, np.isin(draw["run"], span(runs))])
    with logged(f"{job.name} n={data.n} {output.stem}", planned.may_requeue) as log:
        (done,) = ensure_runs(job, [block], log, checks_state=block.is_first)
    file = done.save_whole()
    assert file
    note_reads(planned.subject, done.dependencies)
    write_note(output, Marker(file.as_posix(), file.stat().st_size, done.dependencies)._asdict())


@contextmanager
def logged(title: str, may_requeue: bool) -> Iterator[Observer]:
    """An observer for the block, which ends it before a SLURM job's time is up, to go on later."""
    try:
        yield _JobLog(title, TimeLimit() if may_requeue and "SLURM_JOB_ID" in os.environ else None)
    except Interrupted:
        requeue()


class _JobLog(Observer):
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
        elif self.must_stop():
            raise Interrupted

    def must_stop(self) -> bool:
        return bool(self.limit and not self.limit.allows_another())

    def warn(self, text: str) -> None:
        print(f"warning: {text}")
