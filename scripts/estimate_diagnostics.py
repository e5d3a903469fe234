"""Estimate from more and more of a store's masks, and pair by pair."""

from pathlib import Path

import xarray as xr

from fcmi.csvfiles import write_csv
from fcmi.estimation.pairs import pair_information
from fcmi.estimation.table import convergence, last_epoch
from fcmi.plotting.series import both_estimates
from fcmi.store import read_store
from fcmi.workflow.jobs.entry import run


def main(store: Path, masks: Path, pairs: Path) -> None:
    dataset = last_epoch(read_store(store))
    plug_in = convergence(dataset, ["gap", "fcmi", "ecmi", "fast_rate"])
    corrected = convergence(dataset, ["fcmi", "ecmi"], corrected=True, shuffles=0)
    write_csv(both_estimates([plug_in], [corrected]), masks)
    statistic = "losses" if "loss" in dataset else "predictions"
    information, floor = (pair_information(dataset, statistic, floor=f) for f in (False, True))
    write_csv(
        xr.Dataset({"information": information, "floor": floor}).to_dataframe().reset_index(), pairs
    )


run(main)
