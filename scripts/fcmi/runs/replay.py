"""To replay is to train one stored run again, with its seed, and to compare the outputs.

A key and a record of what a learner read can never be whole. A replay tests the result instead.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from fcmi.base.files import atomic, file_checksum
from fcmi.data.supersamples import Supersamples
from fcmi.runs.dependencies import Dependencies
from fcmi.runs.earlier_releases import end_doubt
from fcmi.runs.files import BlockRuns, Position, environments_of, with_classes
from fcmi.runs.settings import MOST_MASKS
from fcmi.runs.train import Block, Job, Observer, current_files, ensure_runs, reused


class Verdict(StrEnum):
    SAME = "same outputs"
    STALE = "other outputs, twice alike: something that the learner reads has changed"
    VARIES = "proves nothing: the learner gives other outputs each time"
    ELSEWHERE = "proves nothing: it ran on another kind of processor, or on a GPU"


@dataclass(frozen=True)
class Replay:
    verdict: Verdict
    n: int
    position: Position
    dependencies: Dependencies
    """What the learner read this time."""

    def settle(self, job: Job) -> str:
        """Set the stored runs aside if they are stale. It returns what the user should be told."""
        files = [file for _, file in current_files(job.root, job.training, self.n)]
        if self.verdict is Verdict.STALE:
            for path in (file.path for file in files):
                kept = path.parent / "stale" / f"{file_checksum(path)[:8]}.{path.name}"
                with atomic(kept) as temporary:
                    path.replace(temporary)
            places = " and ".join(sorted({str(file.path.parent / "stale") for file in files}))
            return f"a replay gave {self.verdict}. Its runs are moved to {places}, and trained anew"
        for folder in {file.path.parent for file in files if file.needs_replay(job.is_embedded)}:
            end_doubt(folder, self.dependencies)
        unproven = f"a replay {self.verdict}. Stored runs are reused on their record alone"
        return "" if self.verdict is Verdict.SAME else unproven


def replay(
    job: Job, data: Supersamples, supersamples: range, scratch: Path, observer: Observer
) -> Replay | None:
    """Replay the first stored run on these supersamples, if there is one.

    It writes only to `scratch`, a folder of its own, from which it goes on if it was interrupted.
    """
    block = Block(data, supersamples, range(MOST_MASKS), np.empty(0))
    if not (files := [*current_files(job.root, job.training, data.n, supersamples)]):
        return None
    with job.code.pinned():
        runs = reused(job, block, files, job.runner().form(block.sample(supersamples[0]))).runs
    if not runs:
        return None
    stored, (number, run) = runs[min(runs)], min(runs)
    alone = Block(
        block.sample(number), range(number, number + 1), range(run, run + 1), stored["mask"][None]
    )

    def again(turn: str) -> BlockRuns:
        return ensure_runs(replace(job, root=scratch / turn), [alone], observer)[0]

    first = again("first")
    if _are_alike(stored, new := first.runs[number, run]):
        verdict = Verdict.SAME
    elif not _can_be_compared(stored, new, job):
        verdict = Verdict.ELSEWHERE
    else:
        verdict = (
            Verdict.STALE if _are_alike(new, again("second").runs[number, run]) else Verdict.VARIES
        )
    return Replay(verdict, data.n, (number, run), first.dependencies)


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    if any("classes" in (run.dtype.names or ()) for run in (first, second)):
        first, second = with_classes(first), with_classes(second)
    held = (run.dtype.names or () for run in (first, second))
    names = {"output", "classes", "score"}.intersection(*held)
    return all(_are_close(first[name], second[name]) for name in names)


def _are_close(first: np.ndarray, second: np.ndarray) -> bool:
    """Another number of threads changes the last digits of a sum."""
    if first.shape != second.shape or first.dtype.kind != "f":
        return np.array_equal(first, second)
    return np.allclose(first, second, rtol=1e-5, atol=1e-6)


def _can_be_compared(stored: np.ndarray, new: np.ndarray, job: Job) -> bool:
    """Rounding differs between processors, and between a built-in network alone and in a stack."""
    then, now = environments_of(stored)[0], environments_of(new)[0]
    if any(then.get(key, now[key]) != now[key] for key in ("device", "machine", "processor")):
        return False
    is_deterministic = then.get("deterministic") and now.get("deterministic")
    return now["device"] == "cpu" or bool(is_deterministic and job.code.references)
