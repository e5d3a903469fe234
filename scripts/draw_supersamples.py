"""Draw supersamples from a pool, or from Gaussian clusters."""

from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.data.supersamples import from_pool, gaussian
from fcmi.entry import Json, run
from fcmi.files import write_arrays


def main(pool: list[Path], settings: Json, n: int, supersamples: range, output: Path) -> None:
    if pool:
        arrays = from_pool(Pool.read(pool[0]), n, settings["seed"], supersamples)
    else:
        arrays = gaussian(**settings["gaussian"], n=n, seed=settings["seed"], numbers=supersamples)
    write_arrays(output, compress=False, **arrays)


run(main)
