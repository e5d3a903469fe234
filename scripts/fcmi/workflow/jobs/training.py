"""The job that trains a block of runs, and carries it past a SLURM job's time limit."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from tqdm import tqdm

from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError
from fcmi.files import read_cache
from fcmi.records import Record
from fcmi.runs.dependencies import changed
from fcmi.runs.keys import Training
from fcmi.runs.settings import Placement
from fcmi.runs.sources import UserCode
from fcmi.runs.train import Block, Job, Observer, ensure_runs
from fcmi.workflow import paths
from fcmi.workflow.recipes import Marker, check_as_planned

PROGRESS_EVERY_SECONDS = 60
SPARE_SECONDS = 15
"""The time that a job needs to save its runs and to end."""
SLOWDOWN = 1.25
"""How much longer than the slowest so far the next run is allowed to take."""
SECONDS_TO_BE_ENDED = 300


class PlannedTraining(Record):
    """What the plan knows of the runs under one key. `Job` explains the fields."""

    experiment: str
    training: Training
    code: str
    """The fingerprint of the learner's files."""
    labels: tuple[Label, ...]
    has_own_loss: bool
    is_embedded: bool


def train(
    supersamples: Path,
    masks: Path,
    weights: Path | None,
    planned: PlannedTraining,
    placement: Placement,
    may_requeue: bool,
    output: Path,
) -> None:
    """Train the runs that a block lacks, and write the marker that names their file."""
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
        has_own_loss=planned.has_own_loss,
        is_embedded=planned.is_embedded,
    )
    draw, data = read_cache(masks), Supersamples.of_files([read_cache(supersamples)])
    numbers, runs = (range(draw[key][0], draw[key][-1] + 1) for key in ("supersample", "run"))
    limit = TimeLimit() if may_requeue and "SLURM_JOB_ID" in os.environ else None
    log = _Log(f"{job.name} n={data.n} {output.stem}", limit)
    try:
        (done,) = ensure_runs(job, [Block(data, numbers, runs, draw["mask"])], log)
    except _OutOfTimeError:
        requeue()
    if altered := changed(done.dependencies):
        log.warn(f"{job.name} changes what it reads ({altered[0]}), so it is trained each time")
    file = done.save_whole()
    assert file
    Marker(
        file=file.name,
        size=file.stat().st_size,
        dependencies=done.dependencies,
        has_own_loss=job.has_own_loss,
    ).write(output)


class _OutOfTimeError(Exception):
    """Another run would not finish within the job's time limit."""


class _Log(Observer):
    """Progress goes to standard output once a minute, and a line for each run to standard error."""

    def __init__(self, title: str, limit: "TimeLimit | None") -> None:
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


class TimeLimit:
    """The time limit of the SLURM job that this process is."""

    def __init__(self) -> None:
        command = ["squeue", "-h", "-j", os.environ["SLURM_JOB_ID"], "-o", "%L"]
        left = seconds_in(subprocess.run(command, capture_output=True, text=True).stdout)
        self.last = time.monotonic()
        self.ends, self.slowest = self.last + left, 0.0

    def allows_another(self) -> bool:
        """Whether there is time for one more run. Call it after each."""
        now = time.monotonic()
        self.slowest, self.last = max(self.slowest, now - self.last), now
        return now + SLOWDOWN * self.slowest + SPARE_SECONDS < self.ends


def requeue() -> NoReturn:
    """Put this job back in SLURM's queue. It keeps its id, so Snakemake spends no retry on it."""
    print("The time limit is near. The job goes back in the queue", file=sys.stderr, flush=True)
    command = ["scontrol", "requeue", os.environ["SLURM_JOB_ID"]]
    answer = subprocess.run(command, capture_output=True, text=True)
    if not answer.returncode:
        time.sleep(SECONDS_TO_BE_ENDED)
    raise FcmiError(
        f"the time limit is near, and SLURM did not requeue the job ({answer.stderr.strip()}). "
        "Its finished runs are kept. Run the same command again, or lower masks_per_job"
    )


def seconds_in(duration: str) -> float:
    """Read a duration of SLURM's: [days-][hours:]minutes:seconds, or a word for no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", duration.strip())
    if not match:
        return float("inf")
    return sum(
        int(part or 0) * unit
        for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True)
    )
