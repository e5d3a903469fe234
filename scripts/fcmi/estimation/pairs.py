"""Information pair by pair, and the examples that leak the most."""

import numpy as np
import pandas as pd
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.estimation.scopes import Runs
from fcmi.estimation.table import SHUFFLES, epochs_of, last_epoch
from fcmi.estimation.uncertainty import shuffled_masks
from fcmi.store import checked

STATISTICS = {
    "predictions": "prediction_information",
    "losses": "loss_information",
    "loss_difference": "difference_information",
    "single_loss": "side_information",
}


@type_checked
def pair_information(
    dataset: xr.Dataset, statistic: str = "predictions", *, floor: bool = False
) -> xr.DataArray:
    """I(statistic; mask bit) in nats, labelled (supersample, [epoch], pair).

    `statistic` is predictions, losses, loss_difference or single_loss, which adds a `side`
    dimension. With `floor`, the mean of the same over shuffled masks.
    """
    if statistic not in STATISTICS:
        raise FcmiError(f"statistic must be one of {', '.join(STATISTICS)}, not {statistic!r}")
    store, layers = checked(dataset), []
    for _, layer in epochs_of(store):
        runs = Runs.of(layer)
        if statistic == "predictions" and runs.prediction is None:
            raise FcmiError("no predicted classes determine this store's loss: ask for `losses`")
        masks = shuffled_masks(runs, SHUFFLES, 0) if floor else [runs.mask]
        layers.append(
            np.mean([getattr(runs.conditional(m), STATISTICS[statistic]) for m in masks], 0)
        )
    values = np.stack(layers, axis=1)
    dims = ("supersample", "epoch", "pair", "side")[: values.ndim]
    coords = {dim: store[dim].to_numpy() for dim in dims if dim in store.dims}
    array = xr.DataArray(values, coords, dims, name="information", attrs={"units": "nats"})
    return array if "epoch" in store.dims else array.squeeze("epoch")


@type_checked
def leaks(dataset: xr.Dataset) -> pd.DataFrame:
    """One row for each example of each supersample at the last epoch, the leakiest first.

    `information` is I(the example's loss; whether it was trained on), `floor` is the same with
    shuffled masks, and the rows are ranked by `excess`, their difference.
    """
    store = last_epoch(checked(dataset)).drop_vars("epoch", errors="ignore")
    trained = store["mask"] == xr.DataArray([0, 1], dims="side")
    loss = store["loss"] if "loss" in store else store["prediction"] != store["label"]
    information, floor = (pair_information(store, "single_loss", floor=f) for f in (False, True))
    table = store[[name for name in ("example", "group", "label") if name in store]].assign(
        information=information,
        floor=floor,
        excess=information - floor,
        loss_trained=loss.where(trained).mean("run"),
        loss_held_out=loss.where(~trained).mean("run"),
    )
    frame = table.to_dataframe(["supersample", "pair", "side"]).reset_index()
    return frame.sort_values("excess", ascending=False, kind="stable", ignore_index=True)
