"""What a finished job leaves behind, so that a later invocation can tell whether it still holds.

Pools, draws and runs lie under keys, so a changed setting writes elsewhere. Stores, tables and
figures lie under names. The job that makes one leaves a receipt in results/recipes/, and a
training job leaves a marker. Neither needs .snakemake/, so results can be moved or shared.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from fcmi.errors import FcmiError
from fcmi.files import digest, file_checksum
from fcmi.learners.usercode import pinned
from fcmi.records import Record
from fcmi.runs.dependencies import Dependencies, Recorder
from fcmi.runs.sources import UserCode
from fcmi.workflow import paths
from fcmi.workflow.cache import read_note, write_note


class Recipe(Record):
    """How a job makes its named outputs."""

    digest: str
    """A digest of the job's code, its arguments and the names of its files."""
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    """The inputs that do not lie under a key, whose content must therefore be compared."""

    @classmethod
    def of_job(cls, method: Any, inputs: Iterable[str], outputs: Iterable[str]) -> Self:
        """`method` is JSON, and holds the job's code and arguments."""
        inputs, outputs = [*map(str, inputs)], [*map(str, outputs)]
        names = [Path(file).name if Path(file).is_absolute() else file for file in inputs]
        return cls(
            digest=digest([method, names, outputs]),
            outputs=tuple(outputs),
            inputs=tuple(file for file in inputs if not paths.is_keyed(file)),
        )

    @property
    def receipt(self) -> Path:
        return Path(paths.RECEIPT.format(output=self.outputs[0]))

    def write_receipt(self, dependencies: Dependencies) -> None:
        """Record that the outputs were made in this way, and what the user's code read for them."""
        found = {"checksums": self._checksums(), "dependencies": dependencies}
        write_note(self.receipt, {"recipe": self.digest} | found)

    def recorded_dependencies(self) -> Dependencies | None:
        """The receipt's dependencies, or None if it does not fit this recipe and these files.

        A missing file is no objection, as Snakemake makes it when it is needed.
        """
        receipt = read_note(self.receipt)
        if not receipt or receipt["recipe"] != self.digest:
            return None
        pairs = zip(self._checksums(), receipt["checksums"], strict=True)
        return receipt["dependencies"] if all(now in (None, then) for now, then in pairs) else None

    def _checksums(self) -> list[str | None]:
        files = map(Path, (*self.outputs, *self.inputs))
        return [file_checksum(file) if file.is_file() else None for file in files]


class Marker(Record):
    """What a training job's output says: which file beside it holds the block's runs."""

    file: str
    size: int
    dependencies: Dependencies
    has_own_loss: bool
    """Whether the runs were accepted only for a loss of the user's, which may be less strict."""

    @classmethod
    def read(cls, path: Path) -> Self | None:
        return cls.of(note) if (note := read_note(path)) else None

    def write(self, path: Path) -> None:
        write_note(path, self.plain())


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
