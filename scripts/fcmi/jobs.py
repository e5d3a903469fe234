"""One training job: fill a run file with the runs that it lacks."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fcmi.devices import claim_device
from fcmi.files import read_arrays
from fcmi.runfiles import RunFile, stamped
from fcmi.training.learners import make_learner, uses_trainer
from fcmi.training.runs import Runner

PROGRESS_EVERY_SECONDS = 60


def train_block(
    experiment: str,
    settings: dict[str, Any],
    placement: dict[str, Any],
    supersamples: Path,
    masks: Path,
    weights: Path | None,
    output: Path,
) -> None:
    """Progress goes to standard output once a minute, and a line for each run to standard error."""
    draw, data = read_arrays(masks), read_arrays(supersamples)
    numbers, runs = (range(draw[key][0], draw[key][-1] + 1) for key in ("supersample", "run"))
    file = RunFile(output, numbers, runs, settings)
    left = sum(len(file.missing(number)) for number in numbers)
    print(f"{left} of {len(numbers) * len(runs)} runs are left to train", file=sys.stderr)
    if not left:
        file.finish()
        return
    options: dict[str, Any] = placement | {"weights": weights and str(weights)}
    with (
        placed_runner(experiment, settings, int(data["classes"]), **options) as train,
        _progress_bar(f"{experiment} n={data['y'].shape[1]} {output.stem}", left) as bar,
    ):
        for number, x, y, coins in zip(numbers, data["x"], data["y"], draw["mask"], strict=True):
            missing = file.missing(number)
            chosen = coins[[run - runs.start for run in missing]]
            for records in train(x, y, chosen, number, missing, bar.update):
                file.add(records)
                done, seconds = records["run"].tolist(), records["seconds"].sum()
                print(f"supersample {number}, run {done}: {seconds:.2f} s", file=sys.stderr)
    file.finish()


@contextmanager
def placed_runner(
    experiment: str,
    settings: dict[str, Any],
    classes: int,
    device: str,
    jobs_per_gpu: int = 2,
    **trainer_options: Any,
) -> Iterator[Callable[..., Iterator[np.ndarray]]]:
    """`Runner.train` on a claimed device, with each record stamped with where it was made."""
    choice = device if uses_trainer(settings["learner"]) else "cpu"
    with claim_device(choice, jobs_per_gpu) as (claimed, model):
        learner = make_learner(settings["learner"], device=claimed, **trainer_options)
        fixed = settings["seeding"] == "fixed"
        runner = Runner(experiment, learner, classes, settings["output"], settings["seed"], fixed)
        yield lambda *arguments: (stamped(part, model) for part in runner.train(*arguments))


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
