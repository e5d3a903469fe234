"""The bounds of sections 2 and 3 of Harutyunyan et al. (2021), whose numbers the docstrings cite.

Those of section 2.1 take every data set of a finite domain. The others take a store of every mask:
each is exact for the store's supersamples, and averages over them. `of` chooses the variable whose
information is taken: the "predictions" or the "weights".
"""

from typing import Literal

import numpy as np
import xarray as xr
from scipy.special import rel_entr

from fcmi.base.errors import FcmiError
from fcmi.base.validation import type_checked
from fcmi.exact.enumeration import (
    Datasets,
    erasure_information,
    mutual_information,
    row_codes,
    subsets,
    with_every_mask,
)

SIGMA = 0.5
"""A loss in [0, 1] is subgaussian with this sigma."""
Variable = Literal["predictions", "weights"]


@type_checked
def input_output_bound(datasets: Datasets, m: int | None = None) -> float:
    """Theorem 2.2, equation (5); by default m = n, which is theorem 2.1 (Xu and Raginsky)."""
    return float(np.sqrt(2 * SIGMA**2 * datasets.information(m) / (m or datasets.n)).mean())


@type_checked
def input_output_squared_bound(datasets: Datasets) -> float:
    """Theorem 2.2, equation (6), on the expected squared gap."""
    return float(4 * SIGMA**2 / datasets.n * (datasets.information().item() + np.log(3)))


@type_checked
def erasure_bound(datasets: Datasets) -> float:
    """Theorem 2.3, equation (8)."""
    return float(np.sqrt(2 * SIGMA**2 * datasets.erasure_information()).mean())


@type_checked
def erasure_squared_bound(datasets: Datasets) -> float:
    """Theorem 2.3, equation (9), on the expected squared gap."""
    return float(4 * SIGMA**2 / datasets.n * (datasets.erasure_information().sum() + np.log(3)))


@type_checked
def mask_information(
    store: xr.Dataset, m: int | None = None, of: Variable = "predictions"
) -> np.ndarray:
    """Definition 3.1, or equation (10) for weights: I(variable; the mask on u) in nats.

    Shaped (supersample, subset), over all subsets u of m pairs; by default the whole mask.
    The predictions are those on the pairs in u.
    """
    return np.array(
        [
            [
                mutual_information(_on_pairs(values, u), masks[:, u])
                for u in subsets(masks.shape[1], m)
            ]
            for masks, values in _supersamples(store, of)
        ]
    )


@type_checked
def conditional_information(
    store: xr.Dataset, of: Variable = "predictions", whole: bool = False
) -> np.ndarray:
    """I(variable; bit i | the other bits), shaped (supersample, pair).

    The predictions are those on pair i or, if `whole`, on all pairs.
    """
    return np.array(
        [
            [
                erasure_information(values if whole else _on_pairs(values, [i]), masks, i)
                for i in range(masks.shape[1])
            ]
            for masks, values in _supersamples(store, of)
        ]
    )


@type_checked
def cmi_bound(store: xr.Dataset) -> float:
    """Theorem 2.4 (Steinke and Zakynthinou)."""
    return float(np.sqrt(2 * mask_information(store, of="weights").mean() / store.sizes["pair"]))


@type_checked
def cmi_subset_bound(store: xr.Dataset, m: int) -> float:
    """Theorem 2.5 (Haghifam et al.): the mean over subsets is inside the root."""
    return float(np.sqrt(2 * mask_information(store, m, "weights").mean(1) / m).mean())


@type_checked
def cmi_pointwise_bound(store: xr.Dataset, m: int) -> float:
    """Theorem 2.6, equation (13). By proposition 2 it does not decrease with m."""
    return float(np.sqrt(2 * mask_information(store, m, "weights") / m).mean())


@type_checked
def fcmi_bound(store: xr.Dataset, m: int = 1) -> float:
    """Theorem 3.1, equation (18): corollary 1 at m = n, and corollary 2 at m = 1."""
    return float(np.sqrt(2 * mask_information(store, m) / m).mean())


@type_checked
def squared_bound(store: xr.Dataset, of: Variable = "predictions") -> float:
    """On the expected squared gap: theorem 3.1 (19), or for weights theorem 2.6 (14)."""
    return float(8 * (mask_information(store, of=of).mean() + 2) / store.sizes["pair"])


@type_checked
def conditional_bound(store: xr.Dataset, of: Variable = "predictions") -> float:
    """Theorem 3.2, equation (23), or for weights theorem A.1."""
    return float(np.sqrt(2 * conditional_information(store, of)).mean())


@type_checked
def conditional_squared_bound(store: xr.Dataset, of: Variable = "predictions") -> float:
    """On the expected squared gap: the second part of theorem 3.2, or for weights of A.1."""
    information = conditional_information(store, of, whole=True).sum(1).mean()
    return float(8 / store.sizes["pair"] * (information + 2))


@type_checked
def divergence_cap(store: xr.Dataset, whole: bool = False) -> np.ndarray:
    """Proposition 4: an upper limit on `conditional_information`, from flipping each bit.

    It is infinite for most deterministic learners, and so is capped at ln 2.
    """
    caps = [
        [
            _flip_divergence(values if whole else _on_pairs(values, [i]), masks, i)
            for i in range(masks.shape[1])
        ]
        for masks, values in _supersamples(store, "predictions")
    ]
    return np.minimum(caps, np.log(2))


def _flip_divergence(values: np.ndarray, masks: np.ndarray, i: int) -> float:
    """A quarter of the KL divergences, both ways, between bit i = 0 and 1 given the other bits."""
    cell = row_codes(np.column_stack([np.delete(masks, i, 1), row_codes(values)]))
    p, q = (np.bincount(cell, masks[:, i] == bit) * 2 / len(masks) for bit in (0, 1))
    return float((rel_entr(p, q) + rel_entr(q, p)).sum() / 4)


def _on_pairs(values: np.ndarray, pairs: list[int]) -> np.ndarray:
    """Predictions on some pairs. Weights, one number a run, are always taken whole."""
    return values if values.ndim == 1 else values[:, pairs]


def _supersamples(dataset: xr.Dataset, of: Variable) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each supersample's masks, and the variable's value in each of its runs."""
    store = with_every_mask(dataset)
    name = {"predictions": "prediction", "weights": "weights"}.get(of)
    if name not in store:
        raise FcmiError(f"the store has no {of}; enumerate_masks records predictions and `weights`")
    return list(
        zip(
            store["mask"].to_numpy(),
            store[name].transpose("supersample", ...).to_numpy(),
            strict=True,
        )
    )
