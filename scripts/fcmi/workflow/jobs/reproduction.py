"""Copy files to results/reproduction. The mapping gives the original of each."""

import shutil
from pathlib import Path

from fcmi.base.files import atomic


def main(copies: dict[str, str]) -> None:
    for name, original in copies.items():
        with atomic(Path("results/reproduction", name)) as temporary:
            shutil.copyfile(original, temporary)
