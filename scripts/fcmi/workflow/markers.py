"""The small files that tie Snakemake's outputs to the runs, which Snakemake never touches."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from fcmi.base.files import file_checksum, read_note, write_note
from fcmi.workflow import paths


class Marker(NamedTuple):
    """The output of a training job. It names the file that holds the job's runs."""

    run_file: str
    run_file_bytes: int
    dependencies: dict[str, str | None]
    """What the user's code read while it trained these runs."""

    @classmethod
    def read(cls, path: str | Path) -> Self | None:
        """None if the marker is absent or damaged."""
        note = read_note(Path(path))
        return cls(*(note[name] for name in cls._fields)) if note and "run_file" in note else None

    def is_in(self, run_folder: str | Path) -> bool:
        return Path(self.run_file).parent == Path(run_folder)

    @property
    def has_its_runs(self) -> bool:
        file = Path(self.run_file)
        return file.is_file() and file.stat().st_size == self.run_file_bytes


def note_merged(store: Path, run_files: Iterable[str], run_folder: Path) -> None:
    """Leave word beside the runs that they gave the store with this checksum."""
    write_note(run_folder.parent / f"{file_checksum(store)[:16]}.merged", [*run_files])


def can_be_merged_again(store: Path) -> bool:
    """Whether the run files that gave this very store are all at hand."""
    notes = map(read_note, paths.ALL_RUNS.glob(f"*/{file_checksum(store)[:16]}.merged"))
    return any(files and all(Path(file).exists() for file in files) for files in notes)
