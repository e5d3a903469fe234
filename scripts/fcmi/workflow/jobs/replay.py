"""Train one stored run again. With `settle`, the runs of its key are set aside if it is stale."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fcmi.base.files import read_cache, write_text
from fcmi.data.supersamples import Supersamples
from fcmi.runs.replay import replay
from fcmi.workflow import paths
from fcmi.workflow.jobs.train import PlannedTraining, logged


def main(
    supersamples: Path, weights: Path | None, planned: PlannedTraining, settle: bool, output: Path
) -> None:
    job, samples = planned.job(weights), samples_in(supersamples)
    turns = Path(paths.TURNS.format(key=job.training.key, n=samples[min(samples)].n))
    with (
        scratch_folder(output) as scratch,
        logged(f"{job.name} replay", planned.may_requeue) as log,
    ):
        found = replay(job, samples, scratch, turns, log)
    rows = []
    if found:
        if settle and (message := found.settle(job)):
            print(f"warning: {job.name}, n = {found.n}: {message}")
        folder = str(job.folder(job.training, found.n))
        rows = [[output.parts[-3], found.n, *found.position, folder, found.verdict]]
    write_text(output, json.dumps(rows))


def samples_in(file: Path) -> dict[int, Supersamples]:
    data = Supersamples.of_files([read_cache(file)])
    numbers = paths.span(file.stem.removeprefix("pairs_s"))
    return {number: data.one(index) for index, number in enumerate(numbers)}


@contextmanager
def scratch_folder(output: Path) -> Iterator[Path]:
    """A requeued job goes on from this folder, and no other command's job may."""
    folder = output.with_suffix(f".{Path(paths.STAMP.format(name='this_command')).read_text()}")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
