"""Train one stored run again. With `settle`, the runs of its key are set aside if it is stale."""

import json
import shutil
from pathlib import Path

from fcmi.base.files import read_cache, write_text
from fcmi.data.supersamples import Supersamples
from fcmi.runs.replay import replay
from fcmi.workflow import paths
from fcmi.workflow.jobs.train import PlannedTraining, logged
from fcmi.workflow.paths import span


def main(
    supersamples: Path, weights: Path | None, planned: PlannedTraining, settle: bool, output: Path
) -> None:
    # A requeued job goes on from its scratch folder, and no other command's replay may.
    request = Path(paths.STAMP.format(name="this_command")).read_text()
    job, scratch = planned.job(weights), output.with_suffix(f".{request}")
    data = Supersamples.of_files([read_cache(supersamples)])
    numbers = span(supersamples.stem.removeprefix("pairs_s"))
    samples = {number: data.one(index) for index, number in enumerate(numbers)}
    with logged(f"{job.name} n={data.n} replay", planned.may_requeue) as log:
        found = replay(job, samples, scratch, log)
    shutil.rmtree(scratch, ignore_errors=True)
    if found and settle and (message := found.settle(job)):
        print(f"warning: {job.name}, n = {data.n}: {message}")
    folder = str(job.folder(job.training, data.n))
    rows = [[output.parts[-3], data.n, *found.position, folder, found.verdict]] if found else []
    write_text(output, json.dumps(rows))
