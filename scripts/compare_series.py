"""Set a figure's numbers beside the published ones."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.plotting.series import beside_published
from fcmi.tables import read_csv, write_csv


def main(table: Path, published: Path, selection: Json, output: Path) -> None:
    chosen = {key: selection[key] for key in ("figure", "x", "n")}
    both = beside_published(read_csv(table), read_csv(published), **chosen)
    write_csv(both.assign(reduced=selection["reduced"]), output)


run(main)
