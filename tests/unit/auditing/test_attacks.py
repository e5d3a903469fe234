"""The attacks: against closed forms, plain loops, and studies whose results are known."""

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.special import expit, log_expit
from scipy.stats import norm
from sklearn.metrics import roc_auc_score, roc_curve
from threadpoolctl import threadpool_limits

import fcmi
from fcmi.auditing.attacks import PUBLISHED
from fcmi.auditing.metrics import Roc
from fcmi.auditing.references import References, design_of, families

RNG = np.random.default_rng


def masks(design, runs, examples, rng):
    independent = rng.random((runs, examples))
    if design == "independent":
        return independent < 0.5
    if design == "complementary":
        half = independent[::2] < 0.5
        return rng.permutation(np.concatenate([half, ~half]))
    if design == "dependent":  # A balanced study that was stopped early.
        return masks("balanced", runs + 2, examples, rng)[:runs]
    return independent.argsort(0) < (runs // 4 if design == "a quarter" else runs // 2)


DESIGNS = ["independent", "complementary", "balanced", "dependent", "a quarter"]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("tied", [False, True])
def test_no_leak_is_found_in_noise(design, tied):
    members = masks(design, 8, 2000, rng := RNG(0))
    scores = 2 * rng.normal(size=2000) + rng.normal(size=(8, 2000)) + rng.normal(size=(8, 1)) / 3
    found = fcmi.audit(scores=scores.round() if tied else scores, members=members)
    assert 0.47 <= found.auc <= 0.52 and found.nats < 0.003 and not found.epsilon
    assert design.replace("a quarter", "balanced") in str(found)


def test_the_number_of_threads_changes_no_figure():
    members = masks("balanced", 8, 400, rng := RNG(0))
    scores, found = (rng.normal(size=members.shape) + members).round(), []
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(fcmi.audit(scores=scores, members=members))
    assert (found[0].auc, found[0].nats) == (found[1].auc, found[1].nats)


@pytest.mark.parametrize("design", DESIGNS)
def test_running_sums_are_those_of_each_targets_references(design):
    members = masks(design, 8, 300, rng := RNG(0))
    members, values = members[families(members).argsort()], rng.normal(size=(8, 300))
    references = References(members, family := families(members), design_of(members))
    for target in range(8):
        chosen = references.of(target)
        assert not chosen[:, family == family[target]].any()
        assert not (chosen[0] & members).any() and not (chosen[1] & ~members).any()
        np.testing.assert_allclose(references.totals(values)[:, target], (chosen * values).sum(1))
        np.testing.assert_array_equal(references.counts[:, target], chosen.sum(1))


def test_lira_and_base_equal_their_formulas():
    members = masks("complementary", 12, 40, rng := RNG(0))
    scores = rng.normal(size=members.shape) + members
    lira, base = (fcmi.audit(scores=scores, members=members, attack=a) for a in ("LiRA", "base"))
    for run, example in zip(range(12), range(40), strict=False):
        is_other = abs((members == members[run]).mean(1) - 0.5) < 0.5
        score, known, side = scores[run, example], scores[:, example], members[:, example]
        inside, outside = (
            norm.logpdf(score, np.median(known[is_other & s]), known[is_other & s].std())
            for s in (side, ~side)
        )
        assert lira.evidence[run, example] == pytest.approx(inside - outside)
        expected = np.log(expit(score) / expit(known[is_other]).mean())
        assert base.evidence[run, example] == pytest.approx(expected)


@pytest.mark.slow
def test_gaussian_scores_approach_their_closed_forms_from_below():
    shift, rng = 1.5, RNG(0)
    information = quad(lambda z: norm.pdf(z) * log_expit(shift * z + shift**2 / 2), -9, 9)[0]
    best = np.array(
        [norm.cdf(shift / 2**0.5), norm.cdf(shift + norm.ppf(0.01)), np.log(2) + information]
    )
    shares = []
    for runs in (6, 64):
        members = masks("complementary", runs, 96_000 // runs, rng)
        scores = (
            rng.normal(size=members.shape[1]) + rng.normal(size=members.shape) + shift * members
        )
        found = fcmi.audit(scores=scores, members=members)
        shares.append([found.auc, found.tpr_1, found.nats] / best)
    assert (shares[0] < shares[1]).all() and (shares[1] > 0.92).all() and (shares[1] < 1.02).all()


def test_the_figures_equal_scikit_learns_and_split_no_tie():
    members = masks("independent", 8, 1000, rng := RNG(0))
    scores = (rng.normal(size=members.shape) + members).round()
    found = fcmi.audit(scores=scores, members=members, attack="threshold")
    fpr, tpr, _ = roc_curve(members.ravel(), scores.ravel(), drop_intermediate=False)
    np.testing.assert_allclose(found.roc, np.c_[fpr, tpr])
    assert found.auc == pytest.approx(roc_auc_score(members.ravel(), scores.ravel()))
    assert [found.tpr_1, found.tpr_01] == pytest.approx(np.interp([0.01, 0.001], fpr, tpr))


def test_the_intervals_hold_the_values_of_new_examples():
    rng, found = RNG(0), []
    for _ in range(200):
        members, own = masks("independent", 16, 300, rng), rng.exponential(size=300)
        scores = rng.normal(size=members.shape) + own * members + rng.normal(size=300) / 2
        roc = Roc(
            scores,
            members,
            np.arange(300),
            np.zeros(300, int),
            np.ones(members.shape),
            np.arange(300),
        )
        found.append([roc.auc, roc.true_positive_rate(0.01)])
    value, low, high = np.transpose(found)
    truth = value.mean(1, keepdims=True)
    assert (((low < truth) & (truth < high)).mean(1) > 0.92).all()
    assert ((high - low).mean(1) < 1.7 * 3.92 * value.std(1)).all()


@pytest.mark.slow
@pytest.mark.parametrize(("case", "least"), [("forest", 0.92), ("perceptron", 1.03)])
def test_studies_of_8_runs(large_data, case, least):
    """benchmarks/audit.py has all four, at every size."""
    if not (folder := large_data.parent / "cases/scores").exists():
        pytest.skip("there is no cases/scores beside FCMI_TEST_DATA")
    study, known = dict(np.load(folder / f"{case}.npz")), pd.read_csv(folder / "attacks.csv")
    known = known.query("runs == 8 and case == @case").set_index("attack")["tpr_at_1_percent"]
    parts = [*zip(np.split(study["score"], 24), np.split(study["keep"], 24), strict=True)]

    def rates(attack, count):
        found = []
        for scores, members in parts[:count]:
            if attack == "learned":
                evidence = fcmi.audit(scores=scores, members=members).evidence
            else:
                references = References(members, families(members), design_of(members))
                evidence = PUBLISHED[attack](scores.astype(float), references, True)
            found.append(np.interp(0.01, *roc_curve(members.ravel(), evidence.ravel())[:2]))
        return np.mean(found)

    for attack in ("lira", "base"):
        assert rates(attack, 24) == pytest.approx(known[attack], abs=1e-4)
    assert rates("learned", 3) >= least * max(rates(attack, 3) for attack in PUBLISHED)
