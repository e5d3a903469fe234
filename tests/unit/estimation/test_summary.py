"""Every sentence of the summary is true."""

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_digits, load_wine

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.store import new_store
from populations import (
    POPULATIONS,
    least_squares,
    nearest_neighbour,
    new_pool,
    simulated,
    trained,
    tree,
)
from samples import memoriser

RNG = np.random.default_rng


def store_of(population, shape=(3, 100, 2), masks=30):
    return simulated(POPULATIONS[population](RNG(0), shape), RNG(1), masks)


@pytest.mark.slow
def test_it_quotes_the_corrected_conditional_binary_js():
    store = store_of("fits well")
    summary, row = fcmi.summary(store), fcmi.bounds(store, only="binary_js", corrected=True).iloc[0]
    assert (summary.value, summary.low, summary.high) == tuple(row[["value", "low", "high"]])
    assert summary.gap == pytest.approx(summary.test_error - summary.train_error)
    assert (summary.vacuous, summary.noise, summary.more) == (False, False, "supersamples")
    assert f"{row['value']:.4f} (95%: {row['low']:.4f} to" in str(summary)
    assert len(str(summary).splitlines()) == 7


@pytest.mark.slow
def test_noise_and_vacuous():
    noise = fcmi.summary(store_of("guesses"))
    assert (noise.noise, noise.too_few_runs, noise.more, noise.low) == (True, False, "masks", 0)
    mask = RNG(0).integers(2, size=(1, 12, 20))
    vacuous = fcmi.summary(memoriser(mask, np.ones((1, 20, 2), int)))
    assert vacuous.vacuous and "Vacuous" in str(vacuous) and "nan" not in str(vacuous)


def test_few_runs_of_a_guesser_are_too_few_to_call_it_noise():
    summary = fcmi.summary(store_of("guesses", (1, 100, 2), masks=8))
    assert (summary.noise, summary.too_few_runs) == (False, True) and "Note" not in str(summary)


@pytest.mark.parametrize(
    ("load", "n", "supersamples", "masks"),
    [
        *((load_digits, 200, *runs) for runs in [(4, 2), (2, 4), (1, 4), (1, 8)]),
        (load_wine, 40, 5, 3),
    ],
)
@pytest.mark.slow
def test_a_clear_gap_is_never_reported_as_nothing(load, n, supersamples, masks):
    def unlimited(*arguments):
        return tree(*arguments, depth=None)

    summary = fcmi.summary(
        trained(unlimited, *load(return_X_y=True), n, supersamples, masks, RNG(0))
    )
    assert summary.gap_low > 0 and summary.low > 0 and not summary.noise
    assert "Noise" not in str(summary) and "leak" not in str(summary)
    assert ("Too few runs" in str(summary)) == ("gap itself is clear" in str(summary))
    assert summary.too_few_runs or masks > 2
    assert summary.more == "masks" or masks == 8


def test_losses_that_give_every_member_away_have_a_small_bound_and_no_word_of_safety():
    mask = RNG(0).integers(2, size=(5, 30, 100))
    summary = fcmi.summary(
        new_store(mask=mask, loss=np.where(mask[..., None] == [0, 1], 0.3, 0.32))
    )
    assert 0.02 <= summary.value < 0.025 and not summary.noise
    assert "It is about the loss, not privacy." in str(summary) and "leak" not in str(summary)


def test_a_bound_below_the_gap_is_remarked_on():
    """With three masks, a quarter of the pairs are never seen from both sides."""
    stores = (
        new_store(mask=mask, loss=np.where(mask[..., None] == [0, 1], 0, 0.1))
        for mask in RNG(0).integers(2, size=(20, 1, 3, 6))
    )
    summary = min(map(fcmi.summary, stores), key=lambda found: found.value)
    assert summary.value < summary.gap <= summary.high and "below the measured gap" in str(summary)


def test_a_brier_loss_near_zero_is_bounded_from_above_or_remarked_on():
    def shares(x_train, y_train, x, seed):
        return np.mean([tree(x_train, y_train, x, seed + k, None, 2) for k in range(3)], axis=0)

    x, y = load_digits(n_class=2, return_X_y=True)
    summary = fcmi.summary(trained(shares, x, y, 100, 2, 15, RNG(0), lambda p, y: (p - y) ** 2))
    assert summary.value == pytest.approx(summary.gap, rel=0.15)
    assert (summary.value < summary.gap) == ("below the measured gap" in str(summary))


@pytest.mark.parametrize(("scale", "is_clipped"), [(300, False), (40, True)])
@pytest.mark.slow
def test_a_regression_and_its_scale(scale, is_clipped):
    x, y = load_diabetes(return_X_y=True)
    loss = {"name": "absolute", "scale": scale}
    store = fcmi.measure(least_squares, 20 * x, y, n=100, loss=loss, progress=False)
    summary, plug_in = fcmi.summary(store), fcmi.bounds(store, only="binary_js")["value"][0]
    assert summary.gap < summary.value < plug_in
    assert ("about the clipped loss" in str(summary)) == is_clipped
    store["loss"].attrs.clear()  # As fcmi 1.1 wrote it.
    assert fcmi.summary(store).clipped == pytest.approx(summary.clipped)


@pytest.mark.parametrize(("size", "more"), [(210, "data"), (20_000, "supersamples")])
@pytest.mark.slow
def test_the_advice_is_more_data_where_the_pool_limits_the_interval(size, more):
    store = trained(nearest_neighbour, *new_pool(size, RNG(0)), 100, 3, 30, RNG(1))
    assert fcmi.summary(store).more == more


def test_scores_alone_have_no_bounds():
    store = new_store(mask=np.zeros((1, 2, 3), int), score=np.zeros((1, 2, 3, 2)))
    for call in (fcmi.summary, fcmi.bounds, fcmi.leaks):
        with pytest.raises(FcmiError, match="give the loss a `scale` or a `range`"):
            call(store)
