"""One training job: fill a run file with the runs that it lacks."""

import sys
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
    on_device = left and uses_trainer(settings["learner"])
    claim = claim_device(placement["device"] if on_device else "cpu", placement["jobs_per_gpu"])
    title = f"{experiment} n={data['y'].shape[1]} {output.stem}"
    with claim as (device, model), _progress_bar(title, left) as bar:
        if left:
            options = {"weights": weights and str(weights), "cuda_graphs": placement["cuda_graphs"]}
            learner = make_learner(settings["learner"], device=device, **options)
            classes, fixed = int(data["classes"]), settings["seeding"] == "fixed"
            runner = Runner(
                experiment, learner, classes, settings["output"], settings["seed"], fixed
            )
        for number, x, y, coins in zip(numbers, data["x"], data["y"], draw["mask"], strict=True):
            if not (missing := file.missing(number)):
                continue
            chosen = coins[np.array(missing) - runs.start]
            for records in runner.train(x, y, chosen, number, missing, bar.update):
                file.add(stamped(records, model))
                done, seconds = records["run"].tolist(), records["seconds"].sum()
                print(f"trained supersample {number}, run {done}: {seconds:.2f} s", file=sys.stderr)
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
