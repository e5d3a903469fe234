"""One training job: fill a run file with the runs that it lacks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
from tqdm import tqdm

from fcmi.data.supersamples import Supersamples
from fcmi.files import read_cache
from fcmi.pretrained.weights import fetched_commit
from fcmi.runs.devices import claim_device
from fcmi.runs.requeue import TimeLimit
from fcmi.runs.runfiles import RunFile, check_same_commit, claim_folder, stamped
from fcmi.runs.settings import Placement, Training
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds.base import Machine
from fcmi.training.numerics import Numerics, gpu_numerics
from fcmi.training.runner import Runner
from fcmi.training.seeding import Seeding

PROGRESS_EVERY_SECONDS = 60
Train = Callable[..., Iterator[np.ndarray]]
"""Takes the arguments of `Runner.train`."""


@dataclass(frozen=True)
class Job:
    """All that is needed to train runs, in the workflow or from `fcmi.measure`."""

    experiment: str
    """Only for messages."""
    training: Training
    files: UserFiles
    placement: Placement
    weights: Path | None = None

    @contextmanager
    def started(self, warn: Callable[[str], object] = warn) -> Iterator[Train]:
        """`Runner.train` on a claimed device, with each record stamped with where it was made."""
        training, placement = self.training, self.placement
        choice = placement.device if training.learner.uses_gpu else "cpu"
        commit = fetched_commit(self.weights) if self.weights else None
        exactness = {
            "tf32": training.learner.allows_tf32(),
            "deterministic": training.seeding == "fixed",
        }
        with (
            placed(choice, placement.jobs_per_gpu, **exactness, warn=warn) as (
                device,
                model,
                numerics,
            ),
            self.files.in_force(warn),
        ):
            weights = str(self.weights) if self.weights else None
            learner = training.learner.build(
                Machine(device, placement.cuda_graphs, weights, placement.jobs_per_gpu)
            )
            seeding = Seeding(training.seed, training.seeding)
            runner = Runner(
                self.experiment,
                learner,
                training.output,
                seeding,
                training.corrections.labels,
                training.array_first,
            )

            def train(*arguments: Any) -> Iterator[np.ndarray]:
                for records in runner.train(*arguments):
                    self.files.check_unchanged()
                    details = vars(numerics) if numerics else {}
                    yield stamped(
                        records, model, details | ({"weights_commit": commit} if commit else {})
                    )

            yield train


@contextmanager
def placed(
    choice: str,
    jobs_per_gpu: int,
    tf32: bool = False,
    deterministic: bool = False,
    warn: Callable[[str], object] = warn,
) -> Iterator[tuple[str, str, Numerics | None]]:
    """torch's name for a device that works, its model and, for a GPU, how it is set to compute."""
    with claim_device(choice, jobs_per_gpu) as (device, model), ExitStack() as stack:
        numerics = (
            None
            if device == "cpu"
            else stack.enter_context(gpu_numerics(tf32, deterministic, warn))
        )
        yield device, model, numerics


def train_block(job: Job, supersamples: Path, masks: Path, output: Path) -> None:
    """Progress goes to standard output once a minute, and a line for each run to standard error."""
    draw, data = read_cache(masks), Supersamples.read(supersamples)
    numbers, runs = (range(draw[key][0], draw[key][-1] + 1) for key in ("supersample", "run"))
    file = RunFile(output, numbers, runs, job.training.to_json())
    left = sum(len(file.missing(number)) for number in numbers)
    print(f"{left} of {len(numbers) * len(runs)} runs are left to train", file=sys.stderr)
    if job.files.hashes:
        claim_folder(output.parents[1], job.files.fingerprint)
    if not left:
        file.finish()
        return
    if job.weights:
        check_same_commit(output.parents[1], fetched_commit(job.weights))
    with (
        job.started(lambda text: print(f"warning: {text}")) as train,
        _progress_bar(f"{job.experiment} n={data.n} {output.stem}", left) as bar,
        file.saved_on_error(),
    ):
        limit = TimeLimit() if job.placement.requeue else None
        for index, (number, coins) in enumerate(zip(numbers, draw["mask"], strict=True)):
            missing = file.missing(number)
            chosen = coins[[run - runs.start for run in missing]]
            for records in train(data.one(index), chosen, number, missing, bar.update):
                file.add(records)
                done, seconds = records["run"].tolist(), records["seconds"].sum()
                print(f"supersample {number}, run {done}: {seconds:.2f} s", file=sys.stderr)
                left -= len(done)
                if left and limit and not limit.allows_another():
                    file.save()
                    limit.requeue()
    file.finish()


def _progress_bar(title: str, total: int) -> "tqdm[Any]":
    return tqdm(
        desc=title,
        total=total,
        file=sys.stdout,
        delay=PROGRESS_EVERY_SECONDS,
        mininterval=PROGRESS_EVERY_SECONDS,
        maxinterval=float("inf"),
        bar_format="{desc}: {n:.1f} of {total} runs, {remaining} left\n",
    )
