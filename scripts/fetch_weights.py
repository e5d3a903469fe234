"""Obtain the pretrained weights of a learner."""

from pathlib import Path

from fcmi.data.weights import prepare_weights
from fcmi.entry import Json, run


def main(learner: Json, location: Json, output: Path) -> None:
    data_dir, mirror = Path(location["data_dir"]), location["mirror"]
    prepare_weights(learner["network"], learner["weights"], data_dir, mirror, output)


run(main)
