"""The audit of one given model."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, make_classification
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import fcmi
from fcmi import FcmiError
from fcmi.auditing.attacks import PUBLISHED
from fcmi.auditing.metrics import Roc
from fcmi.store import new_store

RNG = np.random.default_rng
X, DIGIT = (part[:400] for part in load_digits(return_X_y=True))
Y = np.array(list("abcdefghij"))[DIGIT]
MEMBERS = RNG(0).random(400) < 0.7
SIZES = {"supersamples": 1, "masks": 12, "scores": True, "progress": False}


def trees():
    return ExtraTreesClassifier(10, min_samples_leaf=2, random_state=0)


@cache
def references():
    return fcmi.measure(trees(), X, Y, n=200, **SIZES)


@cache
def model():
    return trees().fit(X[MEMBERS], Y[MEMBERS])


def true_probability():
    return model().predict_proba(X)[np.arange(400), DIGIT]


def audit(target=None, store=None, **changes):
    given = {"target": model() if target is None else target, "members": MEMBERS} | changes
    data = {} if isinstance(given["target"], np.ndarray) else {"x": X, "y": Y}
    return fcmi.audit(references() if store is None else store, **data | given)


def test_the_figures_are_of_the_target_alone():
    found = audit()
    assert found.auc == pytest.approx(roc_auc_score(MEMBERS, found.evidence))
    assert found.auc_low > 0.8 and found.epsilon is None and found.mu is None
    assert found.test_error == pytest.approx(1 - model().score(X[~MEMBERS], Y[~MEMBERS]))
    assert str(found).startswith(f"The target alone: {MEMBERS.sum()} members")
    first = found.examples.iloc[0]
    assert first["member"] and first["risk"] > 0.9 and first["label"] == Y[first["example"]]


def test_the_targets_members_play_no_part_in_the_fit():
    other = audit(members=MEMBERS & (RNG(1).random(400) < 0.9))
    np.testing.assert_array_equal(other.evidence, audit().evidence)


@pytest.mark.parametrize("attack", PUBLISHED)
def test_no_published_attack_does_better(attack):
    found = audit(attack=attack)
    assert found.attack == attack and 0.6 < found.auc < audit().auc + 0.005


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_every_form_of_a_target_gives_the_same():
    p = true_probability()
    forms = [
        audit(model().predict_proba),
        audit(lambda x, y: -np.log(p)),
        audit(model().predict_proba(X)),
        audit(p, signal="probability"),
        audit(np.log(p) - np.log1p(-p)),
        audit(trees().fit(X[MEMBERS], DIGIT[MEMBERS])),
        audit(y=None),
        audit(x=pd.DataFrame(X), y=pd.Series(Y), target=lambda x: model().predict_proba(x.values)),
    ]
    assert [found.auc for found in forms] == pytest.approx([audit().auc] * 8, abs=0.003)


@pytest.mark.parametrize("ending", [torch.nn.Identity(), torch.nn.Softmax(1)])
def test_a_module_is_called_in_evaluation_mode_and_left_as_it_was(ending):
    torch.manual_seed(0)
    layer = torch.nn.Linear(64, 10).requires_grad_(False)
    with pytest.raises(FcmiError, match="never fitted"):
        audit(layer)
    means = np.stack([X[MEMBERS & (digit == DIGIT)].mean(0) for digit in range(10)])
    layer.weight[:], layer.bias[:] = torch.tensor(means / 99), torch.tensor(means**2).sum(1) / -198
    module = torch.nn.Sequential(torch.nn.Dropout(), layer, ending)
    logits = layer(torch.tensor(X).float()).numpy()
    expected = audit(logits, returns="logits", other_learner=True).auc
    assert audit(module, other_learner=True).auc == pytest.approx(expected, abs=0.005)
    assert module[0].training


def test_a_regression():
    x, y = load_diabetes(return_X_y=True)
    learner, members = ExtraTreesRegressor(5, min_samples_leaf=2), RNG(0).random(442) < 0.8
    store = fcmi.measure(learner, x, y, n=221, loss={"name": "absolute", "scale": 200}, **SIZES)
    fitted, given = learner.fit(x[members], y[members]), {"x": x, "y": y, "members": members}
    found = fcmi.audit(store, target=fitted, **given)
    losses = abs(fitted.predict(x) - y)
    assert fcmi.audit(store, target=losses, members=members, signal="loss").auc == found.auc > 0.8
    with pytest.raises(FcmiError, match="as predictions do"):
        fcmi.audit(store, target=fitted.predict, **given)
    with pytest.raises(FcmiError, match='signal="loss"'):
        fcmi.audit(store, target=losses, members=members)


def test_a_shallow_tree_that_had_more_data_is_not_refused():
    x, y = load_breast_cancer(return_X_y=True)
    learner, members = DecisionTreeClassifier(max_depth=3), RNG(0).random(len(y)) < 0.9
    store = fcmi.measure(learner, x, y, n=70, **SIZES)
    for seed in range(3):
        rows = RNG(seed).permutation(members)
        fitted = learner.set_params(random_state=0).fit(x[rows], y[rows])
        assert fcmi.audit(store, target=fitted, x=x, y=y, members=rows).auc < 0.65


def test_with_a_rare_class_a_wrong_scale_is_refused_though_most_answers_stay_right():
    x, y = make_classification(600, 40, n_informative=6, weights=[0.9], flip_y=0.1, random_state=1)
    x, members, learner = x + 2, RNG(0).random(600) < 0.7, KNeighborsClassifier(3)
    store = fcmi.measure(learner, x, y, n=300, **SIZES | {"masks": 16})
    fitted, data = (
        clone(learner).fit(x[members], y[members]),
        [x[members], y[members], x[~members], y[~members]],
    )
    for audited in (
        lambda model: fcmi.audit(store, target=model, x=x, y=y, members=members),
        lambda model: fcmi.audit_model(model, *data, learner=learner, progress=False),
    ):
        assert audited(fitted).auc_low > 0.5
        with pytest.raises(FcmiError, match=r"unlike its references.*within a class"):
            audited(lambda x: fitted.predict_proba(x / 100))


def test_groups():
    groups = np.arange(400) // 2
    store, members = fcmi.measure(trees(), X, Y, n=100, groups=groups, **SIZES), MEMBERS[groups]
    fitted = trees().fit(X[members], Y[members])
    found = audit(fitted, store, members=members, groups=groups)
    assert found.auc > 0.8 and len(found.examples) == 200
    with pytest.raises(FcmiError, match="give `groups`"):
        audit(fitted, store, members=members)
    with pytest.raises(FcmiError, match="all its rows"):
        audit(fitted, store, groups=groups)


def test_rows_that_the_store_never_drew_are_counted_and_left_out():
    store = fcmi.measure(trees(), X, Y, n=100, **SIZES | {"supersamples": 2, "masks": 6})
    found, missing = audit(store=store), 400 - len(np.unique(store["example"]))
    assert f"{missing} of the 400 examples were never drawn" in str(found)
    assert np.isnan(found.evidence).sum() == missing == 400 - len(found.examples)
    assert found.auc > 0.8


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"members": np.ones(400, bool)}, "held out none"),
        ({"members": np.zeros(400, bool)}, "trained on none"),
        ({"members": np.flatnonzero(MEMBERS)}, "a Boolean for each row"),
        ({"members": MEMBERS[1:]}, "399"),
        ({"members": ~MEMBERS}, "1 - members"),
        ({"members": DIGIT < 5}, "share no class"),
        ({"members": None}, "members: give"),
        ({"x": X / 16}, "x: it is not the data"),
        ({"x": X[::-1], "y": Y[::-1]}, "x: it is not the data"),
        ({"y": Y[::-1]}, "y: it is not the data"),
        ({"x": None}, "x: give"),
        ({"target": trees()}, "never fitted"),
        ({"target": make_pipeline(StandardScaler(), GaussianNB())}, "never fitted"),
        ({"target": GaussianNB}, "never fitted"),
        ({"target": lambda x: DIGIT}, "neither probabilities"),
        ({"target": lambda x: true_probability()}, 'signal="probability"'),
        ({"target": np.full(400, np.nan)}, "none missing"),
        ({"target": "model.pkl"}, "give a fitted estimator"),
        ({"target": lambda x: model().predict_proba(x[:, ::-1])}, "columns in another order"),
        ({"target": lambda x: model().predict_proba(x)[:, ::-1]}, "classes in another order"),
        ({"target": lambda x: model().predict_proba(x[::-1][DIGIT[::-1].argsort()])}, "unlike"),
        ({"target": trees().fit(X, Y)}, "on its held-out rows"),
    ],
)
def test_refusals(changes, cause):
    with pytest.raises(FcmiError, match=cause):
        audit(**changes)


def simulated(rng, hardness, leak):
    mask = rng.integers(2, size=(1, 8, len(hardness) // 2))
    members = mask[..., None] == [0, 1]
    return new_store(
        mask=mask, score=hardness.reshape(-1, 2) + leak * members + rng.normal(size=members.shape)
    )


@pytest.mark.slow
def test_a_target_that_ignores_its_training_set_is_seldom_accused():
    rng, hardness = RNG(0), 2 * RNG(1).normal(size=400)
    store, held = simulated(rng, hardness, 2), []
    for _ in range(60):
        members = rng.random(400) < rng.choice([0.5, 0.9])
        found = fcmi.audit(store, target=hardness + rng.normal(size=400), members=members)
        held.append(found.auc_low <= 0.5 <= found.auc_high)
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize(("at", "others"), [(0.01, 360), (0.01, 1000), (0.001, 4000)])
def test_the_interval_of_one_models_rate_holds_the_truth(at, others):
    rng, members, missed = RNG(0), np.arange(others + 2500) >= others, []
    ids, ones = np.arange(len(members)), np.ones((1, len(members)))
    for shift in [0, 1] * 150:
        evidence = rng.normal(size=(1, len(members))) + shift * members
        _, low, high = Roc(
            evidence, members[None], ids, 0 * ids, ones, ids, True
        ).true_positive_rate(at)
        truth = norm.sf(norm.isf(at) - shift)
        missed.append([low > truth, high < truth])
    assert (np.mean(missed, 0) <= 0.025).all()


def test_rmia_is_the_share_of_rows_with_a_lower_ratio():
    store = references()
    order = store["example"].to_numpy().ravel().argsort()
    ratio = true_probability() / expit(store["score"].to_numpy().reshape(12, -1)[:, order]).mean(0)
    expected = (ratio[:, None] >= ratio).mean(1)
    np.testing.assert_allclose(audit(attack="rmia").evidence, expected, atol=0.01)


def test_hard_examples_among_the_members_are_no_leak():
    rng, hardness = RNG(0), 2 * RNG(1).normal(size=2000)
    members, target = rng.random(2000) < expit(hardness / 2), hardness + rng.normal(size=2000)
    store = simulated(rng, hardness, 2)
    found = fcmi.audit(store, target=target, members=members, attack="threshold")
    assert roc_auc_score(members, target) > 0.68 and found.auc_low < 0.5 < found.auc_high
    assert "no random sample" in str(found)


@pytest.mark.parametrize("learner", [GaussianNB(), lambda a, b, x, seed: np.full((400, 10), 0.1)])
def test_a_target_that_leaks_is_found_though_its_references_do_not(learner):
    found = audit(store=fcmi.measure(learner, X, Y, n=200, **SIZES), other_learner=True)
    assert found.attack == "base" and found.auc_low > 0.6


def test_measure_says_once_that_a_fitted_model_is_trained_anew():
    with warnings.catch_warnings(record=True, action="always") as said:
        for learner in (trees(), make_pipeline(StandardScaler(), GaussianNB()), model()):
            fcmi.measure(learner, X, Y, n=50, supersamples=2, masks=2, progress=False)
    assert ["audit_model" in str(warning.message) for warning in said] == [True]


def test_subgroups_have_an_attack_each_and_the_most_exposed_class_is_named():
    rng, label = RNG(0), (np.arange(1000) < 100) * 1
    leak = np.where(label, 4, 0.2).reshape(-1, 2)
    store = simulated(rng, np.zeros(1000), leak).assign(
        label=(("supersample", "pair", "side"), label.reshape(1, -1, 2))
    )
    found, table = fcmi.audit(store), fcmi.subgroups(store).set_index("label")
    members = (store["mask"].values[..., None] == [0, 1]).reshape(8, -1)
    evidence = found.evidence.values.reshape(8, -1)
    for k in (0, 1):
        expected = roc_auc_score(members[:, label == k].ravel(), evidence[:, label == k].ravel())
        assert table.loc[k, "auc_low"] < table.loc[k, "auc"] == pytest.approx(expected)
    assert table.loc[1, "tpr_1"] > 0.6 > 0.2 > found.tpr_1
    assert "Class 1 is clearly more exposed" in str(found)
    assert "more exposed" not in str(
        fcmi.audit(store.assign(label=store["label"].copy(data=rng.integers(9, size=(1, 500, 2)))))
    )


def test_the_subgroups_of_a_target():
    table = fcmi.subgroups(references(), DIGIT < 5, target=model(), members=MEMBERS, x=X, y=Y)
    expected = roc_auc_score(MEMBERS[DIGIT < 5], audit().evidence[DIGIT < 5])
    assert table["auc"][1] == pytest.approx(expected) and "gap" not in table
