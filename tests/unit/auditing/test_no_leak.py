"""Whatever chose the members, scores that ignore them show no leak."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.store import new_store
from loops import measure
from project import toy_data

RNG = np.random.default_rng
IS_HARD = np.arange(2000) < 60
RATES = np.linspace(0.2, 0.8, 8)[:, None]
DESIGNS = {
    "90/10 splits": (RNG(0).random((10, 2000)).argsort(1) < 1800, 0),
    "80/20 splits": (RNG(0).random((8, 2000)).argsort(1) < 1600, 0),
    "a rate of 10%": (RNG(0).random((8, 2000)) < 0.1, 0),
    "a test set apart": ((RNG(0).random((4, 2000)) < 0.5) & (np.arange(2000) > 400), 0),
    "hard examples more often": (RNG(0).random((8, 2000)) < 0.49 + 0.4 * IS_HARD, -6 * IS_HARD),
    "runs of other sizes": (RNG(0).random((8, 2000)) < RATES, 3 * RATES),
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("attack", ["learned", "threshold"])
def test_noise_shows_no_leak(design, attack):
    members, level = DESIGNS[design]
    found = fcmi.audit(
        scores=level + RNG(1).normal(size=members.shape), members=members, attack=attack
    )
    assert (
        found.auc_low <= 0.5 < found.auc_low + 0.06
        and found.tpr_1_low <= 0.01
        and not found.epsilon
    )


def test_a_leak_is_still_found_where_hard_examples_were_sampled_more_often():
    members, level = DESIGNS["hard examples more often"]
    scores = level + RNG(1).normal(size=members.shape) + 2 * members
    assert fcmi.audit(scores=scores, members=members).auc > 0.87  # At best, Phi(2 / sqrt 2) = 0.92.


@pytest.mark.slow
def test_the_interval_of_a_small_study_holds_a_half():
    rng, held = RNG(0), 0
    for _ in range(60):
        score = np.broadcast_to(rng.normal(size=(40, 2)), (1, 8, 40, 2))
        found = fcmi.audit(new_store(mask=rng.integers(2, size=(1, 8, 40)), score=score))
        held += found.auc_low <= 0.5 <= found.auc_high
    assert held >= 54


def test_kept_seeds_give_no_epsilon():
    learner = {"estimator": ExtraTreesClassifier(3, random_state=0), "keep_seeds": True}
    found = fcmi.audit(measure(learner, *toy_data(), masks=6, scores=True))
    assert found.epsilon is None and "one seed" in found.epsilon_note


def test_predicted_classes_are_attacked_only_on_request():
    bare, scored = (
        measure(ExtraTreesClassifier(5), *toy_data(), masks=6, scores=s) for s in (False, True)
    )
    with pytest.raises(FcmiError, match=r'scores=True.*signal="loss"'):
        fcmi.audit(bare)
    found = fcmi.audit(bare, signal="loss")
    assert found.auc == fcmi.audit(scored, signal="loss").auc < fcmi.audit(scored).auc
    assert "understates" in str(found)
