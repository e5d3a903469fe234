"""Take a figure's numbers from a bounds table."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.plotting.series import plotted_numbers
from fcmi.tables import read_csv, write_csv


def main(table: Path, selection: Json, output: Path) -> None:
    chosen = {key: selection[key] for key in ("figure", "curves", "x", "n", "floors")}
    write_csv(plotted_numbers(read_csv(table), **chosen), output)


run(main)
