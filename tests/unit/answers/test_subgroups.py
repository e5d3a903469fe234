"""The gap and the bound of each subgroup."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.estimation.formulas import binary_js_gap
from populations import least_squares, linear, nearest_neighbour, new_pool, trained, tree

RNG = np.random.default_rng
X, Y = new_pool(200, RNG(0))
SIZES = {"n": 40, "supersamples": 3, "masks": 8, "progress": False}


def absolute(found, y):
    return np.minimum(abs(found - y), 1)


@pytest.mark.parametrize(
    ("learner", "loss"),
    [(nearest_neighbour, np.not_equal), (tree, np.not_equal), (least_squares, absolute)],
)
@pytest.mark.parametrize("seed", range(3))
def test_over_every_mask_a_subgroups_bound_is_at_least_its_gap(learner, loss, seed):
    x, y = new_pool(12, rng := RNG(seed))
    mask, by = np.array([[*product((0, 1), repeat=6)]]), rng.integers(3, size=12)
    draws = fcmi.store.new_store(mask=mask, example=np.arange(12).reshape(1, 6, 2))
    store = trained(learner, x, y, 6, 1, 64, rng, loss, like=draws)
    table = fcmi.subgroups(store, by, corrected=False)
    assert (table["bound"] >= table["gap"] - 1e-9).all()
    member, losses = mask[0, ..., None] == [0, 1], store["loss"].values[0]
    information = fcmi.pair_information(store, "single_loss").values.ravel()
    p, q = ((losses * role).sum(0).ravel() / 32 for role in (member, ~member))
    for row in table.itertuples():
        own = by == row.subgroup
        bound = binary_js_gap(p[own].mean(), information[own].mean()).item()
        expected = own.sum(), p[own].mean(), q[own].mean(), bound
        assert (row.examples, row.train_error, row.test_error, row.bound) == pytest.approx(expected)


def test_a_corrected_estimate_below_its_gap_is_raised_to_it():
    mask = np.array([[*product((0, 1), repeat=6)]])
    x, y = new_pool(12, rng := RNG(1))
    draws = fcmi.store.new_store(mask=mask, example=np.arange(12).reshape(1, 6, 2))
    store = trained(linear, x, y, 6, 1, 64, rng, like=draws)
    table = fcmi.subgroups(store, rng.integers(3, size=12))
    assert (table["bound"] >= table["gap"]).all() and "raised to the gap" in table["note"][1]


@pytest.mark.parametrize(("learner", "loss"), [(linear, np.not_equal), (least_squares, absolute)])
def test_one_subgroup_of_everything_gives_the_summary(learner, loss):
    store = trained(learner, X, Y, 40, 2, 8, RNG(0), loss)
    s, row = fcmi.summary(store), fcmi.subgroups(store, ["all"] * 200).iloc[0]
    names = "train_error test_error gap gap_low gap_high bound bound_low bound_high floor"
    expected = s.train_error, s.test_error, s.gap, s.gap_low, s.gap_high, s.value, s.low, s.high
    assert row[names.split()].tolist() == [*expected, s.floor]


def test_a_minority_has_its_own_gap_and_bound():
    rare = np.arange(200) % 8 == 0
    x, y = X + 9 * Y[:, None] * ~rare[:, None], np.where(rare, RNG(1).integers(2, size=200), Y)
    x[rare] -= 20
    store = fcmi.measure(nearest_neighbour, x, y, **SIZES | {"n": 90})
    common, minority = fcmi.subgroups(store, pd.Series(rare, name="rare")).itertuples()
    assert (common.rare, common.gap, common.bound) == (False, 0, 0)
    assert minority.gap_low < 0.5 < minority.gap_high and minority.gap_low > common.gap_high
    assert minority.bound_low < minority.bound < minority.bound_high and minority.bound > 0.4


@pytest.mark.slow
def test_a_small_subgroups_gap_is_held_on_new_pools():
    rng, rows = RNG(0), []
    for _ in range(60):
        x, y = new_pool(130, rng)
        store = trained(nearest_neighbour, x, y, 60, 2, 8, rng)
        rows.append(fcmi.subgroups(store, x[:, 0] > 1, corrected=False).iloc[1])
    table = pd.DataFrame(rows)
    assert (
        table["gap_low"].lt(mean := table["gap"].mean()).mul(table["gap_high"] > mean).mean() > 0.88
    )


def test_classes_have_their_own_names_and_missing_values_a_row():
    store = fcmi.measure(nearest_neighbour, X, np.array(["rose", "iris"])[Y], **SIZES)
    assert fcmi.subgroups(store, corrected=False)["label"].tolist() == ["iris", "rose"]
    by = pd.Series(["b", None, "a", "a"] * 50, index=range(200, 0, -1), name="site")
    table = fcmi.subgroups(store, by, corrected=False)
    assert table["site"].fillna("?").tolist() == ["a", "b", "?"]
    assert table["examples"].sum() == len(np.unique(store["example"]))


def test_groups_take_a_mapping():
    patients = np.array([f"p{row // 2}" for row in range(200)])
    store = fcmi.measure(nearest_neighbour, X, Y, groups=patients, **SIZES)
    table = fcmi.subgroups(store, {name: len(name) for name in patients})
    assert table["subgroup"].tolist() == [2, 3] and table["bound_high"].notna().all()
    for by, cause in [
        (Y, "a mapping from each group's name"),
        ({"p1": 0}, "no value for the group"),
    ]:
        with pytest.raises(FcmiError, match=cause):
            fcmi.subgroups(store, by)


@pytest.mark.parametrize(
    ("by", "cause"),
    [
        ("site", "no `site`, only label, example"),
        (Y[:-1], "199 values, but the pool has 200"),
        (np.r_[Y, Y], "400 values, but the pool has 200"),
        (X, "one value for each row"),
    ],
)
def test_what_cannot_be_meant_is_refused(by, cause):
    store = fcmi.measure(nearest_neighbour, X, Y, **SIZES).assign_attrs(pool_size=200)
    with pytest.raises(FcmiError, match=cause):
        fcmi.subgroups(store, by)


def test_subgroups_too_small_for_an_answer_say_so():
    mask = np.array([[[0, 0], [0, 1]]])
    store = fcmi.store.new_store(mask=mask, loss=np.full((1, 2, 2, 2), 0.5))
    store["site"] = xr.DataArray([[[0, 1], [2, 1]]], dims=("supersample", "pair", "side"))
    table = fcmi.subgroups(store, "site")
    assert np.isnan(table["gap"][0]) and "too few runs" in table["note"][0]
    assert np.isnan(table["gap_low"][2]) and "no interval" in table["note"][2]
