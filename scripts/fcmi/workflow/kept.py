"""Stores whose runs are not at hand. Such a store is used as it is if it fits the config."""

import json
from contextlib import suppress
from itertools import product
from pathlib import Path

from fcmi.base.headers import read_header
from fcmi.base.records import Json
from fcmi.base.redaction import hides_some, redacted
from fcmi.runs.dependencies import changed
from fcmi.runs.earlier_releases import is_sound_store
from fcmi.runs.files import STALE, named_positions
from fcmi.workflow.markers import Marker
from fcmi.workflow.plan.points import TrainedPoint


def lacks_runs(point: TrainedPoint) -> bool:
    wanted = product(range(point.supersamples), range(point.masks))
    return not named_positions(Path(point.run_folder)).issuperset(wanted)


def fits_config(point: TrainedPoint, markers: list[str]) -> bool:
    """Whether the store is what the config would give now. If that cannot be told, it is not."""
    variant, description = point.variant, point.description
    if Path(point.run_folder, STALE).exists():
        return False  # Its runs may be missing just because a replay has set them aside.
    with suppress(KeyError, ValueError):
        sizes, _, recorded = read_header(point.store)
        own_loss = variant.loss_code.fingerprint if variant.settings.loss.function else None
        return (
            redacted(json.loads(recorded["settings"])) == json.loads(description.settings)
            and recorded["code_fingerprint"] == description.code
            and recorded.get("loss_fingerprint") == own_loss
            and json.loads(recorded.get("measure_fingerprints", "null")) == description.measures
            and variant.pool.checksum in (None, recorded["data_checksum"])
            and (sizes["supersample"], sizes["pair"]) == (point.supersamples, point.n)
            and (_tells_all(point, recorded) or (not own_loss and _markers_agree(point, markers)))
        )
    return False


def _tells_all(point: TrainedPoint, recorded: Json) -> bool:
    """A store hides private params and the names of reads, and knows local weights only by path."""
    variant, weights = point.variant, point.variant.settings.learner.pretrained()
    if hides_some(point.description.settings) or (weights and weights.is_local):
        return False
    if "dependencies" in recorded:
        return not changed(json.loads(recorded["dependencies"]))
    return is_sound_store(recorded, variant.needs_form, bool(variant.code.texts))


def _markers_agree(point: TrainedPoint, markers: list[str]) -> bool:
    """Whether the store was merged after training jobs that had the present key and reads."""
    merged_at = Path(point.store).stat().st_mtime_ns
    return all(
        (marker := Marker.read(file))
        and marker.is_in(point.run_folder)
        and not changed(marker.dependencies)
        and Path(file).stat().st_mtime_ns <= merged_at
        for file in markers
    )
