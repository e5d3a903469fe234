"""Train one run of a store again, which is chosen at random, and compare it with the store's."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from fcmi.base.files import read_cache, write_text
from fcmi.data.supersamples import WITHOUT_INPUTS, Supersamples
from fcmi.runs.checking import check_store
from fcmi.runs.settings import Description
from fcmi.runs.sources import UserCode
from fcmi.store import read_store
from fcmi.workflow.jobs.replay import samples_in, scratch_folder
from fcmi.workflow.jobs.train import PlannedTraining, logged


def main(
    store: Path,
    supersamples: list[Path],
    weights: Path | None,
    planned: PlannedTraining,
    description: Description,
    output: Path,
) -> None:
    data = Supersamples.of_files([read_cache(file, *WITHOUT_INPUTS) for file in supersamples])

    def sample_of(number: int) -> Supersamples:
        return next(each[number] for each in map(samples_in, supersamples) if number in each)

    with scratch_folder(output) as scratch, logged(f"{store}", planned.may_requeue) as log:
        job = replace(planned.job(weights, bool(description.loss.function)), root=scratch)
        rng = np.random.default_rng(int(scratch.suffix[1:]))  # A requeued job takes the same run.
        with UserCode.of([description.loss.function]).pinned():
            found = check_store(read_store(store), job, description, data, sample_of, rng, log)
    write_text(output, json.dumps([[job.name, data.n, *found[:2], str(store), *found[2:]]]))
