"""Draw a figure from its numbers."""

from pathlib import Path

from fcmi.csvfiles import read_csv
from fcmi.plotting.curves import draw_figure
from fcmi.plotting.settings import Layout
from fcmi.workflow.jobs.entry import run


def main(numbers: Path, layout: Layout, output: list[Path]) -> None:
    draw_figure(read_csv(numbers), layout, output)


run(main)
