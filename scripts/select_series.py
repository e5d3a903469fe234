"""Take a figure's numbers from the bounds tables of its stores."""

from pathlib import Path

from fcmi.csvfiles import write_csv
from fcmi.plotting.series import both_estimates, plotted_numbers
from fcmi.plotting.settings import Selection
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.tables import read_labelled


def main(
    plug_in: list[Path],
    corrected: list[Path],
    labels: list[Json],
    selection: Selection,
    output: Path,
) -> None:
    table = both_estimates(read_labelled(plug_in, labels), read_labelled(corrected, labels))
    chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
    write_csv(plotted_numbers(table, *chosen, selection.hue, selection.intervals), output)


run(main)
