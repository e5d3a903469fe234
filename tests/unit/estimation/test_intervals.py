"""The intervals for new data. benchmarks/coverage.py measures them in full."""

from dataclasses import replace

import numpy as np
import pytest

import fcmi
from fcmi.estimation.formulas import BOUNDS
from fcmi.estimation.influence import Influence
from fcmi.estimation.intervals import Clusters
from fcmi.estimation.statistics import in_scope
from fcmi.estimation.stores import Runs
from fcmi.store import checked, new_store
from populations import linear, nearest_neighbour, new_pool, trained
from samples import random_store

RNG = np.random.default_rng


def width(store, name="gap"):
    row = fcmi.bounds(store, only=name, shuffles=0).iloc[0]
    return row["high"] - row["low"]


@pytest.mark.parametrize("scope", ["conditional", "pooled"])
@pytest.mark.parametrize("name", ["fast_rate", "loss_difference", "f_js", "binary_kl"])
def test_a_pairs_influence_value_is_what_leaving_it_out_changes(name, scope):
    runs = Runs.of(checked(random_store(0, (1, 12, 300), recall=0.3)))
    each, formula = replace(runs, prediction=None).statistics(runs.mask), BOUNDS[name].formula

    def without(pair):
        rest = replace(each, counts=np.delete(each.counts, pair, axis=1))
        return formula(rest if scope == "conditional" else in_scope(rest, scope)).item()

    changes = without([]) - np.array([without(pair) for pair in range(20)])
    influence = Influence(each, scope).values(formula)[0, :20]
    np.testing.assert_allclose(influence, changes, atol=0.03 * abs(changes).max())


def test_clusters_add_the_products_of_all_pairs_that_share_a_row():
    pairs = np.concatenate([RNG(seed).permutation(8)[:6].reshape(3, 2) for seed in range(9)])
    influence = RNG(0).normal(size=len(pairs))
    share = np.array([[bool({*a} & {*b}) for a in pairs] for b in pairs])
    assert Clusters(pairs).moment(influence, 2) == pytest.approx(influence @ share @ influence)


@pytest.mark.parametrize("learner", [nearest_neighbour, linear])
@pytest.mark.parametrize(("size", "supersamples"), [(130, 4), (120, 1), (5000, 3)])
def test_the_gap_of_new_pools_is_held_and_not_by_far_too_much(learner, size, supersamples):
    rng = RNG(0)
    stores = [trained(learner, *new_pool(size, rng), 60, supersamples, 8, rng) for _ in range(60)]
    rows = [fcmi.bounds(store, only="gap").iloc[0] for store in stores]
    value, low, high = np.array([row[["value", "low", "high"]] for row in rows], float).T
    assert np.mean((low < value.mean()) & (value.mean() < high)) >= 0.88
    assert np.mean(high - low) < 1.7 * 2 * 1.96 * value.std()


def test_more_supersamples_of_the_same_rows_tell_little_more():
    store = trained(nearest_neighbour, *new_pool(100, RNG(0)), 50, 16, 20, RNG(1))
    few, distinct = store.isel(supersample=[0, 1]), store.drop_vars("example")
    for name in ("gap", "fast_rate"):
        assert width(store, name) > 0.8 * width(few, name)
        assert width(distinct, name) < 0.4 * width(store, name)


def test_the_variance_of_whole_runs_counts():
    """Each run's held-out loss is one number for all its examples."""
    rng = RNG(0)
    mask, level = rng.integers(2, size=(1, 8, 500)), rng.random(8)
    loss = np.where(mask[..., None] == [0, 1], 0, level[:, None, None])
    t_interval = 2 * 2.364624 * level.std(ddof=1) / np.sqrt(8)
    assert width(new_store(mask=mask, loss=loss)) == pytest.approx(t_interval, rel=0.03)


@pytest.mark.parametrize("corrected", [False, True])
def test_one_supersample_has_an_interval_in_every_row(corrected):
    table = fcmi.bounds(random_store(0, (1, 8, 40), 2), corrected=corrected, shuffles=0)
    rows = table.dropna(subset="value")
    assert len(rows) > 40 and rows["std"].isna().all()
    assert ((rows["low"] < rows["value"]) & (rows["value"] < rows["high"])).all()
    assert "{value:.3f} ({low:.3f}, {high:.3f})".format(**rows.iloc[0]) in fcmi.latex(table)
