"""The jobs that prepare data: pools, pretrained weights and features."""

from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.data.pool import Pool
from fcmi.data.settings import Embedding, Location, OwnData, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.learners import AnyLearner
from fcmi.learners.devices import placed
from fcmi.pretrained.embedding import write_features
from fcmi.pretrained.models import copy_model
from fcmi.pretrained.weights import prepare_weights
from fcmi.runs.keys import weights_key
from fcmi.runs.settings import Placement


def pool(settings: PoolSettings, location: Location, output: Path) -> None:
    """Read a data set into a pool."""
    found, data = load_pool(settings, location), settings.data
    if isinstance(data, OwnData) and found.checksum() != settings.checksum:
        raise FcmiError(f"{data.path} changed after this run began. Run the same command again")
    found.write(output)


def weights(learner: AnyLearner, location: Location, output: Path) -> None:
    """Obtain the pretrained weights of a learner."""
    wanted = learner.pretrained()
    assert wanted
    prepare_weights(wanted, location, output)
    if weights_key(wanted) != output.stem:
        raise FcmiError(f"{wanted.source} changed after this run began. Run the same command again")


def model(embedding: Embedding, output: Path) -> None:
    """Obtain the files of a Hugging Face model."""
    copy_model(embedding.model, output)


def features(
    pool: Path, model: Path, embedding: Embedding, placement: Placement, output: Path
) -> None:
    """Turn a pool's images or text into features."""
    with placed(placement.device, placement.jobs_per_gpu) as place:
        write_features(Pool.read(pool).x, embedding, model, place.device, output)
