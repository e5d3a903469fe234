"""Print the runs done and left."""

from fcmi.entry import Json, run
from fcmi.progress import progress_table


def main(points: list[Json]) -> None:
    print(progress_table(points))


run(main)
