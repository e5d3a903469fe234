"""Obtain the pretrained weights of a learner."""

from pathlib import Path

from fcmi.data.settings import Location
from fcmi.errors import FcmiError
from fcmi.pretrained.weights import prepare_weights
from fcmi.runs.keys import weights_key
from fcmi.training.kinds.neural import NetworkSettings
from fcmi.workflow.jobs.entry import run


def main(learner: NetworkSettings, location: Location, output: Path) -> None:
    weights = learner.pretrained()
    assert weights
    prepare_weights(weights, location, output)
    if weights_key(weights) != output.stem:
        raise FcmiError(
            f"{weights.source} changed after this run began. Run the same command again"
        )


run(main)
