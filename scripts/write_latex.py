"""Write a figure's curves as a LaTeX table."""

from pathlib import Path

from fcmi.csvfiles import read_csv
from fcmi.files import write_text
from fcmi.plotting.latex import latex
from fcmi.plotting.series import both_estimates
from fcmi.plotting.settings import Selection
from fcmi.workflow.jobs.entry import run


def main(plug_in: list[Path], corrected: list[Path], selection: Selection, output: Path) -> None:
    table = both_estimates([*map(read_csv, plug_in)], [*map(read_csv, corrected)])
    rows = table if selection.n is None else table[table["n"] == selection.n]
    write_text(output, latex(rows, selection.x, selection.curves, selection.names))


run(main)
