"""Copy a file."""

import shutil
from pathlib import Path

from fcmi.workflow.jobs.entry import run


def main(source: Path, output: Path) -> None:
    shutil.copyfile(source, output)


run(main)
