"""`compare` says what differs, and counts the sampling error that two stores share only once."""

from functools import partial

import numpy as np
import pytest

import fcmi
from populations import POPULATIONS, nearest_neighbour, new_pool, simulated, trained, tree

RNG = np.random.default_rng
X, Y = new_pool(60, RNG(0))


def measured(x=X, y=Y, learner=nearest_neighbour, **options):
    sizes = {"n": 20, "supersamples": 2, "masks": 4} | options
    return fcmi.measure(learner, x, y, **sizes, progress=False)


def gap(first, second, **options):
    return fcmi.compare(first, second, only="gap", **options).iloc[0]


@pytest.mark.parametrize(
    ("changes", "paired", "note"),
    [
        ({}, True, ""),
        ({"seed": 1}, False, "unpaired"),
        ({"n": 25}, False, "different n: 20 and 25; unpaired"),
        (dict(zip("xy", new_pool(60, RNG(1)), strict=True)), False, "different data; unpaired"),
        ({"x": X[::-1]}, False, "different data; unpaired"),
        ({"y": Y ^ (np.arange(60) < 3)}, True, "different labels"),
        ({"groups": np.arange(60)}, False, "different data; unpaired"),
    ],
)
def test_each_difference_is_named(changes, paired, note):
    row = gap(measured(), measured(**changes))
    assert row["paired"] == paired and row["note"].removeprefix("higher; ") == note


def test_one_loss_is_not_called_lower_than_another():
    first, second = (
        measured(y=X[:, 0], loss={"name": "absolute", "scale": scale}) for scale in (2, 200)
    )
    row = gap(first, second)
    assert row["high"] < 0
    assert row["note"] == "different losses: absolute (scale 2.0) and absolute (scale 200.0)"
    assert "different losses: 0 or 1 and between" in gap(measured().drop_attrs(), first)["note"]


def test_a_0_1_loss_is_paired_with_another_over_many_supersamples():
    first = simulated(POPULATIONS["fits well"](RNG(0), (11, 10, 2)), RNG(1), masks=4)
    row = fcmi.compare(first, first.assign(loss=first["loss"] / 2), only="fast_rate").iloc[0]
    assert row["paired"] and row["low"] < row["difference"] < row["high"]


def test_other_features_of_the_same_rows_are_paired_when_that_is_said():
    first, second = measured(), measured(x=X[:, :3])
    assert not gap(first, second)["paired"] and gap(first, second, same_rows=True)["paired"]


def test_stores_that_record_no_data_are_told_apart_by_their_labels():
    first, second = measured().drop_attrs(), measured(y=Y[::-1]).drop_attrs()
    assert gap(first, first)["paired"] and "different data" in gap(first, second)["note"]


@pytest.mark.slow
@pytest.mark.parametrize("same_draws", [True, False])
def test_two_seeds_differ_at_most_about_one_time_in_twenty(same_draws):
    """By the plug-in, which is quick. benchmarks/comparison.py trains trees, and corrects."""
    rng, found = RNG(0), []
    for _ in range(100):
        pool, stores = POPULATIONS["fits well"](rng, 70), []
        for _ in range(2):
            if not (stores and same_draws):
                example = np.array([rng.permutation(70)[:60].reshape(30, 2) for _ in range(5)])
                store = simulated([rate[example] for rate in pool], rng, masks=10)
            rate = np.where(
                store["mask"].values[..., None] == [0, 1], *(r[example][:, None] for r in pool)
            )
            loss = store["loss"].copy(data=rng.random(rate.shape) < rate)
            stores.append(store.assign(loss=loss, example=(loss[:, 0].dims, example)))
        found.append(gap(*stores)[["difference", "high"]])
    difference, high = np.array(found, float).T
    assert np.mean(abs(difference) > high - difference) <= 0.09
    assert np.mean(high - difference) < 2 * 1.96 * difference.std()


@pytest.mark.parametrize("supersamples", [1, 3])
@pytest.mark.slow
def test_a_shallow_tree_has_a_lower_bound_than_an_unlimited_one(supersamples):
    study = partial(trained, n=150, supersamples=supersamples, masks=30, rng=RNG(1))
    deep = study(partial(tree, depth=None), *(pool := new_pool(320, RNG(0))))
    table = fcmi.compare(deep, study(tree, *pool, like=deep), only="loss_difference")
    assert table["paired"].all() and table["note"][0] == "lower"


@pytest.mark.parametrize("corrected", [False, True])
@pytest.mark.slow
def test_bias_alone_makes_no_bound_higher(corrected):
    """Both ignore their training set: one by a fixed rule, and one at random."""
    rng, verdicts = RNG(0), []
    for _ in range(6):
        noisy = simulated([np.full((3, 60, 2), 0.2)] * 2, rng)
        rule = np.broadcast_to(rng.random((3, 1, 60, 2)) < 0.2, noisy["loss"].shape)
        fixed = noisy.assign(loss=noisy["loss"].copy(data=rule))
        table = fcmi.compare(
            fixed, noisy, only=["fast_rate", "loss_difference"], corrected=corrected
        )
        verdicts += table["note"].str.startswith(("higher", "lower")).tolist()
    assert np.mean(verdicts) <= 0.1 and "second at floor" in table["note"][0]
