"""The lower bound on epsilon."""

import numpy as np
import pytest
from scipy.special import expit

import fcmi
from fcmi.auditing.attacks import Attack
from fcmi.auditing.privacy import audited_epsilon, epsilon_lower_bound, gaussian_epsilon, guesses_of
from fcmi.auditing.references import Design
from fcmi.auditing.scores import side_by_side
from fcmi.store import new_store

RNG = np.random.default_rng


@pytest.mark.parametrize(
    ("counts", "delta", "expected"),
    [
        ((100, 100, 75), 0, 0.702214),
        ((100, 100, 75), 1e-4, 0.699467),
        ((1000, 100, 75), 1e-4, 0.672985),
        ((10_000, 10_000, 9820), 0, 3.874411),
        ((100_000, 1510, 1439), 1e-5, 2.675851),
    ],
)
def test_the_values_of_jax_privacy(counts, delta, expected):
    assert epsilon_lower_bound(*counts, delta) == pytest.approx(expected, abs=2e-6)


def randomised_response(shape, rng, epsilon=2):
    """Each pair's scores name its trained side, or with the right chance the other."""
    mask = rng.integers(2, size=shape)
    told = mask ^ (rng.random(shape) > expit(epsilon))
    return new_store(mask=mask, score=(told[..., None] == [0, 1]) * 1.0)


@pytest.mark.slow
def test_randomised_response_is_nearly_reached():
    """Any one 95% limit may exceed the truth, so the median of three is taken."""
    found, *others = (fcmi.audit(randomised_response((5, 30, 500), RNG(k))) for k in range(3))
    assert 1.7 < np.median([each.epsilon for each in (found, *others)]) < 2
    assert "for replacing one example" in str(found)
    assert found.nats == pytest.approx(np.log(2) - 0.36533, abs=0.01)


@pytest.mark.slow
def test_the_true_epsilon_is_seldom_exceeded():
    rng, found = RNG(0), []
    for _ in range(40):
        store = randomised_response((1, 8, 100), rng)
        members = side_by_side(store["mask"].values[..., None] == [0, 1])
        attack = Attack(
            "learned", side_by_side(store["score"].values), members, True, Design.INDEPENDENT
        )
        found.append(audited_epsilon(*guesses_of(attack), 0))
    assert np.mean(np.array(found) > 2) <= 0.05 and np.mean(found) > 1.4


def test_unpaired_coins_are_for_adding_or_removing_and_delta_lowers_it():
    members = (rng := RNG(0)).random((8, 1000)) < 0.5
    scores = members ^ (rng.random(members.shape) > expit(1))
    pure, loose = (fcmi.audit(scores=scores, members=members, delta=d) for d in (0, 1e-3))
    assert 0 < loose.epsilon < pure.epsilon and 0.7 < pure.epsilon < 1
    assert (
        "adding or removing one example, if the masks were independent fair coins and each run"
        in str(pure)
    )


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        (RNG(0).random((8, 400)).argsort(0) < 4, "these masks are balanced"),
        (RNG(0).random((8, 400)).argsort(1) < 200, "sizes of these training sets"),
        (RNG(0).random((8, 400)) < 0.3, "fair coins"),
        (RNG(0).random((3, 400)) < 0.5, "4 or more runs"),
    ],
)
def test_it_is_absent_where_it_does_not_hold(members, reason):
    found = fcmi.audit(scores=members * 1.0, members=members)
    assert found.epsilon is None and reason in found.epsilon_note and reason in str(found)


def test_one_seed_for_all_runs_gives_none():
    store = randomised_response((1, 8, 50), RNG(0))
    store["seed"] = ("supersample", "run"), np.full((1, 8), 7)
    assert "these runs have one seed" in fcmi.audit(store).epsilon_note


def gaussian_mechanism(rng, mu=1, together=0):
    """Each pair's two scores differ by mu, or by -mu, in a noise of deviation 1."""
    mask = rng.integers(2, size=(1, 16, 400))
    shift = mu * (1 + together * rng.choice([-1, 1], (1, 16, 1, 1)))
    noise = rng.normal(size=(*mask.shape, 2))
    return new_store(mask=mask, score=shift / 2**0.5 * (mask[..., None] == [0, 1]) + noise)


@pytest.mark.slow
def test_mu_is_nearly_reached_and_seldom_exceeded():
    rng = RNG(0)
    found = [fcmi.audit(gaussian_mechanism(rng), delta=1e-5) for _ in range(20)]
    mu = np.array([each.mu for each in found])
    assert mu.mean() > 0.8 and (mu > 1).sum() <= 1
    assert found[0].epsilon < found[0].epsilon_gaussian == gaussian_epsilon(mu[0], 1e-5)
    assert "If the trade-off curve is Gaussian" in str(found[0])


def test_runs_that_move_together_lower_mu():
    assert fcmi.audit(gaussian_mechanism(RNG(0), together=1)).mu < 0.6


@pytest.mark.parametrize(("mu", "epsilon"), [(0, 0), (0.5, 1.99), (1, 4.38), (2, 10)])
def test_the_epsilon_of_a_gaussian_mechanism(mu, epsilon):
    assert gaussian_epsilon(mu, 1e-5) == pytest.approx(epsilon, abs=0.005)
