"""Draw supersamples from a pool, or from Gaussian clusters."""

from dataclasses import replace
from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.settings import DrawSettings
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.files import read_cache
from fcmi.planning.entry import run


def main(
    pool: list[Path], settings: DrawSettings, n: int, supersamples: range, output: Path
) -> None:
    if settings.gaussian:
        gaussian(settings.gaussian, n, settings.seed, supersamples).write(output)
        return
    examples, commit = Pool.read(pool[0], inputs=len(pool) == 1), None
    if len(pool) == 2:  # The second file holds features that take the place of its inputs.
        features = read_cache(pool[1])
        examples, commit = replace(examples, x=features["x"]), str(features["commit"])
    replace(from_pool(examples, n, settings.seed, supersamples), embedding_commit=commit).write(
        output
    )


run(main)
