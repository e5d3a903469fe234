"""Obtain the pretrained weights of a learner."""

from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.data.settings import Location
from fcmi.learners import AnyLearner
from fcmi.pretrained.weights import prepare_weights
from fcmi.runs.keys import weights_key
from fcmi.workflow.keyed import is_usable


def main(learner: AnyLearner, location: Location, output: Path) -> None:
    if is_usable(output) or not (wanted := learner.pretrained()):
        return
    prepare_weights(wanted, location, output)
    if weights_key(wanted) != output.stem:
        raise FcmiError(f"{wanted.source} changed after this run began. Run the same command again")
