"""Draw an experiment's diagnostic figure."""

from pathlib import Path

from fcmi.planning.csvfiles import read_csv, write_csv
from fcmi.planning.entry import run
from fcmi.plotting.diagnostics import draw_diagnostics
from fcmi.plotting.series import default_curves, plotted_numbers


def main(masks: Path, pairs: Path, title: str, numbers: Path, output: list[Path]) -> None:
    table = read_csv(masks)
    shown = plotted_numbers(table, numbers.stem, default_curves(table), "masks", None, floors=True)
    write_csv(shown, numbers)
    draw_diagnostics(shown, read_csv(pairs), title, output)


run(main)
