"""The jobs that prepare data: pools, pretrained weights, features, supersamples and masks."""

from dataclasses import replace
from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.sampling import draw_masks
from fcmi.data.settings import DrawSettings, Embedding, Location, OwnData, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.errors import FcmiError
from fcmi.files import read_cache, write_arrays
from fcmi.learners import AnyLearner
from fcmi.pretrained.embedding import write_features
from fcmi.pretrained.models import copy_model
from fcmi.pretrained.weights import prepare_weights
from fcmi.runs.devices import placed
from fcmi.runs.keys import weights_key
from fcmi.runs.settings import Placement
from fcmi.workflow.paths import span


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
    if output.exists():  # Its key says that it is current, though its inputs were made again.
        return
    with placed(placement.device, placement.jobs_per_gpu) as place:
        write_features(Pool.read(pool).x, embedding, model, place.device, output)


def supersamples(
    pool: Path | None,
    features: Path | None,
    settings: DrawSettings,
    n: int,
    supersamples: str,
    output: Path,
) -> None:
    """Draw supersamples from Gaussian clusters, or from a pool with any features as its inputs."""
    if settings.gaussian:
        gaussian(settings.gaussian, n, settings.seed, span(supersamples)).write(output)
        return
    assert pool
    examples, commit = Pool.read(pool, inputs=not features), None
    if features:
        embedded = read_cache(features)
        examples, commit = replace(examples, x=embedded["x"]), str(embedded["commit"])
    drawn = from_pool(examples, n, settings.seed, span(supersamples))
    replace(drawn, embedding_commit=commit).write(output)


def masks(settings: DrawSettings, n: int, supersamples: str, runs: str, output: Path) -> None:
    """Draw the masks of a block of runs."""
    drawn = [draw_masks(n, settings.seed, number, span(runs)) for number in span(supersamples)]
    write_arrays(output, supersample=span(supersamples), run=span(runs), mask=drawn)
