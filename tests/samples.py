"""Small tasks and stores with known properties."""

import numpy as np
import xarray as xr

from fcmi.data.settings import OwnData, PoolSettings
from fcmi.data.sources import load_pool


def own_pool(data, real=False, seed=0, **others):
    return load_pool(PoolSettings(data=OwnData.of(data), real=real, seed=seed, **others))


def make_store(mask, label=None, prediction=None, loss=None):
    per_run = ("supersample", "run", "pair", "side")
    variables = {
        "mask": (per_run[:3], mask),
        "label": (("supersample", "pair", "side"), label),
        "prediction": (per_run, prediction),
        "loss": (per_run, loss),
    }
    return xr.Dataset({k: (d, np.asarray(v)) for k, (d, v) in variables.items() if v is not None})


def trained_on(mask):
    """(supersample, run, pair, side): whether the run trained on the example."""
    return np.asarray(mask)[..., None] == np.arange(2)


def memoriser(mask, label):
    """Recalls its training labels and says 0 elsewhere."""
    return make_store(mask, label, np.where(trained_on(mask), np.asarray(label)[:, None], 0))


def random_store(seed, shape=(3, 12, 9), classes=3, recall=0.6, balanced=False, soft=False):
    """A learner that recalls a training label with probability `recall`, and otherwise guesses."""
    rng = np.random.default_rng(seed)
    supersamples, runs, pairs = shape
    mask = rng.integers(2, size=shape)
    if balanced:
        mask = rng.permuted(np.broadcast_to(np.arange(runs)[:, None] % 2, shape), axis=1)
    label = rng.integers(classes, size=(supersamples, pairs, 2))
    recalled = trained_on(mask) & (rng.random((*shape, 2)) < recall)
    if soft:
        return make_store(mask, loss=np.where(recalled, 0, rng.random((*shape, 2))))
    guess = rng.integers(classes, size=(*shape, 2))
    return make_store(mask, label, np.where(recalled, label[:, None], guess))


def values(table):
    return table.set_index(["bound", "scope"]).value
