"""Draw the pictures that leak the most at an experiment's last point."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.files import read_arrays
from fcmi.plotting.diagnostics import draw_leaks
from fcmi.tables import read_csv


def main(table: Path, pool: Path, position: Json, title: str, output: list[Path]) -> None:
    leaks = read_csv(table)
    columns = leaks[list(position)]
    last = leaks[(columns == columns.iloc[-1]).all(axis=1)]
    draw_leaks(last, read_arrays(pool, "x")["x"], title, output)


run(main)
