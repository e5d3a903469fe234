"""Read a data set into a pool."""

from pathlib import Path

from fcmi.data.settings import Location, OwnData, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.errors import FcmiError
from fcmi.workflow.jobs.entry import run


def main(settings: PoolSettings, location: Location, output: Path) -> None:
    pool, data = load_pool(settings, location), settings.data
    if isinstance(data, OwnData) and pool.checksum() != settings.checksum:
        raise FcmiError(f"{data.path} changed after this run began. Run the same command again")
    pool.write(output)


run(main)
