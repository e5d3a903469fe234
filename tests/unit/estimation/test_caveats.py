"""The guarantee, and the notes that travel with a store's numbers."""

import numpy as np
import pytest
from scipy.stats import binom

import fcmi
from fcmi.estimation.guarantee import guarantee
from fcmi.store import new_store
from populations import POPULATIONS, simulated

RNG = np.random.default_rng


@pytest.mark.parametrize(
    ("error", "n", "expected"),
    [
        (0, 1000, 0.003988),
        (0.016, 1000, 0.029902),
        (0.191, 1000, 0.227731),
        (0.0308, 80, 0.117930),
        (0.5, 100, 0.638568),
        (1, 10, 1),
        (0.999, 2, 1),
    ],
)
def test_the_guarantee_has_its_known_values(error, n, expected):
    assert guarantee(error, n) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("n", [5, 80])
def test_the_guarantee_of_one_model_fails_less_than_one_time_in_twenty(n):
    limits = np.array([guarantee(errors / n, n) for errors in range(n + 1)])
    for risk in np.linspace(0.01, 0.99, 50):
        assert binom.pmf(np.arange(n + 1), n, risk)[limits < risk].sum() <= 0.05


def test_summary_and_study_have_the_guarantee():
    store = simulated(POPULATIONS["fits well"](RNG(0), (2, 50, 2)), RNG(1), masks=8)
    found = fcmi.summary(store)
    assert found.guarantee == pytest.approx(guarantee(found.test_error, 50))
    assert fcmi.study([store])["guarantee"].item() == found.guarantee
    assert f"At most  {found.guarantee + 5e-5:.4f}" in str(found)


def classifier(trained, held_out):
    """One example in ten is of class 1. The arguments are each class's error rates."""
    rng = RNG(0)
    label, mask = (rng.random((1, 300, 2)) < 0.1) * 1, rng.integers(2, size=(1, 8, 300))
    rates = [np.take(each, label)[:, None] for each in (trained, held_out)]
    wrong = rng.random((1, 8, 300, 2)) < np.where(mask[..., None] == [0, 1], *rates)
    return new_store(mask=mask, label=label, prediction=label[:, None] ^ wrong)


@pytest.mark.parametrize(
    ("trained", "held_out", "notes"),
    [
        ((0, 0), (0.02, 0.02), []),
        ((0, 1), (0, 1), ["commonest class"]),
        ((0, 0), (0.01, 0.4), ["Class 1 has a gap of 0."]),
    ],
)
def test_a_useless_model_and_an_outlying_class_are_noted(trained, held_out, notes):
    store = classifier(trained, held_out)
    found, row = fcmi.summary(store), fcmi.study([store])["note"].item()
    assert len(found.caveats) == len(notes)
    assert all(note in str(found) and note in row for note in notes)


def test_a_clipped_loss_is_noted_in_every_table():
    store = simulated(POPULATIONS["noisy"](RNG(0), (1, 40, 2)), RNG(1), masks=8, soft=True)
    store["loss"].attrs["clipped"] = 0.3
    store["site"] = ("supersample", "pair", "side"), RNG(0).integers(2, size=(1, 40, 2))
    tables = fcmi.study([store]), fcmi.subgroups(store, "site"), fcmi.bounds(store, notes=True)
    assert all(table["note"].str.contains("cut off 30%").all() for table in tables)
