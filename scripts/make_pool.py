"""Read a data set into a pool."""

from pathlib import Path

from fcmi.data.sources import load_pool
from fcmi.entry import Json, run
from fcmi.errors import FcmiError


def main(settings: Json, location: Json, output: Path) -> None:
    data, data_dir = settings["data"], Path(location["data_dir"])
    pool = load_pool(data, settings["real"], settings["seed"], data_dir, location["mirror"])
    if settings["checksum"] and settings["checksum"] != pool.checksum():
        raise FcmiError(f"{data['path']} changed after this run began. Run the same command again")
    pool.write(output)


run(main)
