"""The file that lets one long run go on after its process has ended, and when it is written."""

import json
import os
import re
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.files import read_arrays, write_arrays
from fcmi.base.records import Json

SAVE_EVERY_SECONDS = 180.0
NAME = re.compile(r"(?:\.\w+\.)?s(\d+)_r(\d+)-(\d+)\.checkpoint")
Arrays = dict[str, np.ndarray]


class Interrupted(BaseException):
    """Training was asked to stop, and has saved all that it needs to go on."""


@dataclass
class Checkpoint:
    """The state of the runs of one task, as an NPZ archive with no pickle."""

    folder: Path
    supersample: int
    runs: Sequence[int] = ()
    must_stop: Callable[[], bool] = lambda: False
    """It is asked after each step."""
    origin: Callable[[], Json] = dict
    """What the state depends on beside the runs' key, such as the files that they have read."""
    accepts: Callable[[Json], bool] = lambda origin: True
    earlier_seconds: float = field(default=0.0, init=False)
    """How long other processes have worked on these runs."""
    _started: float = field(default_factory=time.monotonic, init=False)
    _saved_at: float = field(default_factory=time.monotonic, init=False)

    @property
    def path(self) -> Path:
        return self.folder / f"s{self.supersample}_r{self.runs[0]}-{self.runs[-1]}.checkpoint"

    def of(self, runs: Sequence[int]) -> "Checkpoint":
        """The like for other runs of the supersample, whose clock starts now."""
        return replace(self, runs=runs)

    def load(self) -> tuple[Json, Arrays] | None:
        """What was saved, unless it is damaged or out of date."""
        with suppress(FcmiError, KeyError, ValueError):
            arrays = read_arrays(self.path, verify=True)
            header = json.loads(arrays.pop("header").item())
            if header["runs"] == [*self.runs] and self.accepts(header["origin"]):
                self.earlier_seconds = header["seconds"]
                return header["state"], arrays
        return None

    def after_step(self, ends_epoch: bool, state: Callable[[], tuple[Json, Arrays]]) -> None:
        """Save if an epoch ends some minutes after the last time, or if training must stop."""
        is_stopping, now = self.must_stop(), time.monotonic()
        if is_stopping or (ends_epoch and now - self._saved_at >= SAVE_EVERY_SECONDS):
            plain, arrays = state()
            seconds = self.earlier_seconds + now - self._started
            header = {"origin": self.origin(), "seconds": seconds, "state": plain}
            header["runs"] = [*self.runs]
            write_arrays(self.path, False, header=json.dumps(header).encode(), **arrays)
            self._saved_at = time.monotonic()
        if is_stopping:
            raise Interrupted


def remove_checkpoints(folder: Path, saved: list[tuple[int, int]]) -> None:
    """Remove those that hold a run that is now `saved`, and what a killed process left of them."""
    for name in os.listdir(folder):  # noqa: PTH208 - a folder may hold thousands of run files
        if name.endswith(".checkpoint") and (match := NAME.fullmatch(name)):
            supersample, first, last = map(int, match.groups())
            if any(number == supersample and first <= run <= last for number, run in saved):
                (folder / name).unlink(missing_ok=True)


def seconds_a_run(path: Path) -> tuple[float, str] | None:
    """How long each of a checkpoint's runs will take in all at its pace, and on which device."""
    with suppress(FcmiError, KeyError, ValueError):
        header = json.loads(read_arrays(path, "header")["header"].item())
        return header["seconds"] / header["state"]["runs_done"], header["origin"]["device"]
    return None


@contextmanager
def deferring_sigterm(is_wanted: bool = True) -> Iterator[Callable[[], bool]]:
    """Put off SIGTERM until the block ends. It yields a function that says whether one has come."""
    received: list[int] = []
    previous = signal.getsignal(signal.SIGTERM)
    is_possible = threading.current_thread() is threading.main_thread()
    if not (is_wanted and is_possible) or previous in (None, signal.SIG_IGN):
        yield lambda: False
        return
    process = os.getpid()

    def note(number: int, frame: Any) -> None:
        received.append(number)
        if os.getpid() != process:  # A fork, such as a pool's worker, has nothing to save.
            signal.signal(number, previous)
            signal.raise_signal(number)

    signal.signal(signal.SIGTERM, note)
    try:
        yield lambda: bool(received)
    finally:
        signal.signal(signal.SIGTERM, previous)
        if received:
            signal.raise_signal(signal.SIGTERM)
