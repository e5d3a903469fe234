"""How a job runs the user's code: as it was planned, and with a record of what it reads."""

from collections.abc import Iterator
from contextlib import contextmanager

from fcmi.base.errors import FcmiError
from fcmi.learners.usercode import pinned
from fcmi.runs.dependencies import Dependencies
from fcmi.runs.recorder import Recorder
from fcmi.runs.sources import UserCode


def check_as_planned(code: UserCode, fingerprint: str) -> UserCode:
    """Refuse the user's code if it is no longer what the job's outputs are filed under."""
    if code.fingerprint != fingerprint:
        names = ", ".join(code.references)
        raise FcmiError(f"the code of {names} changed after this run began. Run it again")
    return code


@contextmanager
def running(code: UserCode, fingerprint: str) -> Iterator[Dependencies]:
    """Around calls of the user's loss or bounds. What they read is then in the yielded mapping."""
    check_as_planned(code, fingerprint)
    dependencies: Dependencies = {}
    if not code.references:
        yield dependencies
        return
    recorder = Recorder(code)
    with pinned(code.texts), recorder.recording():
        yield dependencies
    dependencies |= recorder.dependencies()
