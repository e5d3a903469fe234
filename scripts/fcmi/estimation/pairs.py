"""Information pair by pair, and the examples whose losses reveal the most."""

from operator import attrgetter

import numpy as np
import pandas as pd
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.estimation.bayes import Posterior
from fcmi.estimation.corrected import Method, method_for
from fcmi.estimation.counts import information as information_in
from fcmi.estimation.floors import shuffled_masks
from fcmi.estimation.jackknife import Jackknife
from fcmi.estimation.plugin import PlugIn
from fcmi.estimation.scopes import Runs
from fcmi.estimation.statistics import Statistics
from fcmi.estimation.table import SHUFFLES, epochs_of, last_epoch
from fcmi.store import checked

STATISTICS = {
    "predictions": "prediction_information",
    "losses": "loss_information",
    "loss_difference": "difference_information",
    "single_loss": "side_information",
}
DRAWS_A_PAIR, DRAWS_AT_ONCE = 64, 8


@type_checked
def pair_information(
    dataset: xr.Dataset,
    statistic: str = "predictions",
    *,
    floor: bool = False,
    corrected: bool = False,
) -> xr.DataArray:
    """I(statistic; mask bit) in nats, labelled (supersample, [epoch], pair).

    `statistic` is predictions, losses, loss_difference or single_loss, which adds a `side`
    dimension. With `floor`, the mean of the same over shuffled masks. With `corrected`, its
    posterior mean for a 0-1 loss, and otherwise its jackknife, which can be negative.
    """
    if statistic not in STATISTICS:
        raise FcmiError(f"statistic must be one of {', '.join(STATISTICS)}, not {statistic!r}")
    store, layers = checked(dataset), []
    for _, layer in epochs_of(store):
        runs = Runs.of(layer)
        if statistic == "predictions" and runs.prediction is None:
            raise FcmiError("no predicted classes determine this store's loss: ask for `losses`")
        if corrected and statistic == "predictions" and not runs.has_two_classes:
            raise FcmiError("predictions are corrected only with two classes: ask for `losses`")
        method = method_for(runs, corrected)
        masks = (
            shuffled_masks(runs, min(SHUFFLES, method.most_shuffles), 0) if floor else [runs.mask]
        )
        layers.append(np.mean([_information(method, mask, statistic) for mask in masks], 0))
    values = np.stack(layers, axis=1)
    dims = ("supersample", "epoch", "pair", "side")[: values.ndim]
    coords = {dim: store[dim].to_numpy() for dim in dims if dim in store.dims}
    array = xr.DataArray(values, coords, dims, name="information", attrs={"units": "nats"})
    return array if "epoch" in store.dims else array.squeeze("epoch")


@type_checked
def leaks(dataset: xr.Dataset, *, corrected: bool = False) -> pd.DataFrame:
    """One row for each example of each supersample at the last epoch, the most revealing first.

    `information` is I(the example's loss; whether it was trained on), `floor` is the same with
    shuffled masks, and the rows are ranked by `excess`, their difference. With `corrected`, both
    are corrected, and the rows are ranked by `information`, which then needs no floor.

    This is about the mean loss, which makes the gap. An example can rank low here and still be
    exposed to an attacker: see `fcmi.audit(store).examples`.
    """
    store = last_epoch(checked(dataset)).drop_vars("epoch", errors="ignore")
    information, floor = (
        pair_information(store, "single_loss", floor=f, corrected=corrected) for f in (False, True)
    )
    trained = store["mask"] == xr.DataArray([0, 1], dims="side")
    loss = store["loss"] if "loss" in store else store["prediction"] != store["label"]
    table = store[[name for name in ("example", "group", "label") if name in store]].assign(
        information=information,
        floor=floor,
        excess=information - floor,
        loss_trained=loss.where(trained).mean("run"),
        loss_held_out=loss.where(~trained).mean("run"),
    )
    frame = table.to_dataframe(["supersample", "pair", "side"]).reset_index()
    return frame.sort_values(
        "information" if corrected else "excess", ascending=False, kind="stable", ignore_index=True
    )


def _information(method: Method, mask: np.ndarray, statistic: str) -> np.ndarray:
    of = attrgetter(STATISTICS[statistic])
    if isinstance(method, PlugIn):
        return of(method.statistics(mask))
    if isinstance(method, Jackknife):
        whole, *parts = map(of, method.tables(mask))
        return method.extrapolated(whole, parts, method.reach)
    return _posterior_mean(method.posterior(mask), statistic)


def _posterior_mean(posterior: Posterior, statistic: str) -> np.ndarray:
    supersamples, _, pairs = posterior.mask.shape
    likelihood = posterior.likelihood
    if statistic == "single_loss":  # It depends on one example alone, so its mean is a plain sum.
        rates = np.stack(
            np.meshgrid(likelihood.trained.rates, likelihood.held_out.rates, indexing="ij"), -1
        )
        on_grid = information_in(np.stack([1 - rates, rates], -1))
        return likelihood.posterior_mean(posterior.prior, on_grid).reshape(supersamples, pairs, 2)
    from scipy.stats import qmc  # It is slow to import.

    # Every pair takes the same quantiles, so that pairs with equal counts get equal values.
    quantiles = (
        qmc.Halton(4, scramble=False).fast_forward(1).random(DRAWS_A_PAIR).T.reshape(2, 2, -1)
    )
    means = []
    for part in np.split(quantiles.swapaxes(1, 2), DRAWS_A_PAIR // DRAWS_AT_ONCE, axis=1):
        tables, _ = posterior.tables(posterior.prior, np.tile(part, supersamples * pairs))
        found = getattr(Statistics(tables, prediction_counts=tables), STATISTICS[statistic])
        means.append(found.reshape(supersamples, -1, pairs).mean(1))
    return np.mean(means, axis=0)
