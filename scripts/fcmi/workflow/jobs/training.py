"""The job that trains a block of runs, and carries it past a SLURM job's time limit."""

import csv
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fcmi.base.errors import FcmiError
from fcmi.base.files import atomic, read_cache, write_text
from fcmi.base.records import Json, Record
from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.learners.checkpoints import Interrupted
from fcmi.runs.keys import Training
from fcmi.runs.replay import Verdict, replay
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


def _job(
    planned: PlannedTraining, has_own_loss: bool, placement: Placement, weights: Path | None
) -> Job:
    learner = planned.training.learner
    code = UserCode.of(learner.references(), learner.files_read())
    return Job(
        name=planned.experiment,
        training=planned.training,
        learner=learner,
        code=check_as_planned(code, planned.code),
        root=paths.ALL_RUNS,
        placement=placement,
        weights=weights,
        labels=planned.labels,
        has_own_loss=has_own_loss,
        is_embedded=planned.is_embedded,
    )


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
    job = _job(planned, has_own_loss, placement, weights)
    draw, data = read_cache(masks), Supersamples.of_files([read_cache(supersamples)])
    numbers = range(draw["supersample"][0], draw["supersample"][-1] + 1)
    block = Block(data, numbers, span(runs), draw["mask"][:, np.isin(draw["run"], span(runs))])
    with _logged(f"{job.name} n={data.n} {output.stem}", may_requeue) as log:
        (done,) = ensure_runs(job, [block], log)
    file = done.save_whole()
    assert file
    Receipt(
        params=params,
        checksums={},
        dependencies=done.dependencies,
        run_file=file.as_posix(),
        run_file_bytes=file.stat().st_size,
    ).write(output)


def replay_one(
    supersamples: Path,
    numbers: str,
    weights: Path | None,
    planned: PlannedTraining,
    placement: Placement,
    settle: bool,
    may_requeue: bool,
    output: Path,
) -> None:
    """Replay a stored run. With `settle`, stale runs are set aside, and their markers removed."""
    job, scratch = _job(planned, True, placement, weights), output.with_suffix(".runs")
    data = Supersamples.of_files([read_cache(supersamples)])
    with _logged(f"{job.name} n={data.n} replay", may_requeue) as log:
        found = replay(job, data, span(numbers), scratch, log)
    shutil.rmtree(scratch, ignore_errors=True)
    if found and settle and (message := found.settle(job)):
        print(f"warning: {job.name}, n = {data.n}: {message}")
        for marker in Path("results/trained").glob(f"*/n{data.n}/*.done"):
            receipt = Receipt.read(marker) if found.verdict is Verdict.STALE else None
            if receipt and not Path(str(receipt.run_file)).exists():
                marker.unlink()
    folder = str(job.folder(job.training, data.n))
    rows = [[output.parts[-3], data.n, *found.position, folder, found.verdict]] if found else []
    write_text(output, json.dumps(rows))


def verify(replays: list[Path], table: Path) -> None:
    """Print and save what each replay showed, and fail if any found stale runs."""
    rows = [row for file in replays for row in json.loads(file.read_bytes())]
    with atomic(table) as temporary, temporary.open("w", newline="") as stream:
        csv.writer(stream).writerows(
            [("experiment", "n", "supersample", "run", "folder", "replay"), *rows]
        )
    print("\n".join(f"{row[0]}, n = {row[1]}: {row[-1]}" for row in rows) or "No runs are stored.")
    if stale := [row[-2] for row in rows if row[-1] == Verdict.STALE]:
        raise FcmiError(
            f"the runs in {', '.join(stale)} are not what their learner gives now. To train them "
            "anew, move that away and run your targets with --forceall"
        )


@contextmanager
def _logged(title: str, may_requeue: bool) -> Iterator[Observer]:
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
