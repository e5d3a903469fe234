"""Redo a named result when its recipe changes, whether or not .snakemake/ remembers the old one.

Pools, draws and runs lie under keys, so they cannot be stale. Stores, tables and figures lie under
names. The job that makes one leaves a note in results/recipes/, with a digest of its code and
settings and the checksums of its files. Each such job also has one more input, the recipe's own
file, which is made newer than the outputs exactly when that note does not fit.
"""

import json
import os
import time
from pathlib import Path
from typing import Any

from fcmi.files import digest, file_checksum, write_text
from fcmi.records import Record
from fcmi.workflow import paths
from fcmi.workflow.notes import read_note, write_note


class Recipe(Record):
    digest: str
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    """Those that do not lie under a key."""

    @classmethod
    def of_job(cls, method: Any, inputs: list[str], outputs: list[str]) -> "Recipe":
        """`method` holds the job's command and settings."""
        names = [Path(file).name if Path(file).is_absolute() else file for file in inputs]
        return cls(
            digest=digest([method, names, outputs]),
            outputs=tuple(outputs),
            inputs=tuple(file for file in inputs if not paths.is_keyed(file)),
        )

    @classmethod
    def read(cls, file: Path) -> "Recipe":
        return cls.of(json.loads(file.read_text())["recipe"])

    @property
    def file(self) -> str:
        return paths.RECIPE.format(digest=self.digest)

    @property
    def _note(self) -> Path:
        return Path(paths.RECIPE_NOTE.format(output=self.outputs[0]))

    def _checksums(self) -> list[str | None]:
        files = map(Path, (*self.outputs, *self.inputs))
        return [file_checksum(file) if file.is_file() else None for file in files]

    def note_as_followed(self) -> None:
        write_note(self._note, {"recipe": self.digest, "checksums": self._checksums()})

    def was_followed(self) -> bool:
        """Files that are missing are no objection: Snakemake makes them when they are needed."""
        note = read_note(self._note)
        if not note or note["recipe"] != self.digest:
            return False
        pairs = zip(self._checksums(), note["checksums"], strict=True)
        return all(found in (None, noted) for found, noted in pairs)

    def write(self, redo: bool) -> None:
        """Snakemake redoes a job for an input that is both newer and different."""
        if redo or not self._is_written():
            write_text(self.file, json.dumps({"recipe": self.plain(), "written": time.time()}))
        if not redo:
            os.utime(self.file, (1, 1))

    def _is_written(self) -> bool:
        try:
            return self.read(Path(self.file)) == self
        except (OSError, ValueError, KeyError, TypeError):
            return False
