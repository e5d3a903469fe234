"""Section 4.1 of Harutyunyan et al. (2021): an ensemble reveals no more than its members together.

That holds for the whole mask, for members with independent seeds, and for a combiner that is not
fitted to the data. It is false for a single pair, and false if members share a seed.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.errors import FcmiError
from fcmi.exact.discrete import numbered
from fcmi.exact.enumeration import check_size, with_every_mask
from fcmi.exact.theorems import mask_information
from fcmi.store import checked


@type_checked
def ensemble_information(members: Sequence[xr.Dataset]) -> np.ndarray:
    """For each supersample, the sum of the members' f-CMI: a limit on any ensemble's."""
    return np.sum([mask_information(member)[:, 0] for member in _aligned(members)], axis=0)


@type_checked
def ensemble_bound(members: Sequence[xr.Dataset]) -> float:
    """Corollary 1 with that sum: a bound on the gap of any ensemble of the members."""
    return float(np.sqrt(2 * ensemble_information(members) / members[0].sizes["pair"]).mean())


@type_checked
def combine(
    members: Sequence[xr.Dataset], combiner: Callable[[np.ndarray], np.ndarray]
) -> xr.Dataset:
    """The store of an ensemble, over every combination of its members' seeds.

    `combiner` maps predicted classes (member, ...) to (...).
    """
    stores = _aligned(members)
    if any("loss" in store for store in stores):
        raise FcmiError("only members that predict classes, with the 0-1 loss, can be combined")
    n = stores[0].sizes["pair"]
    seeds = [store.sizes["run"] // 2**n for store in stores]
    check_size(n, 2, prod(seeds))
    mask, *chosen = np.indices((2**n, *seeds)).reshape(len(seeds) + 1, -1)
    picked = [
        s.isel(run=mask * count + seed)
        for s, count, seed in zip(stores, seeds, chosen, strict=True)
    ]
    votes = combiner(np.stack([store["prediction"].to_numpy() for store in picked]))
    if np.shape(votes) != picked[0]["prediction"].shape:
        raise FcmiError("the combiner must map predicted classes (member, ...) to (...)")
    return checked(
        picked[0][["mask", "label"]].assign(prediction=(picked[0]["prediction"].dims, votes))
    )


def _aligned(members: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """The members' stores, with the runs of each in the order of their masks."""
    stores = [with_every_mask(member) for member in members]
    if len({(s.sizes["supersample"], s.sizes["pair"]) for s in stores}) != 1 or not all(
        s["label"].equals(stores[0]["label"])
        for s in stores
        if "label" in s and "label" in stores[0]
    ):
        raise FcmiError("an ensemble needs one or more members, all on the same supersamples")
    aligned = []
    for store in stores:
        order = [numbered(masks).argsort(kind="stable") for masks in store["mask"].to_numpy()]
        per_run = [name for name in store.data_vars if "run" in store[name].dims]
        runs = store[per_run].isel(run=xr.DataArray(order, dims=("supersample", "run")))
        aligned.append(store.assign(runs.drop_vars("run", errors="ignore")))
    return aligned
