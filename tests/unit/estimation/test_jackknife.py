"""The corrected estimate for losses between 0 and 1, against its value from many masks."""

import numpy as np
import pytest
from scipy.special import expit

import fcmi
from fcmi.estimation.estimates import estimator_for
from fcmi.estimation.formulas import BOUNDS
from fcmi.estimation.plugin import Jackknife
from fcmi.estimation.stores import Runs
from populations import least_squares, linear, new_pool, trained
from samples import make_store, random_store, values

RNG = np.random.default_rng


def quoted(store, corrected=False):
    runs, key = Runs.of(store), ("fast_rate", "conditional")
    return (
        estimator_for(runs, corrected).values([runs.mask], {key: BOUNDS["fast_rate"]})[key].item()
    )


def assert_near_many_masks(store, sets):
    """The plug-in from all the masks is the truth, to a few percent."""
    truth = quoted(store)
    for masks, tolerance in ((30, 0.08), (8, 0.2)):
        parts = [store.isel(run=slice(k * masks, (k + 1) * masks)) for k in range(sets)]
        found = np.mean([quoted(part, corrected=True) for part in parts])
        assert found == pytest.approx(truth, rel=tolerance)


def kernel_regression(x_train, y_train, x, seed):
    def kernel(rows):
        return np.exp(
            -((rows**2).sum(1)[:, None] + (x_train**2).sum(1) - 2 * rows @ x_train.T) / 20
        )

    return kernel(x) @ np.linalg.solve(kernel(x_train) + np.eye(len(x_train)), y_train)


@pytest.mark.parametrize("learner", [kernel_regression, least_squares])
def test_a_regression(learner):
    x, _ = new_pool(120, rng := RNG(0))
    y = np.sin(x[:, 0]) + x[:, 1] + rng.normal(size=120)
    store = trained(learner, x, y, 60, 1, 1000, rng, lambda a, b: np.minimum(abs(a - b) / 6, 1))
    assert_near_many_masks(store, 20)


@pytest.mark.parametrize("group", [2, 5, 50])
def test_groups(group):
    n = {2: 60, 5: 30, 50: 12}[group]
    x, y = new_pool(2 * n * group, rng := RNG(0))
    x += rng.normal(size=(2 * n, 10)).repeat(group, 0)  # Each group's own offset.
    assert_near_many_masks(trained(linear, x, y, n, 1, 1000, rng, group=group), 20)


@pytest.mark.parametrize(
    ("case", "loss"),
    [
        ("subspace", lambda score: np.clip(-score / 30, 0, 1)),
        ("noisy_descent", lambda score: expit(-score)),
        ("forest", lambda score: expit(-score) ** 2),
        ("perceptron", lambda score: np.minimum(np.logaddexp(0, -score) / 4, 1)),
    ],
)
def test_studies_of_96_masks(large_data, case, loss):
    if not (file := large_data.parent / f"cases/scores/{case}.npz").exists():
        pytest.skip("there is no cases/scores beside FCMI_TEST_DATA")
    keep, score = (np.load(file)[name][::2] for name in ("keep", "score"))
    store = make_store(keep[None, :, 1::2], loss=loss(score.astype(float)).reshape(1, 96, -1, 2))
    truth = quoted(store, corrected=True)
    assert quoted(store) == pytest.approx(truth, rel=0.15)
    for masks, tolerance in ((30, 0.08), (8, 0.2)):
        parts = [store.isel(run=slice(k * masks, (k + 1) * masks)) for k in range(3)]
        found = np.mean([quoted(part, corrected=True) for part in parts])
        assert found == pytest.approx(truth, rel=tolerance)


def test_it_is_the_textbook_jackknife_of_the_information_and_of_each_root():
    store = random_store(0, (1, 8, 30), soft=True)
    calibration = Jackknife(Runs.of(store)).calibration
    without = [store.drop_isel(run=run) for run in range(8)]

    def jackknifed(of, calibration=1):
        return of(store) + 7 * calibration * (of(store) - np.mean([*map(of, without)], axis=0))

    information = jackknifed(lambda s: fcmi.pair_information(s, "single_loss").values, calibration)
    found = values(fcmi.bounds(store, corrected=True, shuffles=0)).xs("conditional", level=1)
    mean = information.mean()
    assert found["weighted"] == pytest.approx(4 * mean + 4 * np.sqrt(found["train_error"] * mean))
    assert found["ecmi"] == pytest.approx(
        jackknifed(lambda s: fcmi.bounds(s, only="ecmi").value[0])
    )
    by_example = fcmi.pair_information(store, "single_loss", corrected=True)
    np.testing.assert_allclose(by_example, information, atol=1e-9)


@pytest.mark.slow
def test_every_row_has_an_interval_whatever_the_order_of_the_runs():
    store = random_store(1, (3, 23, 12), soft=True)
    table, moved = (
        fcmi.bounds(each, corrected=True, shuffles=2).dropna(subset="value")
        for each in (store, store.isel(run=RNG(0).permutation(23)))
    )
    assert (table["low"] < table["value"]).all() and (table["value"] < table["high"]).all()
    numbers = ["value", "std", "low", "high", "floor"]
    np.testing.assert_allclose(moved[numbers], table[numbers], atol=1e-8)
