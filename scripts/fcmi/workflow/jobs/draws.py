"""The jobs that draw supersamples and masks."""

from dataclasses import replace
from pathlib import Path

from fcmi.base.files import read_cache, write_arrays
from fcmi.data.pool import Pool
from fcmi.data.sampling import draw_masks
from fcmi.data.settings import DrawSettings
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.workflow.paths import span


def supersamples(
    pool: Path | None,
    features: Path | None,
    draw: DrawSettings,
    n: int,
    supersamples: str,
    output: Path,
) -> None:
    """Draw supersamples from Gaussian clusters, or from a pool with any features as its inputs."""
    if draw.gaussian:
        gaussian(draw.gaussian, n, draw.seed, span(supersamples)).write(output)
        return
    assert pool
    examples, commit = Pool.read(pool, inputs=not features), None
    if features:
        embedded = read_cache(features)
        examples, commit = replace(examples, x=embedded["x"]), str(embedded["commit"])
    drawn = from_pool(examples, n, draw.seed, span(supersamples))
    replace(drawn, embedding_commit=commit).write(output)


def masks(seed: int, n: int, supersamples: str, runs: str, output: Path) -> None:
    """Draw the masks of a block of runs."""
    drawn = [draw_masks(n, seed, number, span(runs)) for number in span(supersamples)]
    write_arrays(output, supersample=span(supersamples), run=span(runs), mask=drawn)
