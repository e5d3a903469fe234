"""Train a block of runs."""

import traceback
from pathlib import Path

from fcmi.entry import Json, run
from fcmi.errors import FcmiError
from fcmi.jobs import train_block
from fcmi.planning.fingerprint import training_fingerprint


def main(
    experiment: str,
    settings: Json,
    placement: Json,
    supersamples: Path,
    masks: Path,
    weights: list[Path],
    output: Path,
) -> None:
    if training_fingerprint(settings["learner"]) != settings["code"]:
        raise FcmiError(f"the code of {experiment!r} changed after this run began. Run it again")
    try:
        file = weights[0] if weights else None
        train_block(experiment, settings, placement, supersamples, masks, file, output)
    except FcmiError as error:
        if error.__cause__ and not isinstance(error.__cause__, FcmiError | OSError):
            traceback.print_exception(error.__cause__)  # Where in the user's learner it failed.
        raise


run(main)
