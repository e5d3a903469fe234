"""Train a block of runs."""

from pathlib import Path

from fcmi.errors import FcmiError, named_failures
from fcmi.runs.block import Job, train_block
from fcmi.runs.settings import BlockSettings, Placement
from fcmi.runs.userfiles import UserFiles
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
    files = UserFiles.of(settings.training.learner)
    if files.fingerprint != settings.user_files:
        raise FcmiError(f"the code of {experiment!r} changed after this run began. Run it again")
    if settings.labels_to_inspect is not None:
        with files.in_force(print), named_failures():
            corrections = settings.training.learner.corrections(settings.labels_to_inspect)
        if corrections != settings.training.corrections:
            raise FcmiError(
                f"the learner of {experiment!r} names labels or has seeds of its own, which fcmi "
                "must see when it plans. Install what the learner imports beside Snakemake too"
            )
    job = Job(experiment, settings.training, files, placement, weights)
    train_block(job, supersamples, masks, output)


run(main)
