"""The theorems of sections 2 to 4, on learners small enough to enumerate."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier

import fcmi
from fcmi import exact
from fcmi.base.errors import FcmiError
from fcmi.base.yaml_files import read_yaml
from fcmi.exact import studies
from project import ROOT
from samples import random_store, values

LN2, SLACK = np.log(2), 1e-9
X, Y = np.array([0, 1, 2]), np.array([0, 1, 1])
SIDES = np.array([[0, 1], [0, 1]])  # As inputs, these show the learner its mask.


def table_learner(seed, n):
    """An arbitrary randomised learner on the domain X: tables from data to weights to labels."""
    rng = np.random.default_rng(seed)
    choice, hypotheses = rng.integers(5, size=(3,) * n + (2,)), rng.integers(2, size=(5, 3))

    def weights(x_train, y_train, seed):
        return choice[(*x_train, seed)]

    def predict(x_train, y_train, x, seed):
        return hypotheses[weights(x_train, y_train, seed), x]

    return predict, weights


def gap(store):
    return fcmi.bounds(store, only="gap")["value"].item()


def assert_ascending(*numbers):
    assert (np.diff(numbers) > -SLACK).all(), numbers


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_theorems_2_1_to_2_3_and_proposition_1(seed, n):
    learner, weights = table_learner(seed, n)
    mass = np.random.default_rng(seed).dirichlet(np.ones(3))
    found = exact.enumerate_datasets(
        learner, X, Y, n=n, probabilities=mass, seeds=2, weights=weights
    )
    by_m = [exact.input_output_bound(found, m) for m in range(1, n + 1)]
    assert_ascending(abs(found.gap), *by_m, exact.input_output_bound(found))
    assert_ascending(by_m[0], exact.erasure_bound(found))
    assert_ascending(
        found.squared_gap,
        exact.input_output_squared_bound(found),
        exact.erasure_squared_bound(found),
    )


def test_closed_forms_for_a_learner_that_keeps_its_first_example():
    found = exact.enumerate_datasets(lambda x_train, y, x, seed: [y[0]] * 2, [0, 1], [0, 1], n=4)
    assert (found.gap, found.squared_gap) == pytest.approx((1 / 8, 1 / 16))
    np.testing.assert_allclose(
        [found.information(1), found.erasure_information()], [[LN2, 0, 0, 0]] * 2
    )
    assert exact.input_output_bound(found) == pytest.approx(np.sqrt(LN2 / 8))
    assert exact.erasure_bound(found) == pytest.approx(np.sqrt(LN2 / 2) / 4)
    for bound in (exact.input_output_squared_bound, exact.erasure_squared_bound):
        assert bound(found) == pytest.approx(np.log(6) / 4)


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(1, 4))
def test_theorems_2_4_to_3_2_and_propositions_2_to_4(seed, n):
    learner, weights = table_learner(seed, n)
    x = np.random.default_rng(seed).integers(3, size=(2, n, 2))
    store = exact.enumerate_masks(learner, x, Y[x], seeds=2, weights=weights)
    chains = [
        [bound(store, m) for m in range(1, n + 1)]
        for bound in (exact.fcmi_bound, exact.cmi_pointwise_bound, exact.cmi_subset_bound)
    ]
    for chain in chains:
        assert_ascending(abs(gap(store)), *chain, exact.cmi_bound(store))
    for same_m in zip(*chains, strict=True):
        assert_ascending(*same_m)
    assert (
        exact.mask_information(store) <= exact.mask_information(store, of="weights") + SLACK
    ).all()
    assert_ascending(
        chains[0][0], exact.conditional_bound(store), exact.conditional_bound(store, "weights")
    )
    for whole in (False, True):
        cap = exact.divergence_cap(store, whole)
        assert (exact.conditional_information(store, whole=whole) <= cap + SLACK).all()
    assert chains[0][0] == pytest.approx(values(fcmi.bounds(store, only="fcmi")).item(), abs=1e-9)


def test_over_all_supersamples_the_gap_is_the_population_gap_and_its_square_is_bounded():
    learner, weights = table_learner(1, 2)
    x = np.array(list(product(X, repeat=4))).reshape(-1, 2, 2)
    store = exact.enumerate_masks(learner, x, Y[x], seeds=2, weights=weights)
    truth = exact.enumerate_datasets(learner, X, Y, n=2, seeds=2)
    assert gap(store) == pytest.approx(truth.gap)
    for of in ("predictions", "weights"):
        assert_ascending(
            truth.squared_gap,
            exact.squared_bound(store, of),
            exact.conditional_squared_bound(store, of),
        )


def test_closed_forms_for_a_learner_that_shows_the_parity_of_its_mask():
    store = exact.enumerate_masks(lambda x_train, y, x, seed: [x_train.sum() % 2] * 4, SIDES, SIDES)
    assert exact.fcmi_bound(store, 1) == 0
    assert exact.fcmi_bound(store, 2) == pytest.approx(np.sqrt(LN2))
    assert exact.conditional_bound(store) == pytest.approx(np.sqrt(2 * LN2))
    assert exact.squared_bound(store) == pytest.approx(4 * (LN2 + 2))
    assert exact.conditional_squared_bound(store) == pytest.approx(4 * (2 * LN2 + 2))


def test_proposition_4_for_a_noisy_bit():
    store = exact.enumerate_masks(
        lambda x_train, y, x, seed: [x_train[0] ^ (seed == 0)] * 4, SIDES, SIDES, seeds=4
    )
    np.testing.assert_allclose(exact.divergence_cap(store), [[np.log(3) / 4, 0]])


def test_a_deterministic_learner_reveals_ln_2_whenever_a_flip_changes_its_predictions():
    store = exact.enumerate_masks(DecisionTreeClassifier(), *studies.threshold_data(4, 1, 0.3, 0))
    predictions = store["prediction"].values.reshape(2, 2, 2, 2, 4, 2)
    changed = [(predictions != np.flip(predictions, i))[..., i, :].any(-1).mean() for i in range(4)]
    np.testing.assert_allclose(exact.conditional_information(store)[0], LN2 * np.array(changed))
    np.testing.assert_array_equal(exact.divergence_cap(store)[0], np.where(changed, LN2, 0))
    whole = [str(run) for run in store["prediction"].values[0]]
    assert exact.mask_information(store).item() == pytest.approx(
        mutual_info_score(whole, range(16))
    )


def test_weights_that_hide_the_data_make_their_bounds_vacuous_but_not_fcmi():
    data = studies.threshold_data(8, 3, 0, 0)
    store = exact.enumerate_masks(studies.threshold_learner, *data, weights=studies.hiding_weights)
    for bound in (exact.cmi_bound(store), exact.cmi_pointwise_bound(store, 1)):
        assert bound == pytest.approx(np.sqrt(2 * LN2))
    assert gap(store) <= exact.fcmi_bound(store) < 0.5
    assert_ascending(exact.mask_information(store).max(), exact.sauer_information(1, 8))
    assert_ascending(gap(store), exact.vc_bound(1, 8, sauer=True), exact.vc_bound(1, 8))


def test_the_sauer_sum_is_never_looser_than_theorem_4_1():
    for d, n in product(range(1, 40), repeat=2):
        assert exact.sauer_information(d, n) <= exact.vc_information(d, n)
    assert exact.sauer_information(1, 10) == pytest.approx(np.log(21))
    assert exact.vc_information(2, 10) == pytest.approx(2 * np.log(10) + 2)


def constant_learner(rule, seeds=1):
    """It predicts `rule(U1, U2, seed)` everywhere."""
    return exact.enumerate_masks(
        lambda u, y, x, seed: [rule(*u, seed)] * 4, SIDES, SIDES, seeds=seeds
    )


def xor(votes):
    return votes[0] ^ votes[1]


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_an_ensemble_reveals_no_more_than_its_members_together(seed):
    x = np.random.default_rng(seed).integers(3, size=(2, 3, 2))
    members = [
        exact.enumerate_masks(table_learner(seed + k, 3)[0], x, Y[x], seeds=2) for k in range(2)
    ]
    members[1] = members[1].isel(run=np.random.default_rng(seed).permutation(16))
    ensemble = exact.combine(members, xor)
    assert (
        exact.mask_information(ensemble)[:, 0] <= exact.ensemble_information(members) + SLACK
    ).all()
    assert abs(gap(ensemble)) <= exact.ensemble_bound(members) + SLACK
    second = exact.combine(members, lambda votes: votes[1])
    assert exact.fcmi_bound(second, 2) == pytest.approx(exact.fcmi_bound(members[1], 2))


def test_the_ensemble_bound_is_false_for_a_single_pair():
    members = [constant_learner(lambda u1, u2, r: u2), constant_learner(lambda u1, u2, r: u1 ^ u2)]
    assert [exact.mask_information(member, m=1)[0, 0] for member in members] == [0, 0]
    assert exact.mask_information(exact.combine(members, xor), m=1)[0, 0] == pytest.approx(LN2)


def test_the_ensemble_bound_is_false_with_a_shared_seed():
    members = [
        constant_learner(lambda u1, u2, r: r, 2),
        constant_learner(lambda u1, u2, r: r ^ u1, 2),
    ]
    shared = members[0].assign(prediction=xor([member["prediction"] for member in members]))
    assert exact.ensemble_information(members) == 0
    assert exact.mask_information(shared).item() == pytest.approx(LN2)
    assert exact.mask_information(exact.combine(members, xor)) == 0


@pytest.mark.parametrize("shape", [(1, 30, 75), (1, 16, 4)])
@pytest.mark.parametrize(
    "quantity",
    [
        exact.mask_information,
        exact.squared_bound,
        exact.conditional_bound,
        lambda s: exact.ensemble_bound([s]),
    ],
)
def test_whole_mask_quantities_are_refused_on_random_masks(quantity, shape):
    with pytest.raises(FcmiError, match=f"could never exceed ln {shape[1]}"):
        quantity(random_store(0, shape))


def test_sizes_past_the_limit_are_refused_before_any_training():
    with pytest.raises(FcmiError, match="n is from 1 to 14, not 15"):
        exact.enumerate_masks(pytest.fail, np.zeros((15, 2)), np.zeros((15, 2)))
    with pytest.raises(FcmiError, match="262,144 runs"):
        exact.enumerate_datasets(pytest.fail, range(10), range(10), n=6)


def test_real_predictions_with_a_loss():
    def mean(x_train, y_train, x, seed):
        return np.full(len(x), y_train.mean())

    store = exact.enumerate_masks(mean, SIDES, SIDES * 1.0, loss=lambda f, y: np.abs(f - y))
    assert gap(store) == pytest.approx(0.5)
    assert exact.mask_information(store).item() == pytest.approx(1.5 * LN2)


def test_the_stability_of_the_mean_and_of_a_memoriser():
    y = np.random.default_rng(0).normal(size=5000)

    def loss(predicted, target):
        return np.minimum(1, np.abs(predicted - target))

    def mean(x_train, y_train, x, seed):
        return np.full(len(x), y_train.mean())

    def recall(x_train, y_train, x, seed):
        return np.where(np.isin(x, x_train), x, 0)

    found = exact.functional_stability(mean, y, y, n=10, trials=3000, loss=loss)
    constants = [found.self_stability, found.test_stability, found.train_stability]
    np.testing.assert_allclose(constants, np.sqrt(2) / 10, rtol=0.06)
    assert 0 < found.gap < found.direct_bound(1) < found.gap_bound(1)
    found = exact.functional_stability(recall, y, y, n=10, trials=1000)
    assert (found.self_stability, found.test_stability, found.train_stability) == pytest.approx(
        (1, 0, 0), abs=0.08
    )
    with pytest.raises(FcmiError, match="needs real predictions"):
        exact.functional_stability(LogisticRegression(), y, y > 0, n=10)


def test_theorem_4_2():
    stability = exact.Stability(0.02, 0.003, 0.004, n=32, dimension=16, gap=0)
    assert stability.gap_bound(gamma=4) == pytest.approx(1.6)
    assert stability.squared_gap_bound(gamma=4) == pytest.approx(1 + 12**1.5 * 16 * 0.04)


@pytest.mark.parametrize(
    ("name", "smaller", "order"),
    [
        ("exact_ensemble", {"n": 4, "members": 3}, ["majority_vote", "sum_over_members"]),
        ("exact_vc", {"n": [2, 6]}, ["exact_fcmi", "sauer_sum", "vc_bound"]),
        ("stability_ridge", {"n": [20], "repeats": 1}, ["gap", "direct_bound", "stability_bound"]),
    ],
)
def test_each_study_shows_its_inequality(name, smaller, order):
    numbers = studies.study_numbers(
        name, read_yaml(ROOT / "config/theory.yaml")[name]["settings"] | smaller
    )
    for row in numbers.pivot(index="x", columns="series", values="value")[order].to_numpy():
        assert_ascending(*row)


def test_the_plug_in_estimate_converges_on_the_exact_value():
    small = {"n": 6, "masks": [4, 4096], "repeats": 4, "noise": 0.1, "seed": 0}
    found = studies.study_numbers("exact_convergence", small).set_index(["series", "x"])["value"]
    assert found["plug_in", 4096] == pytest.approx(found["exact_fcmi", 4096], abs=0.02)
    assert found["floor:plug_in", 4096] < found["floor:plug_in", 4] / 3
