"""Draw supersamples from Gaussian clusters, or from a pool with any features as its inputs."""

from dataclasses import replace
from pathlib import Path

from fcmi.base.files import read_cache
from fcmi.data.pool import Pool
from fcmi.data.settings import DrawSettings
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.workflow.paths import span


def main(
    pool: Path | None, features: Path | None, draw: DrawSettings, n: int, numbers: str, output: Path
) -> None:
    if draw.gaussian:
        gaussian(draw.gaussian, n, draw.seed, span(numbers)).write(output)
        return
    assert pool
    examples, commit = Pool.read(pool, inputs=not features), None
    if features:
        embedded = read_cache(features)
        examples, commit = replace(examples, x=embedded["x"]), str(embedded["commit"])
    replace(from_pool(examples, n, draw.seed, span(numbers)), embedding_commit=commit).write(output)
