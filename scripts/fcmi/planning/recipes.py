"""Redo a named result when its recipe changes, whether or not .snakemake/ remembers the old one.

Pools, draws and runs lie under keys, so they cannot be stale. Stores, tables and figures lie under
names. The job that makes one leaves a note in results/recipes/, with a digest of its code and
settings and the checksums of its files. Each such job also has one more input, the recipe's own
file, which is made newer than the outputs exactly when that note does not fit.
"""

import inspect
import json
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fcmi.files import digest, file_checksum, write_text
from fcmi.planning.notes import read_note, write_note
from fcmi.records import Record

KEYED = ("results/pools/", "results/features/", "results/supersamples/", "results/runs/")


class Recipe(Record):
    digest: str
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    """Those that do not lie under a key."""

    @classmethod
    def of_job(cls, rule: Any, wildcards: Mapping[str, str]) -> "Recipe":
        """From one of Snakemake's `rules`: its command, its inputs and its watched params."""
        inputs = [
            str(file)
            for name, item in rule.input._allitems()
            if name != "recipe"
            for file in _files(item, wildcards)
        ]
        outputs = [file for item in rule.output for file in _files(item, wildcards)]
        params = [
            param(wildcards) if callable(param) else param
            for param in rule.params
            if not (callable(param) and "output" in inspect.signature(param).parameters)
        ]
        names = [Path(file).name if Path(file).is_absolute() else file for file in inputs]
        return cls(
            digest=digest([rule.rule.shellcmd, params, names, outputs]),
            outputs=tuple(outputs),
            inputs=tuple(file for file in inputs if not file.startswith(KEYED)),
        )

    @classmethod
    def read(cls, file: Path) -> "Recipe":
        return cls.of(json.loads(file.read_text())["recipe"])

    @property
    def file(self) -> str:
        """In a folder of its own, as Snakemake lists each folder only once."""
        return f".snakemake/fcmi/{self.digest}/recipe.json"

    @property
    def _note(self) -> Path:
        return Path("results/recipes", f"{self.outputs[0]}.json")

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


def _files(item: Any, wildcards: Mapping[str, str]) -> list[str]:
    """The names that an input or output of a rule stands for in one job."""
    if isinstance(item, str):
        return [str.format(item, **dict(wildcards.items()))]
    if isinstance(item, list):
        return [file for part in item for file in _files(part, wildcards)]
    found = item(wildcards)
    return [found] if isinstance(found, str) else list(found)
