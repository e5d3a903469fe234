"""Set a figure's numbers as a LaTeX table. The columns in `text` hold names."""

from pathlib import Path

from fcmi.base.files import write_text
from fcmi.plots.latex_tables import latex_of_figure
from fcmi.plots.settings import Table
from fcmi.results import read_csv


def main(numbers: Path, text: list[str], table: Table, output: Path) -> None:
    write_text(output, latex_of_figure(read_csv(numbers, tuple(text)), table))
