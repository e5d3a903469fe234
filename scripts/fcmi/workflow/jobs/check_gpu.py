"""Check the node that this job is on: its driver, a kernel, and the folder that it shares."""

import platform
from pathlib import Path

from fcmi.base.files import write_text
from fcmi.learners.devices import described_build, placed


def main(output: Path) -> None:
    with placed("cuda", jobs_per_gpu=1) as place:  # It runs a kernel, and checks the result.
        write_text(output, f"{platform.node()}: {described_build()} works on the {place.model}.\n")
