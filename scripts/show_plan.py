"""Print the runs done and left."""

from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.status import Status, status_report


def main(status: Status) -> None:
    print(status_report(status))


run(main)
