"""Draw the pictures that leak the most at an experiment's last point."""

from pathlib import Path

from fcmi.data.pool import Pool
from fcmi.plots.curves import draw_leaks
from fcmi.plots.settings import Layout
from fcmi.results import read_csv


def main(
    table: Path, pool: Path, style: list[str], columns: list[str], title: str, output: list[Path]
) -> None:
    rows, images = read_csv(table, text=("label", "group", *columns)), Pool.read(pool)
    last = rows[(rows[columns] == rows[columns].iloc[-1]).all(axis=1)]
    last = last.assign(example=images.first_rows(last["example"].to_numpy()))
    draw_leaks(last, images.x, Layout(title=title, x_label="", style=(*style,)), output)
