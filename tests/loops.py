"""What a store must hold, by a hand-written loop over its `example` and `mask`."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing as rows_of

import fcmi
from fcmi.learners.runner import Runner
from fcmi.runs import replay
from fcmi.runs import train as training

SIZES = {"n": 12, "supersamples": 1, "masks": 3}


def measure(learner, x, y, **options):
    return fcmi.measure(learner, x, y, **SIZES | {"progress": False} | options)


class Trained(list):
    replays = 0


@contextmanager
def trained_runs(interrupt_after=None):
    """The supersample and number of each run that this process finishes. Checks count apart."""
    trained, train, ensure_runs = Trained(), Runner.train, replay.ensure_runs

    def counting(*arguments):
        for records in train(*arguments):
            trained.extend(records[["supersample", "run"]].tolist())
            yield records
            if len(trained) == interrupt_after:
                raise KeyboardInterrupt

    def replaying(*arguments):
        trained.replays += 1
        with mock.patch.object(Runner, "train", train):
            return ensure_runs(*arguments)

    def checking(*arguments, check=training._refuse_carried_state):
        with mock.patch.object(Runner, "train", train):
            return check(*arguments)

    with (
        mock.patch.object(training, "_refuse_carried_state", checking),
        mock.patch.object(Runner, "train", counting),
        mock.patch.object(replay, "ensure_runs", replaying),
    ):
        yield trained


def by_hand(store, fit_predict):
    """Yields each run's position, and `fit_predict(training rows, all rows, seed)`."""
    example, mask = store["example"].values, store["mask"].values
    for position in np.ndindex(mask.shape[:2]):
        pairs = example[position[0]]
        train = pairs[np.arange(len(pairs)), mask[position]]
        yield position, fit_predict(train, pairs.ravel(), int(store["seed"][position]))


def assert_as_by_hand(store, estimator, x, y):
    """`estimator` may be a function of the seed."""
    y = np.asarray(y)

    def fit_predict(train, everything, seed):
        model = clone(estimator) if hasattr(estimator, "fit") else estimator(seed)
        return np.ravel(model.fit(rows_of(x, train), y[train]).predict(rows_of(x, everything)))

    for position, predicted in by_hand(store, fit_predict):
        np.testing.assert_array_equal(
            np.unique(y)[store["prediction"][position]].ravel(), predicted
        )


def people(size=60):
    """A table with gaps, text, categories and nullable types, and its labels."""
    rng = np.random.default_rng(0)
    y = rng.choice(["ill", "well"], size)
    words = np.where(y == "ill", "cough and fever", "runs and swims")
    frame = pd.DataFrame(
        {
            "age": rng.normal(50, 10, size).round(1) + 9 * (y == "ill"),
            "visits": pd.array(rng.integers(9, size=size), "Int64"),
            "region": pd.Categorical(rng.choice(["NA", "EU", "AS"], size)),
            "note": [f"{rng.choice(w.split())} {rng.choice(['daily', 'runs'])}" for w in words],
        }
    )
    for offset, name in enumerate(["age", "visits", "region"]):
        frame.loc[offset::5, name] = None
    return frame, y
