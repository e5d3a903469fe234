"""Put tables one below the other."""

from pathlib import Path

import pandas as pd

from fcmi.csvfiles import read_csv, write_csv
from fcmi.workflow.jobs.entry import run


def main(tables: list[Path], output: Path) -> None:
    write_csv(pd.concat([read_csv(table) for table in tables]), output)


run(main)
