"""Estimate from more and more of a store's masks, and pair by pair."""

from pathlib import Path

import xarray as xr

from fcmi.estimation.pairs import pair_information
from fcmi.estimation.table import convergence, last_epoch
from fcmi.planning.csvfiles import write_csv
from fcmi.planning.entry import run
from fcmi.store import read_store


def main(store: Path, masks: Path, pairs: Path) -> None:
    dataset = last_epoch(read_store(store))
    write_csv(convergence(dataset, ["gap", "fcmi", "ecmi", "fast_rate"]), masks)
    statistic = "losses" if "loss" in dataset else "predictions"
    information, floor = (pair_information(dataset, statistic, floor=f) for f in (False, True))
    write_csv(
        xr.Dataset({"information": information, "floor": floor}).to_dataframe().reset_index(), pairs
    )


run(main)
