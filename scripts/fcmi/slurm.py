"""The time limit of the SLURM job that this process is, and how to carry on past it."""

import os
import re
import subprocess
import sys
import time
from typing import NoReturn

from fcmi.errors import FcmiError

SPARE_SECONDS = 15
"""The time that a job needs to save its runs and to end."""
SLOWDOWN = 1.25
"""How much longer than the slowest so far the next run is allowed to take."""
SECONDS_TO_BE_ENDED = 300


class TimeLimit:
    def __init__(self) -> None:
        command = ["squeue", "-h", "-j", os.environ["SLURM_JOB_ID"], "-o", "%L"]
        left = seconds_in(subprocess.run(command, capture_output=True, text=True).stdout)
        self.last = time.monotonic()
        self.ends, self.slowest = self.last + left, 0.0

    def allows_another(self) -> bool:
        """Whether there is time for one more run. Call it after each."""
        now = time.monotonic()
        self.slowest, self.last = max(self.slowest, now - self.last), now
        return now + SLOWDOWN * self.slowest + SPARE_SECONDS < self.ends


def requeue() -> NoReturn:
    """Put this job back in SLURM's queue. It keeps its id, so Snakemake spends no retry on it."""
    print("The time limit is near. The job goes back in the queue", file=sys.stderr, flush=True)
    command = ["scontrol", "requeue", os.environ["SLURM_JOB_ID"]]
    answer = subprocess.run(command, capture_output=True, text=True)
    if not answer.returncode:
        time.sleep(SECONDS_TO_BE_ENDED)
    raise FcmiError(
        f"the time limit is near, and SLURM did not requeue the job ({answer.stderr.strip()}). "
        "Its finished runs are kept. Run the same command again, or lower masks_per_job"
    )


def seconds_in(duration: str) -> float:
    """Read a duration of SLURM's: [days-][hours:]minutes:seconds, or a word for no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", duration.strip())
    if not match:
        return float("inf")
    return sum(
        int(part or 0) * unit
        for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True)
    )
