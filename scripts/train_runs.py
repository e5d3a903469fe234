"""Train a block of runs."""

from pathlib import Path

from fcmi.runs.block import Job, train_block
from fcmi.runs.settings import BlockSettings, Placement
from fcmi.workflow.jobs.entry import run


def main(
    experiment: str,
    settings: BlockSettings,
    placement: Placement,
    supersamples: Path,
    masks: Path,
    weights: Path | None,
    output: Path,
) -> None:
    job = Job.planned(experiment, settings, placement, weights)
    train_block(job, supersamples, masks, output)


run(main)
