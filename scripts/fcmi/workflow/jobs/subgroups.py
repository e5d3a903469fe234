"""Estimate for each subgroup. `by` is a column of the stores' sources, or else a variable."""

from pathlib import Path

import pandas as pd
import xarray as xr

from fcmi.answers.subgroups import subgroups, with_variable
from fcmi.base.records import Json
from fcmi.data.settings import OwnData
from fcmi.data.sources import read_covariate
from fcmi.estimation.stores import settings_of
from fcmi.results import with_leading, write_csv
from fcmi.store import read_store


def main(
    stores: list[Path], positions: list[Json], sources: list[OwnData], by: str, output: Path
) -> None:
    parts = []
    for index, position in enumerate(positions):
        store, name = read_store(stores[index]), by
        if sources:
            store, name = with_variable(store, read_covariate(sources[index], by))
        elif by == "noisy" and by not in store and not _has_noise(store):
            store[by] = xr.zeros_like(store["example"], bool)  # The clean point of a sweep.
        parts.append(with_leading(position, subgroups(store, name)))
    write_csv(pd.concat(parts), output)


def _has_noise(store: xr.Dataset) -> bool:
    """True also for a store that does not record its data, or its examples."""
    data = settings_of(store).get("data", {}) if "example" in store else {}
    return bool(data.get("label_noise", True) or data.get("random_labels"))
