"""Estimate from more and more of a store's masks, and pair by pair."""

from pathlib import Path

import pandas as pd
import xarray as xr

from fcmi.base.quoted import QUOTED
from fcmi.estimation import tables
from fcmi.estimation.stores import last_epoch
from fcmi.results import write_csv
from fcmi.store import read_store


def main(store: Path, output: Path, pairs: Path) -> None:
    dataset = last_epoch(read_store(store))
    plug_in = tables.convergence(dataset, ["gap", "fcmi", "ecmi", QUOTED[0]])
    corrected = tables.convergence(dataset, ["fcmi", "ecmi"], corrected=True, shuffles=0)
    write_csv(pd.concat([plug_in, corrected]), output)
    statistic = "losses" if "loss" in dataset else "predictions"
    by_pair = {
        name: tables.pair_information(dataset, statistic, floor=name == "floor")
        for name in ("information", "floor")
    }
    write_csv(xr.Dataset(by_pair).to_dataframe().reset_index(), pairs)
