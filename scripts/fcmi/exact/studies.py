"""The small problems behind the figures on exact information and stability."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from fcmi import exact
from fcmi.estimation.tables import bounds

Points = Iterator[tuple[str, int, Any]]
"""The points of a figure: each a series, an x, and a value for each supersample or repeat."""


def threshold_data(
    n: int, supersamples: int, noise: float, seed: int, features: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Points in the unit cube. The label is whether their mean is above 1/2, flipped at times."""
    generator = np.random.default_rng([seed, n])
    x = generator.random((supersamples, n, 2, features))
    return x, ((x.mean(-1) > 0.5) ^ (generator.random(x.shape[:3]) < noise)).astype(int)


def best_threshold(x: np.ndarray, y: np.ndarray) -> float:
    """The w for which 1[x > w] makes the fewest training errors, midway between two points."""
    edges = np.sort(np.concatenate([[0, 1], x]))
    candidates = (edges[1:] + edges[:-1]) / 2
    return float(candidates[((x > candidates[:, None]) != y).sum(1).argmin()])


def threshold_learner(
    x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, seed: int
) -> np.ndarray:
    return x[:, 0] > best_threshold(x_train[:, 0], y_train)


def hiding_weights(x_train: np.ndarray, y_train: np.ndarray, seed: int) -> str:
    """The threshold's digits, followed by all the training data in digits too small to matter."""
    return f"{best_threshold(x_train[:, 0], y_train):.40f}" + "".join(map(str, x_train.tobytes()))


def _stump(
    feature: int, x_train: np.ndarray, y_train: np.ndarray, x: np.ndarray, seed: int
) -> np.ndarray:
    """A threshold on one feature, fitted to the half of the examples that the seed picks."""
    return x[:, feature] > best_threshold(x_train[seed::2, feature], y_train[seed::2])


def exact_subsets(n: int, supersamples: int, noise: float, seed: int) -> Points:
    """The bounds against the subset size m, for a learner that hides its data in its weights."""
    data = threshold_data(n, supersamples, noise, seed)
    store = exact.enumerate_masks(threshold_learner, *data, weights=hiding_weights)
    each = [store.isel(supersample=[s]) for s in range(supersamples)]
    gaps = [bounds(one, only="gap")["value"].item() for one in each]
    for m in range(1, n + 1):
        yield "gap", m, gaps
        yield "prediction_based", m, [exact.fcmi_bound(one, m) for one in each]
        yield "weight_based", m, [exact.cmi_pointwise_bound(one, m) for one in each]


def exact_ensemble(n: int, members: int, supersamples: int, noise: float, seed: int) -> Points:
    """The f-CMI of a majority vote of stumps, against the sum over its members."""
    data = threshold_data(n, supersamples, noise, seed, features=members)
    stores = [exact.enumerate_masks(partial(_stump, j), *data, seeds=2) for j in range(members)]
    for size in range(1, members + 1):
        ensemble = exact.combine(stores[:size], lambda votes: votes.mean(0) > 0.5)
        yield "majority_vote", size, exact.mask_information(ensemble)
        yield "sum_over_members", size, exact.ensemble_information(stores[:size])
        yield "entropy_of_the_mask", size, [n * np.log(2)]


def exact_vc(n: list[int], supersamples: int, noise: float, seed: int) -> Points:
    """The exact f-CMI of a threshold, against the two limits from its VC dimension of 1."""
    for size in n:
        store = exact.enumerate_masks(
            threshold_learner, *threshold_data(size, supersamples, noise, seed)
        )
        yield "exact_fcmi", size, exact.mask_information(store)
        yield "sauer_sum", size, [exact.sauer_information(1, size)]
        yield "vc_bound", size, [exact.vc_information(1, size)]


def exact_convergence(n: int, masks: list[int], repeats: int, noise: float, seed: int) -> Points:
    """The plug-in estimate from random draws of one supersample's masks, and its exact value."""
    store = exact.enumerate_masks(threshold_learner, *threshold_data(n, 1, noise, seed))
    generator, truth = np.random.default_rng(seed), exact.fcmi_bound(store)
    for count in masks:
        samples = (store.isel(run=generator.integers(2**n, size=count)) for _ in range(repeats))
        table = pd.concat([bounds(sample, only="fcmi") for sample in samples])
        yield "exact_fcmi", count, [truth]
        yield "plug_in", count, table["value"]
        yield "floor:plug_in", count, [table["floor"].mean()]


def stability_ridge(n: list[int], alpha: float, trials: int, repeats: int, seed: int) -> Points:
    """Theorem 4.2 for ridge regression on the diabetes data. min(1, |error|) has gamma = 1."""
    x, y = map(scale, load_diabetes(return_X_y=True))

    def loss(predicted: np.ndarray, target: np.ndarray) -> np.ndarray:
        return np.minimum(1, np.abs(predicted - target))

    for size in n:
        estimate = partial(
            exact.functional_stability, Ridge(alpha), x, y, n=size, trials=trials, loss=loss
        )
        found = [estimate(seed=seed + repeat) for repeat in range(repeats)]
        yield "gap", size, [stability.gap for stability in found]
        yield "stability_bound", size, [stability.gap_bound(1) for stability in found]
        yield "direct_bound", size, [stability.direct_bound(1) for stability in found]


STUDIES: dict[str, Callable[..., Points]] = {
    study.__name__: study
    for study in (exact_subsets, exact_ensemble, exact_vc, exact_convergence, stability_ridge)
}


def study_numbers(name: str, settings: dict[str, Any]) -> pd.DataFrame:
    """The numbers of the figure `name`: the mean and standard deviation at each point."""
    rows = [
        (name, series, x, pd.Series(np.ravel(values)))
        for series, x, values in STUDIES[name](**settings)
    ]
    return pd.DataFrame(
        [(*where, values.mean(), values.std()) for *where, values in rows],
        columns=["figure", "series", "x", "value", "std"],
    )
