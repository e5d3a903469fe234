"""Turn a pool's images or text into features."""

from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.settings import Embedding
from fcmi.learners.devices import placed
from fcmi.pretrained.embedding import write_features
from fcmi.runs.settings import Placement
from fcmi.workflow.keyed import is_usable


def main(pool: Path, model: Path, embedding: Embedding, placement: Placement, output: Path) -> None:
    if not is_usable(output):
        with placed(placement.device, placement.jobs_per_gpu) as place:
            write_features(Pool.read(pool).x, embedding, model, place.device, output)
