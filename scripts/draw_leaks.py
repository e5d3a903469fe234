"""Draw the pictures that leak the most at an experiment's last point."""

from pathlib import Path

from fcmi.csvfiles import read_csv
from fcmi.data.pool import Pool
from fcmi.plotting.diagnostics import draw_leaks
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run


def main(table: Path, pool: Path, position: Json, title: Json, output: list[Path]) -> None:
    leaks = read_csv(table, text=("label", "group"))
    columns = leaks[list(position)]
    last = leaks[(columns == columns.iloc[-1]).all(axis=1)]
    images = Pool.read(pool)
    draw_leaks(
        last.assign(example=images.first_rows(last["example"].to_numpy())),
        images.x,
        title["title"],
        output,
    )


run(main)
