"""Draw a figure from its numbers."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.plotting.curves import draw_figure
from fcmi.tables import read_csv


def main(numbers: Path, layout: Json, output: list[Path]) -> None:
    draw_figure(read_csv(numbers), layout, output)


run(main)
