"""A store is checked by training one of its runs again."""

import json
from dataclasses import replace

import numpy as np
import pytest

import fcmi
from fcmi.api.preparation import prepare
from fcmi.data.supersamples import from_pool
from fcmi.runs.checking import CLOSE, CONFIRMING, OTHER, VARYING, check_store
from fcmi.runs.train import Observer

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(400, 2)), RNG.integers(2, size=400)


def nearest(x_train, y_train, x, seed):
    return y_train[((x[:, None] - x_train) ** 2).sum(-1).argmin(1)]


def seedless(x_train, y_train, x, seed):
    return nearest(x_train, y_train, x, seed) ^ (RNG.random(len(x)) < 0.05)


def early(x_train, y_train, x, seed):
    for epoch in range(1, 2 + seed % 3):
        yield fcmi.Outputs(nearest(x_train[epoch:], y_train[epoch:], x, 0), measures={"e": epoch})


def elsewhere(store):
    return store.assign_attrs(device="NVIDIA H100")


def one_flipped(store):
    store["prediction"][..., 0, 0] = 1 - store["prediction"][..., 0, 0]
    return store


def made_right(store):
    return store.assign(prediction=store["label"].broadcast_like(store["prediction"]))


def exchanged(store):
    return store.assign(prediction=store["prediction"].roll(run=1))


@pytest.fixture
def verdicts(tmp_path):
    def check(learner, *changes, groups=None):
        store = fcmi.measure(learner, X, Y, n=100, supersamples=2, masks=6, groups=groups)
        by_row = {"x": X, "y": Y, "groups": groups, "sample_weight": None}
        options = dict.fromkeys(("jobs", "allow_copies", "progress", "verify"))
        call = prepare(learner, "zero_one", by_row, None, options | {"device": "cpu", "masks": 6})
        described = call.settings.described(call.settings.learner, 100, "", call.labels)
        described = replace(described, settings=json.dumps(json.loads(store.settings)))
        data, found = from_pool(call.pool, 100, 0, range(2)), set()
        for change in changes:
            store = change(store)
        for seed in range(6):
            job, rng = replace(call.job(""), root=tmp_path / str(seed)), np.random.default_rng(seed)
            found.add(check_store(store, job, described, data, data.one, rng, Observer()).verdict)
        return found

    return check


@pytest.mark.parametrize(
    ("learner", "changes", "verdict"),
    [
        (nearest, [], "same outputs"),
        (early, [], "same outputs"),
        (nearest, [one_flipped], OTHER),
        (nearest, [one_flipped, elsewhere], CLOSE),
        (nearest, [made_right, elsewhere], OTHER),
        (nearest, [exchanged, elsewhere], OTHER),
        (seedless, [], VARYING),
        (seedless, [exchanged], OTHER),
    ],
)
def test_the_verdict_for_whichever_run_is_taken(verdicts, learner, changes, verdict):
    assert verdicts(learner, *changes) == {verdict}


def test_a_store_of_groups(verdicts):
    assert verdicts(nearest, groups=np.arange(400) // 2) == {"same outputs"}


@pytest.mark.parametrize("name", ["mask", "label", "example"])
def test_an_altered_design_is_found_in_any_run(verdicts, name):
    def altered(store):
        store[name][-1, -1, -1] = store[name][-1, -1, -1] == 0
        return store

    (verdict,) = verdicts(nearest, altered)
    assert f"`{name}`" in verdict and verdict not in CONFIRMING
