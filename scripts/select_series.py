"""Take a figure's numbers from a bounds table."""

from pathlib import Path

from fcmi.planning.csvfiles import read_csv, write_csv
from fcmi.planning.entry import run
from fcmi.plotting.series import plotted_numbers
from fcmi.plotting.settings import Selection


def main(table: Path, selection: Selection, output: Path) -> None:
    chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
    write_csv(plotted_numbers(read_csv(table), *chosen), output)


run(main)
