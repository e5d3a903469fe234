"""A store that clearly breaks a condition is refused, and no honest one is."""

import json
from itertools import product

import numpy as np
import pytest
from sklearn.linear_model import Perceptron

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.estimation.conditions import carried_scores, checked_for_bounds
from fcmi.estimation.stores import Runs
from fcmi.store import new_store
from populations import CASES, coin_labels, nearest_neighbour
from project import ROOT

RNG = np.random.default_rng


def memorising(mask, seen=None, seed=0):
    """It errs on 40% of the examples, unless it has `seen` them: by default, in this run."""
    is_hard = RNG(seed).random((len(mask), 1, mask.shape[2], 2)) < 0.4
    seen = mask[..., None] == np.arange(2) if seen is None else seen
    return new_store(mask=mask, loss=1.0 * (is_hard & ~seen))


def fair(*shape):
    return RNG(1).integers(2, size=shape)


UNFAIR = {
    "30 seeds on one split": fair(1, 1, 100).repeat(30, 1),
    "3 seeds on each of 10 splits": fair(2, 10, 100).repeat(3, 1),
    "one pair flipped a run": np.eye(100, dtype=int)[None, :30],
    "a coin of 0.7": (RNG(0).random((1, 30, 100)) < 0.7).astype(int),
    "one coin for all pairs": (np.arange(30) % 2)[None, :, None].repeat(100, 2),
}


@pytest.mark.parametrize("name", UNFAIR)
@pytest.mark.parametrize("function", [fcmi.bounds, fcmi.summary, fcmi.convergence, fcmi.leaks])
def test_masks_that_are_no_fair_coins_are_refused(name, function):
    with pytest.raises(FcmiError, match=r"the masks are no \w+ coins.*fcmi.draw"):
        function(memorising(UNFAIR[name]))


@pytest.mark.parametrize("kept", ["the run before", "all earlier runs", "the first run"])
def test_runs_that_know_earlier_masks_are_refused(kept):
    own = (mask := fair(1, 30, 100))[..., None] == np.arange(2)
    earlier = {
        "the run before": np.roll(own, 1, axis=1),
        "all earlier runs": np.cumsum(own, axis=1) > (np.arange(30)[:, None, None] + 1) / 2,
        "the first run": own[:, :1],
    }[kept]
    with pytest.raises(FcmiError, match=r"carries state.*Build a new model"):
        fcmi.summary(memorising(mask, own | earlier))


def test_a_warm_started_model_is_refused_and_its_runs_are_kept():
    x, y, model = RNG(0).normal(size=(400, 300)), RNG(1).integers(2, size=400), Perceptron()

    def learner(x_train, y_train, x, seed):
        return model.partial_fit(x_train, y_train, [0, 1]).predict(x)

    sizes = {"n": 200, "supersamples": 1, "masks": 8}
    store = fcmi.measure(learner, x, y, **sizes, progress=False, verify=False)
    with pytest.raises(FcmiError, match="carries state"):
        fcmi.bounds(store)
    assert store.sizes["run"] == 8


def designs(n, rng):
    half = rng.integers(2, size=(2, 8, n))
    yield np.stack([half, 1 - half], axis=2).reshape(2, 16, n)  # Twins side by side.
    yield np.concatenate([half, 1 - half], axis=1)
    for runs in (2, 4, 30):
        yield rng.permuted(np.tile((np.arange(runs) % 2)[:, None], (2, 1, n)), axis=1)


@pytest.mark.parametrize("n", [5, 80, 1000])
def test_twins_and_balanced_masks_pass(n):
    for seed in range(10):
        for mask in designs(n, RNG(seed)):
            assert checked_for_bounds(memorising(mask, seed=seed))["mask"].size == mask.size


def test_an_enumeration_of_all_masks_passes():
    x, y = coin_labels(24, RNG(0))
    mask = np.array([*product((0, 1), repeat=12)])
    rows = 2 * np.arange(12) + mask
    loss = np.array([nearest_neighbour(x[each], y[each], x, 0) != y for each in rows])
    store = new_store(mask=mask[None], loss=1.0 * loss.reshape(1, -1, 12, 2))
    assert checked_for_bounds(store).sizes["run"] == 4096


@pytest.mark.slow
def test_honest_studies_pass_and_their_scores_are_standard_normal():
    rng, scores = RNG(0), []
    for case, (size, *runs), _ in product(CASES.values(), [(178, 2, 30), (4000, 1, 8)], range(8)):
        store = checked_for_bounds(case.study(size, 80, *runs, rng)[0])
        scores += carried_scores(Runs.of(store))
    assert len(scores) > 500 and abs(np.mean(scores)) < 0.2 and 0.8 < np.std(scores) < 1.1


@pytest.mark.slow
def test_every_kept_store_passes():
    folders = "results/reproduction", "tests/data/many_masks", "tests/data/released_1.2"
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.nc")]
    assert len([checked_for_bounds(fcmi.read_store(file)) for file in files]) > 20


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({"settings": {"loss": {"scale": 2}}}, "for the clipped loss, and "),
        ({"settings": {"learner": {"function": "f"}}}, "uses no other row of x"),
        ({"versions": [{"sklearn": "1.6"}, {"sklearn": "1.7"}]}, "version: sklearn 1.6 and 1.7"),
        ({}, "on a new group"),
    ],
)
def test_the_summary_says_what_its_guarantee_is_for(attributes, said):
    plain = memorising(fair(1, 4, 10))
    store = plain.assign_attrs({name: json.dumps(value) for name, value in attributes.items()})
    if not attributes:
        store["group"] = (
            ("supersample", "pair", "side"),
            np.arange(20).reshape(1, 10, 2).astype(str),
        )
    assert said in str(fcmi.summary(store)) and said not in str(fcmi.summary(plain))


def test_a_draw_past_the_limit_of_a_store_is_refused_at_once():
    with pytest.raises(FcmiError, match="limit is 2 billion"):
        fcmi.draw(2 * 10**6, n=10**6, supersamples=1000, masks=10_000)
