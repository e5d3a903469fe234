"""Read a data set into a pool."""

from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.data.settings import Location, OwnData, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.workflow.keyed import is_usable


def main(pool: PoolSettings, location: Location, output: Path) -> None:
    if is_usable(output):
        return
    found, data = load_pool(pool, location), pool.data
    if isinstance(data, OwnData) and found.checksum() != pool.checksum:
        raise FcmiError(f"{data.path} changed after this run began. Run the same command again")
    found.write(output)
