"""The measures that a store holds, such as the weight norm, each as a mean over the runs."""

import numpy as np
import xarray as xr

from fcmi.base.outputs import MEASURE, MEASURE_PREFIX
from fcmi.estimation.intervals import Estimate


def measures_of(store: xr.Dataset) -> dict[str, xr.DataArray]:
    """The variables `measure_NAME` that have a number for each run, by the name `measure:NAME`."""
    return {
        MEASURE + str(name).removeprefix(MEASURE_PREFIX): values
        for name, values in store.items()
        if str(name).startswith(MEASURE_PREFIX)
        and set(values.dims) - {"epoch"} == {"supersample", "run"}
        and values.dtype.kind in "biuf"
    }


def mean_of_measure(values: xr.DataArray) -> Estimate | None:
    """The mean at one epoch. None if any run lacks a value, as the rest would be no fair sample."""
    by_run = values.transpose("supersample", "run").to_numpy().astype(float)
    return Estimate.of_mean(by_run.mean(1)) if np.isfinite(by_run).all() else None
