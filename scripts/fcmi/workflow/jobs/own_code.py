"""How a job runs the user's code: as it was planned, and with a record of what it reads."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.base.files import digest, write_note
from fcmi.base.records import Json
from fcmi.runs.dependencies import Dependencies
from fcmi.runs.recorder import Recorder
from fcmi.runs.sources import UserCode
from fcmi.workflow import paths


def check_as_planned(code: UserCode, fingerprint: str) -> UserCode:
    """Refuse the user's code if it is no longer what the job's outputs are filed under."""
    if code.fingerprint != fingerprint:
        names = ", ".join(code.references)
        raise FcmiError(f"the code of {names} changed after this run began. Run it again")
    return code


def note_reads(subject: str, reads: Dependencies) -> None:
    """Keep what some code has read, for the stamp of the next command to compare."""
    note = Path(paths.READS.format(subject=subject), f"{digest(reads)}.json")
    if reads and not note.exists():
        write_note(note, reads)


def subject_of_bounds(own: Json) -> str:
    return f"bounds/{digest(own)}"


@contextmanager
def running(code: UserCode, fingerprint: str, subject: str) -> Iterator[Dependencies]:
    """Around calls of the user's loss or bounds. What they read is then in the yielded mapping."""
    reads: Dependencies = {}
    recorder = Recorder(check_as_planned(code, fingerprint))
    with code.pinned(), recorder.recording() if code.references else nullcontext():
        yield reads
    reads |= recorder.dependencies()
    note_reads(subject, reads)
