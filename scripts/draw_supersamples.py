"""Draw supersamples from a pool, or from Gaussian clusters."""

from dataclasses import replace
from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.settings import DrawSettings
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.files import read_cache
from fcmi.workflow.jobs.entry import run


def main(
    pool: Path | None,
    features: Path | None,
    settings: DrawSettings,
    n: int,
    supersamples: range,
    output: Path,
) -> None:
    """`features` take the place of the pool's own inputs."""
    if settings.gaussian:
        gaussian(settings.gaussian, n, settings.seed, supersamples).write(output)
        return
    assert pool
    examples, commit = Pool.read(pool, inputs=not features), None
    if features:
        embedded = read_cache(features)
        examples, commit = replace(examples, x=embedded["x"]), str(embedded["commit"])
    drawn = from_pool(examples, n, settings.seed, supersamples)
    replace(drawn, embedding_commit=commit).write(output)


run(main)
