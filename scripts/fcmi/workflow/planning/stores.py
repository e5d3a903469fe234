"""Stores that came here without their runs, as from a cluster."""

import json
from pathlib import Path

from fcmi.workflow.planning.points import Point


def stands_without_its_runs(point: Point) -> bool:
    """Whether the store came here without its runs, and its attributes show that it is current."""
    weights = point.variant.settings.learner.pretrained()
    if not Path(point.store).is_file() or all(Path(f).exists() for f in point.run_files()):
        return False
    if (weights and weights.is_local) or point.variant.settings.loss.function:
        # A store records the paths of these, not their content.
        return False
    import netCDF4

    description, checksum = point.description, point.variant.pool.checksum
    try:
        with netCDF4.Dataset(point.store) as store:
            sizes = [store.dimensions[name].size for name in ("supersample", "pair")]
            return (
                json.loads(store.settings) == json.loads(description.settings)
                and store.code_fingerprint == description.code
                and checksum in (None, store.data_checksum)
                and sizes == [point.supersamples, point.n]
            )
    except (OSError, AttributeError, KeyError, ValueError):
        return False
