"""Draw an experiment's diagnostic figure."""

from pathlib import Path

from fcmi.csvfiles import read_csv, write_csv
from fcmi.plotting.diagnostics import draw_diagnostics
from fcmi.plotting.names import CORRECTED
from fcmi.plotting.series import default_curves, plotted_numbers
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run


def main(masks: Path, pairs: Path, title: Json, numbers: Path, output: list[Path]) -> None:
    table = read_csv(masks)
    curves = default_curves(table)
    corrected = default_curves(table[table["corrected"]])[1]
    curves[2:] = [*({corrected} - set(curves)), CORRECTED + corrected, *curves[2:]]
    shown = plotted_numbers(table, numbers.stem, curves, "masks", None, floors=True)
    write_csv(shown, numbers)
    draw_diagnostics(shown, read_csv(pairs), title["title"], output)


run(main)
