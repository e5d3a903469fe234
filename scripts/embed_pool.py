"""Turn a pool's images or text into features."""

from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.settings import Embedding
from fcmi.pretrained.embedding import write_features
from fcmi.runs.block import placed
from fcmi.runs.settings import Placement
from fcmi.workflow.jobs.entry import run


def main(pool: Path, model: Path, embedding: Embedding, placement: Placement, output: Path) -> None:
    if output.exists():  # Its key says that it is current, though its inputs were made again.
        return
    with placed(placement.device, placement.jobs_per_gpu) as (device, _, _):
        write_features(Pool.read(pool).x, embedding, model, device, output)


run(main)
