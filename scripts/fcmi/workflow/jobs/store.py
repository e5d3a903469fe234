"""The job that merges run files into a store."""

import json
from pathlib import Path

from fcmi.data.supersamples import WITHOUT_INPUTS, Supersamples
from fcmi.errors import FcmiError
from fcmi.files import read_cache
from fcmi.redaction import is_secret, short_path
from fcmi.runs.dependencies import UNKNOWN, Dependencies, combined
from fcmi.runs.files import RunFile
from fcmi.runs.merge import build_store
from fcmi.runs.settings import Description
from fcmi.runs.sources import UserCode
from fcmi.store import write_store
from fcmi.workflow.paths import Division
from fcmi.workflow.recipes import Marker, running


def merge(
    division: Division, description: Description, loss_code: str, output: Path
) -> Dependencies:
    """Write the store of all the runs at one point. `loss_code` is its loss's fingerprint."""
    files = [read_cache(Path(file), *WITHOUT_INPUTS) for file in division.supersample_files()]
    markers = {}
    for path in map(Path, division.markers()):
        if not (marker := Marker.read(path)):
            raise FcmiError(f"cannot read {path}. Run the same command again")
        markers[path.with_name(marker.file)] = marker
    parts = (RunFile.read(file).records for file in markers)
    with running(UserCode.of([description.loss.function]), loss_code) as of_loss:
        store = build_store(parts, Supersamples.of_files(files), description)
    dependencies = combined([of_loss, *(marker.dependencies for marker in markers.values())])
    write_store(store.assign_attrs(dependencies=json.dumps(_shown(dependencies))), output)
    return dependencies


def _shown(dependencies: Dependencies) -> Dependencies:
    """With no absolute path and no checksum of a secret. What lacks them counts as changed."""
    shown: Dependencies = {}
    for name, state in dependencies.items():
        kind, _, subject = name.partition(":")
        is_hidden = short_path(subject) != subject or (kind == "env" and is_secret(subject))
        shown[f"{kind}:{short_path(subject)}"] = UNKNOWN if is_hidden else state
    return shown
