"""Set a figure's numbers beside the published ones."""

from pathlib import Path

from fcmi.csvfiles import read_csv, write_csv
from fcmi.plotting.series import beside_published
from fcmi.plotting.settings import Selection
from fcmi.workflow.jobs.entry import run


def main(table: Path, published: Path, selection: Selection, output: Path) -> None:
    chosen = selection.figure, selection.x, selection.n
    both = beside_published(read_csv(table), read_csv(published), *chosen)
    write_csv(both.assign(reduced=selection.reduced), output)


run(main)
