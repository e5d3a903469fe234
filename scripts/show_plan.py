"""Print the runs done and left."""

from fcmi.planning.entry import run
from fcmi.planning.status import Status, status_report


def main(status: Status) -> None:
    print(status_report(status))


run(main)
