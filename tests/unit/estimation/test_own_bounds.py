"""A user's own bounds."""

import numpy as np
import pandas as pd
import pytest

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.estimation.formulas import BOUNDS
from populations import POPULATIONS, simulated
from samples import make_store, random_store, trained_on, values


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


@pytest.mark.parametrize(("corrected", "soft"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize("population", ["guesses", "fits well"])
def test_a_built_in_formula_has_one_interval_under_any_name(population, corrected, soft):
    rng, names = np.random.default_rng(0), ["ecmi", "single_loss", "weighted", "binary_js", "f_kl"]
    store = simulated(POPULATIONS[population](rng, (2, 40, 2)), rng, 16, soft)
    own = {f"my_{name}": BOUNDS[name].formula for name in names}
    table = fcmi.bounds(store, only=names, own=own, corrected=corrected, shuffles=0)
    ends = table.set_index("bound")[["value", "low", "high"]]
    np.testing.assert_allclose(ends.loc[[*own]], ends.loc[names], atol=1e-12)


def test_the_interval_of_a_false_bound_is_not_raised_to_the_gap():
    own = {"small": lambda s: root_information(s) / 100, "negative": lambda s: -root_information(s)}
    table = fcmi.bounds(random_store(0), only="gap", own=own).query("scope == 'conditional'")
    gap, small, negative = table.itertuples()
    assert 0 <= small.low < small.high < gap.value and negative.low < negative.value < 0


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


def test_what_is_no_function_of_means_gets_its_interval_from_the_supersamples():
    own = {"median": lambda s: np.median(s.loss_information, axis=1)}
    store = random_store(0, (4, 12, 9))
    row = fcmi.bounds(store, only="median", own=own).iloc[0]
    assert row["sampling_error"] == pytest.approx(3.182446 * row["std"] / 2)
    whole_pool = store.assign(example=(store["label"].dims, [np.arange(18).reshape(9, 2)] * 4))
    row = fcmi.bounds(whole_pool, only="median", own=own, notes=True).iloc[0]
    assert np.isnan(row["low"]) and "no interval" in row["note"]


def close_losses():
    mask = np.random.default_rng(0).integers(2, size=(3, 30, 100))
    return make_store(mask, loss=np.where(trained_on(mask), 0.30, 0.32))


def test_a_raw_bound_sees_the_losses_themselves_and_statistics_their_bernoulli_variables():
    @fcmi.raw_bound
    def raw(store):
        return np.square(store["loss"].diff("side")).mean()

    own = {"raw": raw, "counted": lambda s: s.squared_difference.mean(1)}
    found = values(fcmi.bounds(close_losses(), only="gap", own=own))
    assert found["raw", "conditional"] == pytest.approx(0.0004)
    assert found["counted", "conditional"] == pytest.approx(0.3 * 0.68 + 0.32 * 0.7)


def test_a_raw_bound_gets_a_mean_a_spread_and_a_floor_and_cannot_alter_the_store():
    @fcmi.raw_bound
    def again(store):
        signed = (1 - 2 * store["mask"]) * (store["loss"][..., 1] - store["loss"][..., 0])
        store["mask"][:] = 0
        return signed.mean()

    gap, own = fcmi.bounds(random_store(0), only="gap", own=again).itertuples()
    assert (own.value, own.std) == pytest.approx((gap.value, gap.std))
    assert own.low < own.value < own.high and abs(own.floor) < own.value / 5


@pytest.mark.parametrize(
    ("function", "cause"),
    [(lambda s: s["mask"], r"shape \(12, 9\)"), (lambda s: np.nan, "nan"), (lambda s: s.a, "Attr")],
)
def test_a_faulty_raw_bound(function, cause):
    with pytest.raises(fcmi.FcmiError, match=f"the bound mine .*{cause}"):
        fcmi.bounds(random_store(0), only="gap", own={"mine": fcmi.raw_bound(function)})


def test_a_bound_that_is_clearly_below_the_gap_is_noted():
    own = {"half": lambda s: s.pair_gap.mean(1) / 2, "raw": fcmi.raw_bound(lambda store: 0)}
    table = fcmi.bounds(random_store(0, (4, 30, 50)), own=own, notes=True)
    assert set(table.loc[table["note"].str.contains("below the gap"), "bound"]) == set(own)
