"""Put tables one below the other, with each cell exactly as it was written."""

from pathlib import Path

import pandas as pd

from fcmi.base.files import write_text


def main(tables: list[Path], output: Path) -> None:
    parts = [pd.read_csv(table, dtype=str, keep_default_na=False) for table in tables]
    write_text(output, pd.concat(parts).to_csv(index=False, lineterminator="\n"))
