"""Take a figure's numbers from a bounds table."""

from pathlib import Path

from fcmi.csvfiles import read_csv, write_csv
from fcmi.plotting.series import both_estimates, plotted_numbers
from fcmi.plotting.settings import Selection
from fcmi.workflow.jobs.entry import run


def main(plug_in: list[Path], corrected: list[Path], selection: Selection, output: Path) -> None:
    table = both_estimates([*map(read_csv, plug_in)], [*map(read_csv, corrected)])
    chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
    write_csv(plotted_numbers(table, *chosen), output)


run(main)
