"""Carry a block of runs past a SLURM job's time limit, by putting the job back in the queue."""

import os
import re
import subprocess
import sys
import time

from fcmi.errors import FcmiError

SPARE_SECONDS = 15
"""To save the runs and to end."""
SLOWDOWN = 1.25
"""How much longer than the slowest so far the next run is allowed to take."""
SECONDS_TO_BE_ENDED = 300


class TimeLimit:
    """Of the SLURM job that this process is."""

    def __init__(self) -> None:
        self.job = os.environ["SLURM_JOB_ID"]
        listed = subprocess.run(
            ["squeue", "-h", "-j", self.job, "-o", "%L"], capture_output=True, text=True
        )
        self.last = time.monotonic()
        self.ends, self.slowest = self.last + seconds_in(listed.stdout), 0.0

    def allows_another(self) -> bool:
        """Call it after each run."""
        now = time.monotonic()
        self.slowest, self.last = max(self.slowest, now - self.last), now
        return now + SLOWDOWN * self.slowest + SPARE_SECONDS < self.ends

    def requeue(self) -> None:
        """The job keeps its id, so Snakemake sees it as pending again and spends no retry."""
        print("The time limit is near. The job goes back in the queue", file=sys.stderr, flush=True)
        answer = subprocess.run(["scontrol", "requeue", self.job], capture_output=True, text=True)
        if not answer.returncode:
            time.sleep(SECONDS_TO_BE_ENDED)
        raise FcmiError(
            f"the time limit is near, and SLURM did not requeue the job ({answer.stderr.strip()}). "
            "Its finished runs are kept. Run the same command again, or lower masks_per_job"
        )


def seconds_in(duration: str) -> float:
    """SLURM writes [days-][hours:]minutes:seconds, or a word if there is no limit."""
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", duration.strip())
    if not match:
        return float("inf")
    return sum(
        int(part or 0) * unit
        for part, unit in zip(match.groups(), (86400, 3600, 60, 1), strict=True)
    )
