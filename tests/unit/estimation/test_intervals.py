"""The intervals for new data. benchmarks/coverage.py measures them in full."""

import re
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.estimation.estimates import Estimation, Request
from fcmi.estimation.formulas import BOUNDS
from fcmi.estimation.influence import Influence
from fcmi.estimation.intervals import Clusters
from fcmi.estimation.statistics import in_scope
from fcmi.estimation.stores import Runs
from fcmi.store import checked, new_store
from populations import (
    CASES,
    POPULATIONS,
    linear,
    nearest_neighbour,
    new_pool,
    simulated,
    trained,
    true_value,
)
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
@pytest.mark.slow
def test_the_gap_of_new_pools_is_held_and_not_by_far_too_much(learner, size, supersamples):
    rng = RNG(0)
    stores = [trained(learner, *new_pool(size, rng), 60, supersamples, 8, rng) for _ in range(60)]
    rows = [fcmi.bounds(store, only="gap").iloc[0] for store in stores]
    value, low, high = np.array([row[["value", "low", "high"]] for row in rows], float).T
    assert np.mean((low < value.mean()) & (value.mean() < high)) >= 0.88
    assert np.mean(high - low) < 2.2 * 2 * 1.96 * value.std()


def test_more_supersamples_of_the_same_rows_tell_little_more():
    store = trained(nearest_neighbour, *new_pool(100, RNG(0)), 50, 16, 20, RNG(1))
    few, distinct = store.isel(supersample=[0, 1]), store.drop_vars("example")
    for name in ("gap", "fast_rate"):
        assert width(store, name) > 0.8 * width(few, name)
        assert width(distinct, name) < 0.5 * width(store, name)


def test_a_rows_effect_on_the_others_is_measured():
    """Every held-out loss is the mean of its run's training rows. So the gap is the pool's mean."""
    rng, variances = RNG(0), []
    for _ in range(40):
        rows, mask = rng.random((200, 2)), rng.integers(2, size=(1, 30, 200))
        level = rows[np.arange(200), mask].mean(2)[..., None, None]
        runs = Runs(mask, np.where(mask[..., None] == [0, 1], 0, level), None)
        estimation = Estimation(runs, Request(["gap"], corrected=False))
        variances.append(estimation.sampling.variance(estimation.estimates["gap", "conditional"]))
    of_the_pools_mean = 1 / 12 / 400
    found = np.mean([variance.total for variance in variances])
    # A row's mean holds the run itself, which takes a share of about 2 / 30 off the estimate.
    assert found == pytest.approx(of_the_pools_mean * (1 + 1 / 30 - 2 / 30), rel=0.12)


@pytest.mark.slow
def test_the_gap_of_a_ridge_regression_near_interpolation_is_held():
    case, rng = CASES["Ridge, 60 features, t(3) noise"], RNG(0)
    stores = [case.study(178, 80, 2, 15, rng)[0] for _ in range(60)]
    rows = [fcmi.bounds(store, only="gap").iloc[0] for store in stores]
    value, low, high = np.array([row[["value", "low", "high"]] for row in rows], float).T
    assert np.mean((low < value.mean()) & (value.mean() < high)) >= 0.88


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("shuffles", [0, 20])
@pytest.mark.slow
def test_a_plug_in_interval_holds_the_true_value(population, shuffles):
    rates, names = POPULATIONS[population], ["loss_difference", "fast_rate"]
    many, store = rates(RNG(0), (2000, 100, 2)), simulated(rates(RNG(1), (5, 100, 2)), RNG(2))
    for row in fcmi.bounds(store, only=names, shuffles=shuffles).itertuples():
        assert row.low <= true_value(row.bound, many, row.scope) + 1e-9 <= row.high
        assert row.estimator == "plug-in"
        assert row.at_floor == (population == "guesses") or row.scope != "pooled"


def test_a_guesser_is_marked_in_a_latex_table_and_a_figure():
    mask, shape = RNG(0).integers(2, size=(2, 30, 50)), (2, 30, 50, 2)
    store = new_store(
        mask=mask, label=np.zeros((2, 50, 2), int), prediction=RNG(1).integers(2, size=shape)
    )
    table = fcmi.bounds(store)
    text = fcmi.latex(table, curves=["fcmi"])
    assert "f-CMI (plug-in)" in text and re.search(r"0\.\d+ \(0\.000, 0\.\d+\)\$\^\\dagger", text)
    legend = fcmi.plot(table, ax=Figure().subplots()).get_legend()
    assert any(entry.get_text().startswith("At its floor") for entry in legend.get_texts())
    assert "(corrected)" in fcmi.latex(
        fcmi.bounds(store, only="fcmi", corrected=True), curves=["fcmi"]
    )


@pytest.mark.parametrize("corrected", [False, True])
def test_one_supersample_has_an_interval_in_every_row(corrected):
    table = fcmi.bounds(random_store(0, (1, 8, 40), 2), corrected=corrected, shuffles=0)
    rows = table.dropna(subset="value")
    assert len(rows) > 40 and rows["std"].isna().all()
    assert ((rows["low"] < rows["value"]) & (rows["value"] < rows["high"])).all()
    assert "{value:.3f} ({low:.3f}, {high:.3f})".format(**rows.iloc[0]) in fcmi.latex(table)
