"""Draw supersamples from a pool, or from Gaussian clusters."""

from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.settings import DrawSettings
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.planning.entry import run


def main(
    pool: list[Path], settings: DrawSettings, n: int, supersamples: range, output: Path
) -> None:
    if settings.gaussian:
        gaussian(settings.gaussian, n, settings.seed, supersamples).write(output)
    else:
        from_pool(Pool.read(pool[0]), n, settings.seed, supersamples).write(output)


run(main)
