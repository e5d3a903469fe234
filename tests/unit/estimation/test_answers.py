"""`summary`, `compare` and a user's own bounds."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier

import fcmi
from fcmi import cli
from fcmi.errors import FcmiError
from populations import POPULATIONS, simulated
from samples import memoriser, random_store

RNG = np.random.default_rng


def store_of(population, shape=(3, 100, 2), masks=30, seed=0):
    return simulated(POPULATIONS[population](RNG(seed), shape), RNG(seed + 1), masks)


def test_the_summary_quotes_the_corrected_conditional_fast_rate():
    store = store_of("fits well")
    summary, row = fcmi.summary(store), fcmi.bounds(store, only="fast_rate", corrected=True).iloc[0]
    assert (summary.value, summary.low, summary.high) == tuple(row[["value", "low", "high"]])
    assert summary.gap == pytest.approx(summary.test_error - summary.train_error)
    assert (summary.vacuous, summary.noise, summary.more) == (False, False, "supersamples")
    assert f"{row['value']:.4f} (95%: {row['low']:.4f} to" in str(summary)
    assert len(str(summary).splitlines()) == 6


def test_the_summary_says_noise_and_vacuous_and_what_would_help():
    noise = fcmi.summary(store_of("guesses"))
    assert (noise.noise, noise.more, noise.low) == (True, "masks", 0)
    vacuous = fcmi.summary(
        memoriser(RNG(0).integers(2, size=(1, 12, 20)), np.ones((1, 20, 2), int))
    )
    assert (vacuous.vacuous, vacuous.more) == (True, "supersamples") and "nan" not in str(vacuous)


def gaps(store):
    return [fcmi.bounds(store.isel(supersample=[s]), only="gap")["value"].item() for s in range(4)]


def test_the_intervals_are_those_of_the_paired_and_of_welchs_t_test():
    first, other = (store_of("fits well", (4, 20, 2), seed=seed) for seed in (0, 5))
    second = first.assign(loss=first["loss"] & (RNG(0).random(first["loss"].shape) < 0.5))
    for store, paired, test in [
        (second, True, stats.ttest_rel),
        (other, False, lambda a, b: stats.ttest_ind(a, b, equal_var=False)),
    ]:
        row = fcmi.compare(first, store, only="gap").iloc[0]
        expected = test(gaps(store), gaps(first)).confidence_interval()
        np.testing.assert_allclose(row[["low", "high"]].astype(float), expected)
        assert row["paired"] == paired == ("unpaired" not in row["note"])


def test_two_seeds_seldom_differ():
    """By the plug-in, which is quick. benchmarks/comparison.py does the same when corrected."""
    rng, found = RNG(0), []
    for _ in range(200):
        rates = POPULATIONS["fits well"](rng, (5, 20, 2))
        first = simulated(rates, rng, masks=10)
        rate = np.where(first["mask"].values[..., None] == [0, 1], *(r[:, None] for r in rates))
        second = first.assign(loss=first["loss"].copy(data=rng.random(rate.shape) < rate))
        found.append(
            fcmi.compare(first, second, only="ecmi", corrected=False).iloc[0]["note"] != ""
        )
    assert 0.015 <= np.mean(found) <= 0.09


def test_a_shallow_tree_leaks_less_than_an_unlimited_one():
    x, y = load_breast_cancer(return_X_y=True)
    deep, shallow = (
        fcmi.measure(DecisionTreeClassifier(max_depth=depth), x, y, n=250, progress=False)
        for depth in (None, 3)
    )
    table = fcmi.compare(deep, shallow).set_index(["bound", "scope"])
    assert table["paired"].all() and table.loc[("fcmi", "conditional"), "note"] == "lower"


def root_information(statistics):
    return np.sqrt(2 * statistics.difference_information).mean(axis=1)


@pytest.mark.parametrize("corrected", [False, True])
def test_an_own_bound_gets_all_that_a_built_in_one_does(corrected):
    table = fcmi.bounds(
        random_store(0),
        only="loss_difference",
        own=root_information,
        corrected=corrected,
        notes=True,
    )
    built_in, own = (
        rows.drop(columns="bound").reset_index(drop=True) for _, rows in table.groupby("bound")
    )
    pd.testing.assert_frame_equal(built_in, own)
    assert len(own) == 3 and own[["low", "floor"]].notna().all(axis=None)


def test_an_own_bound_knows_n_and_is_told_what_a_scope_lacks():
    own = {
        "size": lambda s: np.full(len(s.counts), s.n),
        "f": lambda s: s.prediction_information.mean(1),
    }
    table = fcmi.bounds(
        random_store(0, (1, 6, 9), 2), only="gap", own=own, corrected=True, shuffles=0, notes=True
    )
    assert table.query("bound == 'size'")["value"].tolist() == [9, 9, 9]
    assert table.query("bound == 'f'")["value"].notna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"gap": root_information}, "the name 'gap' is taken"),
        ({"a": lambda s: s.loss_information}, "the bound a returned shape"),
        ({"a": lambda s: s.nothing}, "the bound a raised AttributeError"),
    ],
)
def test_a_faulty_own_bound(own, cause):
    with pytest.raises(FcmiError, match=cause):
        fcmi.bounds(random_store(0), own=own)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("summary a.nc", "Verdict"),
        ("compare a.nc a.nc --only gap", "0.0000"),
        ("bounds a.nc --corrected --only fcmi", "not corrected: it needs predictions"),
        ("bounds a.nc --only gap --own mine.py:half", "half "),
        ("bounds a.nc --latex gap fast_rate:pooled", "Fast rate (pooled)"),
    ],
)
def test_the_commands(tmp_path, monkeypatch, capsys, typed, printed):
    monkeypatch.chdir(tmp_path)
    fcmi.write_store(random_store(0, (2, 4, 5)), "a.nc")
    (tmp_path / "mine.py").write_text("def half(s):\n    return s.test_error / 2\n")
    monkeypatch.setattr(sys, "argv", ["fcmi", *typed.split()])
    cli.main()
    assert printed in capsys.readouterr().out
