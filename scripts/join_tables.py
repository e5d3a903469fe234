"""Put tables one below the other."""

from pathlib import Path

import pandas as pd

from fcmi.entry import run
from fcmi.tables import read_csv, write_csv


def main(tables: list[Path], output: Path) -> None:
    write_csv(pd.concat([read_csv(table) for table in tables]), output)


run(main)
