"""Merge run files into a store."""

import shutil
from contextlib import suppress
from pathlib import Path

import xarray as xr

from fcmi.base.errors import FcmiError
from fcmi.base.files import atomic, digest, file_checksum, read_cache
from fcmi.data.supersamples import WITHOUT_INPUTS, Supersamples
from fcmi.runs.dependencies import UNKNOWN, changed
from fcmi.runs.files import RunFile
from fcmi.runs.merge import build_store
from fcmi.runs.settings import Description
from fcmi.runs.sources import UserCode
from fcmi.store import read_store, write_store
from fcmi.workflow import paths
from fcmi.workflow.jobs.own_code import running
from fcmi.workflow.markers import Marker, can_be_merged_again, note_merged


def main(
    supersamples: list[Path],
    markers: list[Path],
    folder: Path,
    description: Description,
    loss_code: str,
    subject: str,
    output: Path,
) -> None:
    """`loss_code` is the loss's fingerprint. A store that is kept as it is has no `markers`."""
    if not markers:
        return
    files, found = [read_cache(f, *WITHOUT_INPUTS) for f in supersamples], _read(markers, folder)
    parts = (RunFile.read(Path(marker.run_file)).records for marker in found)
    with running(UserCode.of([description.loss.function]), loss_code, subject) as loss_reads:
        store = build_store(parts, Supersamples.of_files(files), description)
    # The names of what was read may be private, so a store says only that there was nothing.
    if not (loss_reads or any(marker.dependencies for marker in found)):
        store.attrs["dependencies"] = "{}"
    if description.loss.function:
        store.attrs["loss_fingerprint"] = loss_code
    if output.exists() and not can_be_merged_again(output):
        _set_aside(output, store)
    write_store(store, output)
    note_merged(output, (marker.run_file for marker in found), folder)


def _read(files: list[Path], folder: Path) -> list[Marker]:
    """The markers, which must be of this key and of runs that read the same things."""
    markers = [m for m in map(Marker.read, files) if m and m.is_in(folder) and m.has_its_runs]
    distinct = {digest(marker.dependencies): marker.dependencies for marker in markers}
    outdated = {
        digest({name: reads[name] for name in changed(reads) if reads[name] != UNKNOWN})
        for reads in distinct.values()
    }
    if len(markers) < len(files) or len(outdated) > 1:
        for file in files:
            file.unlink()
        raise FcmiError(
            f"{files[0].parent} names runs that are lost, are of other settings or read different "
            "things, as it may after --touch. Run the same command again"
        )
    return markers


def _set_aside(old: Path, new: xr.Dataset) -> None:
    """Copy away a store that may be the only record of its runs, unless the new one holds it."""
    with suppress(FcmiError):
        held = read_store(old)
        if held.equals(new.drop_vars(new.data_vars.keys() - held.data_vars.keys())):
            return
    place = paths.SET_ASIDE / old.parent.name / f"{old.stem}.{file_checksum(old)[:8]}.nc"
    with atomic(place) as temporary:
        shutil.copyfile(old, temporary)
    print(f"The runs at hand cannot rebuild the earlier {old}. It is now {place}")
