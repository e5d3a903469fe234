"""What a finished job leaves behind, so that a later command can tell whether it still holds.

Snakemake keeps such a record too, but in .snakemake/, and without what the user's code read.
A receipt lies in results/, and so goes wherever the results are copied to.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Self

from fcmi.base.files import file_checksum
from fcmi.base.records import Json, Record
from fcmi.base.redaction import short_path
from fcmi.workflow import paths
from fcmi.workflow.plan.cache import read_note, write_note


class Receipt(Record):
    """How a job made its outputs. That of a training job is its output, the marker."""

    params: Json
    checksums: dict[str, str | None]
    """Of its inputs and outputs. A file that lies under a key, or is missing, has None."""
    dependencies: dict[str, str | None]
    """What the user's code read."""
    run_file: str | None = None
    run_file_bytes: int | None = None

    @staticmethod
    def path(output: str | Path) -> Path:
        """Where it lies, for the job whose first output this is."""
        return Path(output if paths.is_marker(str(output)) else paths.RECEIPT.format(output=output))

    @classmethod
    def read(cls, output: str | Path) -> Self | None:
        """None if it is absent or damaged, or does not list the params."""
        note = read_note(cls.path(output))
        return cls(**note) if note and "params" in note else None

    def write(self, output: str | Path) -> None:
        write_note(self.path(output), self.plain())


def checksums_of(files: Iterable[str]) -> dict[str, str | None]:
    """A receipt's `checksums`, as the files are now."""
    return {
        short_path(f): file_checksum(f) if Path(f).is_file() and not paths.is_keyed(f) else None
        for f in files
    }
