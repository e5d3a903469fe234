"""Stamps: small input files that stand for what Snakemake cannot see, such as what code has read.

A stamp is touched by every command, so Snakemake goes by its content, as it does for any small
input. A job is redone when that content has changed, and also when Snakemake has no record of the
job. So no result is taken on trust after .snakemake/ was deleted or left behind.
"""

import json
import os
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path

from fcmi.base.files import digest, read_note, write_text
from fcmi.base.records import Json
from fcmi.runs.dependencies import KINDS, state_of
from fcmi.runs.files import STALE
from fcmi.workflow import keyed, paths
from fcmi.workflow.jobs.own_code import note_reads
from fcmi.workflow.markers import Marker
from fcmi.workflow.plan.points import TrainedPoint

EVENT = "event:"
"""An entry whose name starts so is no read, but something that happened once."""


class Stamps:
    """The stamps of one command. Each is worked out once, and again only after a replay."""

    def __init__(self) -> None:
        self.state_of, self.of_reads = cache(state_of), cache(self._of_reads)
        self.written, self.if_damaged = cache(self._written), cache(self._if_damaged)

    def _written(self, name: str, text: str) -> str:
        path = Path(paths.STAMP.format(name=name))
        with suppress(OSError):
            if path.read_text(encoding="utf-8") == text:
                path.touch()
                return str(path)
        write_text(path, text)
        return str(path)

    def changed(self, reads: Json) -> Json:
        """The present state of each read that is no longer as it was recorded."""
        now = {name: self.state_of(name) for name in reads if name.startswith(KINDS)}
        return {name: state for name, state in now.items() if state != reads[name]}

    def _of_reads(self, subject: str) -> str:
        """The text of the stamp for a learner, a loss or a bound.

        Jobs note what such code has read. The text lists only reads that differ from some note, so
        a new note leaves the text as it is. A random token keeps its digest from giving secrets
        away, and tells these notes from any that were deleted.
        """
        folder, entries = Path(paths.READS.format(subject=subject)), Json()
        if not (folder / "token").exists():
            write_text(folder / "token", uuid.uuid4().hex)
        for note in filter(None, map(read_note, folder.glob("[!.]*.json"))):
            entries |= self.changed(note) | {k: v for k, v in note.items() if k.startswith(EVENT)}
        return json.dumps([(folder / "token").read_text(), sorted(entries.items())], indent=1)

    def current_markers(self, point: TrainedPoint, files: set[str]) -> set[str]:
        """Those of a point's markers that still hold. The rest are noted, to change its stamp.

        After --touch, runs on changed reads count as up to date, but no new run may join them.
        """
        markers = {file: Marker.read(file) for file in files if os.path.exists(file)}  # noqa: PTH110
        is_growing = len(markers) < len(files) or not Path(point.store).exists()
        if stale := sorted(file.name for file in Path(point.run_folder, STALE).glob("*")):
            note_reads(point.subject, {f"{EVENT}{digest(stale)}": "runs were set aside as stale"})
        current, noted = set(), []
        for file, marker in markers.items():
            if marker and marker.dependencies not in noted:
                note_reads(point.subject, marker.dependencies)
                noted.append(marker.dependencies)
            if marker and not marker.is_in(point.run_folder):
                continue  # It is of other settings, which Snakemake sees in the params.
            is_stale = bool(marker and self.changed(marker.dependencies))
            if not (marker and marker.has_its_runs) or (is_stale and is_growing):
                _note_event(point.subject, Path(file), "names runs that are lost or stale")
            elif not is_stale:
                current.add(file)
        return current

    def _if_damaged(self, key: str) -> list[str]:
        """A stamp for the files under a key, once one of them has been found damaged."""
        for file in (file for file in keyed.files_under(key) if not keyed.is_usable(file)):
            _note_event(key, file, "is damaged")
        was_damaged = Path(paths.READS.format(subject=key)).exists()
        return [self.written(f"damaged/{key}", self.of_reads(key))] if was_damaged else []


def _note_event(subject: str, file: Path, what: str) -> None:
    note_reads(subject, {f"{EVENT}{file}, as written at {file.stat().st_mtime_ns}": what})
