"""Find the runs of fcmi 1.0 for a learner whose code that release keyed too weakly.

Its keys missed some of a user's files, and which helper held which text. Such a learner has another
key now, but takes over the old folder if there is one. The folder is then claimed for the present
code, so that a later edit leads to a new one.
"""

from dataclasses import dataclass
from os.path import relpath
from pathlib import Path

from fcmi.runs.legacy.files import claimed_by
from fcmi.runs.settings import Training
from fcmi.runs.userfiles import UserFiles


@dataclass(frozen=True)
class Adoption:
    training: Training
    """Under the key that the runs have."""
    warning: str = ""
    unclaimed: Path | None = None
    """The folder to claim for the present code, before any job starts."""

    @classmethod
    def of(cls, files: UserFiles, present: Training, first: Training, runs: Path) -> "Adoption":
        """`first` is `present` as fcmi 1.0 keyed it, and `runs` holds every key's folder."""
        if not files.hashes:
            return cls(present)
        new, old = runs / present.key, runs / first.key
        if new.is_dir():
            return cls(present, unclaimed=None if claimed_by(new) else new)
        if owner := claimed_by(old):
            return cls(first if owner == files.fingerprint else present)
        times = [file.stat().st_mtime for file in old.glob("n*/s*_r*")]
        if not times:
            return cls(present)
        if edited := [file for file in files.first_missed if file.stat().st_mtime > min(times)]:
            return cls(
                present,
                f"{relpath(min(edited))} is newer than the runs in {old}, and the fcmi that made "
                "them did not watch it. They are not used. If it still gives the same results, "
                f"rename that folder to {new}",
            )
        return cls(first, unclaimed=old)
