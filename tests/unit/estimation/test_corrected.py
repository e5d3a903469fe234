"""The corrected estimate, against thousands of masks and simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.estimation.bayes import Binomial, Likelihood
from fcmi.estimation.estimates import estimator_for
from fcmi.estimation.formulas import BOUNDS
from fcmi.estimation.stores import Runs
from fcmi.store import checked
from populations import POPULATIONS, simulated, true_value
from project import ROOT
from samples import make_store, random_store, values

MANY = ROOT / "tests/data/many_masks"
TRUTH = pd.read_csv(MANY / "truth.csv")
RNG = np.random.default_rng


def corrected(store, **options):
    return fcmi.bounds(store, corrected=True, **{"shuffles": 0} | options)


def point_values(store, names):
    """Conditional, from one fit, without those behind the interval."""
    runs = Runs.of(checked(store))
    wanted = {(name, "conditional"): BOUNDS[name] for name in names}
    return np.concatenate([*estimator_for(runs, True).values([runs.mask], wanted).values()])


def test_the_fit_and_the_posterior_are_those_of_a_thousand_plain_em_steps():
    rng = RNG(0)
    times = rng.binomial(8, 0.5, 60)
    wrong, other = rng.binomial(times, 0.2), rng.binomial(8 - times, rng.random(60))
    likelihood = Likelihood(Binomial.of(wrong, times, 8), Binomial.of(other, 8 - times, 8), 8)
    p, q = (
        a.ravel()
        for a in np.meshgrid(*[np.sin(np.linspace(0, np.pi / 2, 25)) ** 2] * 2, indexing="ij")
    )
    table = binom.pmf(wrong[:, None], times[:, None], p) * binom.pmf(
        other[:, None], 8 - times[:, None], q
    )
    prior, penalty = np.full(625, 1 / 625), 0.03 * (p > q)
    for _ in range(1000):
        posterior = table * prior / (table @ prior)[:, None]
        prior = posterior.mean(0) / (1 + penalty - penalty @ prior)
        prior /= prior.sum()
    fitted = likelihood.fitted_prior(slice(None))
    np.testing.assert_allclose(table @ fitted.ravel(), table @ prior, rtol=0.02)
    drawn = likelihood.posterior_rates(fitted, rng.random((2, 4000, 60)))
    np.testing.assert_allclose(np.mean(drawn, 1), [posterior @ p, posterior @ q], atol=0.03)


@pytest.mark.parametrize("case", TRUTH["case"].unique())
@pytest.mark.slow
def test_30_masks_come_near_the_value_from_thousands(case):
    store, truth = fcmi.read_store(MANY / f"{case}.nc"), TRUTH[TRUTH["case"] == case]
    sets = [store.isel(run=slice(start, start + 30)) for start in range(0, 180, 30)]
    found = np.mean([point_values(part, truth["bound"]) for part in sets], axis=0)
    assert (abs(found / truth["value"] - 1) <= truth["tolerance"]).all()


@pytest.mark.slow
def test_a_learner_that_guesses_reveals_next_to_nothing():
    store = simulated(POPULATIONS["guesses"](RNG(0), (5, 200, 2)), RNG(1))
    row = corrected(store, only="ecmi", shuffles=20, notes=True).iloc[0]
    assert row["value"] < 0.03 and row["low"] == 0 and row["note"] == "at floor"
    assert fcmi.bounds(store, only="ecmi", shuffles=0)["value"][0] > 0.25


@pytest.mark.parametrize(
    ("population", "masks", "soft", "tolerance"),
    [
        ("errs more in training", 30, False, 0.15),
        ("fits well", 30, True, 0.1),
        *(
            pytest.param(name, 1000, False, 0.03, marks=pytest.mark.slow)
            for name in POPULATIONS
            if name != "guesses"
        ),
    ],
)
@pytest.mark.slow
def test_simulations_with_a_known_truth(population, masks, soft, tolerance):
    rates, names = (
        POPULATIONS[population](RNG(0), (5, 200, 2)),
        ["ecmi", "loss_difference", "fast_rate"],
    )
    found = point_values(simulated(rates, RNG(1), masks, soft), names)
    np.testing.assert_allclose(found, [true_value(name, rates) for name in names], rtol=tolerance)


@pytest.mark.slow
def test_the_table_has_the_same_rows_and_columns_and_is_always_the_same():
    store = random_store(0, (3, 12, 40), classes=2)
    table, plug_in = corrected(store, shuffles=2), fcmi.bounds(store)
    pd.testing.assert_frame_equal(table, corrected(store, shuffles=2), check_exact=True)
    pd.testing.assert_frame_equal(table[["bound", "scope"]], plug_in[["bound", "scope"]])
    assert table.columns.equals(plug_in.columns) and table["value"].isna().equals(
        plug_in["value"].isna()
    )
    rows = table.dropna(subset="value")
    assert ((rows["low"] <= rows["value"]) & (rows["value"] <= rows["high"])).all()
    found = values(table)
    assert found["fcmi", "conditional"] == found["ecmi", "conditional"]
    assert found["fast_rate", "conditional"] == values(corrected(store, only="fast_rate")).iloc[0]
    assert found.iloc[3:].min() > 0.9 * found["gap", "conditional"]


def test_a_row_that_is_not_covered_has_no_value_and_says_why():
    store = random_store(0, (1, 6, 9), classes=3)
    store["sgld_sum"] = ("supersample", "run"), np.ones((1, 6)), {"batch_size": 2}
    table = corrected(store, only=["fcmi", "variance", "sgld", "sharpness"], gamma=0.5, notes=True)
    empty = table[table["value"].isna()]
    assert set(empty["bound"]) == {"fcmi", "variance", "sgld"}
    assert empty["note"].str.startswith("not corrected: ").all()
    with pytest.raises(FcmiError, match="only with two classes"):
        fcmi.pair_information(store, corrected=True)


def test_one_supersample_a_side_never_trained_on_and_no_errors():
    rates = POPULATIONS["fits well"](RNG(0), (1, 400, 2))
    store = simulated(rates, RNG(1))
    store["mask"].values[0, :, 0] = 0
    row = corrected(store, only="ecmi").iloc[0]
    assert row["value"] == pytest.approx(true_value("ecmi", rates), rel=0.1)
    assert row["low"] < true_value("ecmi", rates) < row["high"] and np.isnan(row["std"])
    perfect = corrected(
        make_store(RNG(0).integers(2, size=(2, 5, 4)), loss=np.zeros((2, 5, 4, 2))), shuffles=2
    )
    assert (perfect.dropna(subset="value")[["value", "low"]].iloc[1:] == 0).all(axis=None)
    # A test error of 17% would show no error in 16 examples one time in twenty.
    np.testing.assert_allclose((1 - perfect["high"].dropna()) ** 16, 0.05)


def test_with_many_supersamples_the_jackknife_takes_them_in_ten_folds():
    rates = POPULATIONS["fits well"](RNG(0), (24, 20, 2))
    row = corrected(simulated(rates, RNG(1)), only="loss_difference").iloc[0]
    assert row["low"] < true_value("loss_difference", rates) < row["high"] < 1.3 * row["low"]


def test_examples_and_pairs_are_nearer_their_truth_than_by_the_plug_in():
    rates = POPULATIONS["few examples leak"](RNG(0), (2, 300, 2))
    store = simulated(rates, RNG(1))
    huge = simulated(rates, RNG(2), masks=5000)
    for statistic in ("single_loss", "losses"):
        truth = fcmi.pair_information(huge, statistic)
        errors = [
            ((fcmi.pair_information(store, statistic, corrected=c) - truth) ** 2).mean()
            for c in (True, False)
        ]
        assert errors[0] < 0.6 * errors[1]
    leaks = fcmi.leaks(store, corrected=True)
    assert (
        leaks.columns.equals(fcmi.leaks(store).columns)
        and leaks["information"].is_monotonic_decreasing
    )


@pytest.mark.slow
def test_convergence_is_flat_where_the_plug_in_drifts():
    store = simulated(POPULATIONS["noisy"](RNG(0), (1, 1500, 2)), RNG(1), masks=40)
    ranges = []
    for flag in (True, False):
        table = fcmi.convergence(store, "ecmi", corrected=flag, shuffles=0)
        ranges.append(np.ptp(table.query("scope == 'conditional' and masks >= 10")["value"]))
    assert ranges[0] < ranges[1] / 4
