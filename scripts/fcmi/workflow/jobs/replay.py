"""Train one stored run again. With `settle`, stale runs are set aside and their markers removed."""

import json
import shutil
from pathlib import Path

from fcmi.base.files import read_cache, write_text
from fcmi.data.supersamples import Supersamples
from fcmi.runs.replay import Verdict, replay
from fcmi.workflow import paths
from fcmi.workflow.jobs.train import PlannedTraining, logged
from fcmi.workflow.markers import Marker
from fcmi.workflow.paths import span


def main(
    supersamples: Path, weights: Path | None, planned: PlannedTraining, settle: bool, output: Path
) -> None:
    # A requeued job goes on from its scratch folder, and no other command's replay may.
    request = Path(paths.STAMP.format(name="this_command")).read_text()
    job, scratch = planned.job(weights), output.with_suffix(f".{request}")
    data = Supersamples.of_files([read_cache(supersamples)])
    with logged(f"{job.name} n={data.n} replay", planned.may_requeue) as log:
        found = replay(job, data, span(supersamples.stem.removeprefix("pairs_s")), scratch, log)
    shutil.rmtree(scratch, ignore_errors=True)
    if found and settle and (message := found.settle(job)):
        print(f"warning: {job.name}, n = {data.n}: {message}")
        for file in Path("results/trained").glob(f"*/n{data.n}/*.done"):
            marker = Marker.read(file) if found.verdict is Verdict.STALE else None
            if marker and not marker.has_its_runs:
                file.unlink()
    folder = str(job.folder(job.training, data.n))
    rows = [[output.parts[-3], data.n, *found.position, folder, found.verdict]] if found else []
    write_text(output, json.dumps(rows))
