"""SLURM's time limits and job states, and how to carry on past a limit or a preemption."""

import math
import os
import re
import subprocess
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any, NoReturn

from fcmi.base.errors import FcmiError

SPARE_SECONDS = 15
"""The time that a job needs to save its runs and to end."""
SLOWDOWN = 1.25
"""How much longer than the slowest so far the next run or step is allowed to take."""
SECONDS_TO_BE_ENDED = 300
SECONDS_UNLISTED = 120
WIDER_QUERIES = (
    "squeue --all --states=all --format=%i|%T",
    "squeue --all --states=all --format=%i|%T --clusters=all",
    "sacct --allocations --parsable2 --format=JobIdRaw,State --clusters=all --starttime=now-7days",
)
"""These are asked in turn while some job is not listed. The last two need SLURM's accounting."""


def _asked_of_squeue(job: str, field: str) -> str:
    command = ["squeue", "--all", "--noheader", "--states=all", "--jobs", job, "--format", field]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


class TimeLimit:
    def __init__(self) -> None:
        left = seconds_in(_asked_of_squeue(os.environ["SLURM_JOB_ID"], "%L"))
        self.last = time.monotonic()
        self.ends, self.slowest = self.last + left, 0.0

    def allows_another(self) -> bool:
        """Whether there is time for one more run, or step of a run. Call it after each."""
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
        "Its work is saved. Run the same command again, or lower masks_per_job"
    )


def seconds_in(duration: str) -> float:
    """Read a duration as SLURM writes it. Anything else, such as a word, is no limit.

    >>> [seconds_in(text) / 60 for text in ("90", "1:30", "1:00:00", "1-2", "1-2:30", "1-0:0:30")]
    [90.0, 1.5, 60.0, 1560.0, 1590.0, 1440.5]
    """
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", duration.strip())):
        return float("inf")
    days, parts = match[1], [*map(int, match[2].split(":"))]
    units = (3600, 60, 1) if days or len(parts) == 3 else (60, 1)
    return 86400 * int(days or 0) + sum(map(int.__mul__, parts, units))


def minutes_in(given: Any) -> Any:
    """A time limit in SLURM's spelling or in Snakemake's, such as 4h, as whole minutes."""
    if not isinstance(given, str):
        return given
    from humanfriendly import InvalidTimespan, parse_timespan

    if math.isinf(seconds := seconds_in(given)):
        try:
            seconds = parse_timespan(given) if given.strip()[-1:].isalpha() else math.nan
        except InvalidTimespan:
            seconds = math.nan
    if not seconds >= 60:
        raise ValueError(
            f"{given!r:.40} is no time of a minute or more, as 240, 4h and 4:00:00 are"
        )
    return int(seconds // 60)


class JobStates:
    """Corrects the states that Snakemake's plugin is told, so that it never waits in vain.

    The plugin does not know sacct's "CANCELLED by 1000". Its query lists no job of a hidden
    partition or of another cluster, and it waits for ever on a job that is not listed. It also
    leaves a preempted job to SLURM, which under PreemptMode=CANCEL does nothing.
    """

    def __init__(self) -> None:
        self._unlisted_since: dict[str, float] = {}

    def corrected(
        self, listed: dict[str, str] | None, active: Collection[str], name: str
    ) -> dict[str, str] | None:
        """The state of each job by its id, or None if SLURM does not answer.

        `listed` is the answer to the plugin's own query, and `name` is that of all `active` jobs.
        """
        for query in WIDER_QUERIES:
            if listed is None or not listed.keys() >= {*active}:
                found = _states_from([*query.split(), "--noheader", "--name", name])
                listed = listed if found is None else found | (listed or {})
        if listed is None:
            return None
        states = {job: re.split(r"[ +]", state)[0] for job, state in listed.items()}
        for job in (job for job in active if states.get(job) == "PREEMPTED"):
            # SLURM may have requeued it since, and accounting lags.
            if _asked_of_squeue(job, "%T") in ("PREEMPTED", ""):
                answer = subprocess.run(["scontrol", "requeue", job], capture_output=True)
                states[job] = "CANCELLED" if answer.returncode else "PENDING"
        now, since = time.monotonic(), self._unlisted_since
        self._unlisted_since = {job: since.get(job, now) for job in active if job not in states}
        # For this state, Snakemake looks for the job's outputs, and retries if they are missing.
        lost = (job for job, at in self._unlisted_since.items() if now - at > SECONDS_UNLISTED)
        return states | dict.fromkeys(lost, "UNKNOWN")


def _states_from(command: list[str]) -> dict[str, str] | None:
    """The lines `ID|STATE` that a command prints, or None if it fails."""
    try:
        text = subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return dict(re.findall(r"^\s*(\S+)\|(.+)$", text, re.M))


def pass_on_sigterm(script: str) -> None:
    """Send SIGTERM to each descendant that is a Python running `script`.

    The shells in between get none, so that they wait while a checkpoint is saved.
    """
    import psutil

    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if any(word.endswith(script) for word in process.cmdline()[1:2]):
                process.terminate()
