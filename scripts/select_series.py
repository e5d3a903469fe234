"""Take a figure's numbers from the bounds tables of its stores."""

from pathlib import Path

from fcmi.csvfiles import write_csv
from fcmi.plotting.series import plotted_numbers
from fcmi.plotting.settings import Selection
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.tables import table_of_curves


def main(
    plug_in: list[Path],
    corrected: list[Path],
    audits: list[Path],
    labels: list[Json],
    selection: Selection,
    output: Path,
) -> None:
    table = table_of_curves(plug_in, corrected, audits, labels)
    chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
    write_csv(plotted_numbers(table, *chosen, selection.hue, selection.intervals), output)


run(main)
