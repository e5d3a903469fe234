"""Labels, masks and copies that come with the data are heeded, or the call is refused."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from sklearn.datasets import load_diabetes, load_iris
from sklearn.metrics import f1_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import fcmi
from fcmi import FcmiError

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(80, 2)), [f"r{k}" for k in range(80)], ["a", "b"])
Y = (X["a"] > 0).astype(int)
MEMBERS = RNG.random((12, 200)) < 0.5
SCORES = RNG.normal(size=200) + RNG.normal(size=MEMBERS.shape) + MEMBERS
RUNS = [f"run{k}" for k in range(12)]


def measure(x, y, learner=None, **options):
    options = {"n": 20, "supersamples": 1, "masks": 4, "progress": False} | options
    return fcmi.measure(learner or DecisionTreeClassifier(), x, y, **options)


def auc(scores=SCORES, members=MEMBERS, **options):
    return fcmi.audit(scores=scores, members=members, attack="base", **options).auc


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
def test_inputs_with_the_same_labels_are_matched_by_them(name):
    given = {"y": Y, "groups": pd.Series(np.arange(80) // 2, X.index), "sample_weight": X["b"] ** 2}
    assert measure(X, **given | {name: given[name].sort_index()}).equals(measure(X, **given))


def test_unrelated_labels_go_by_position():
    old = X.set_axis(np.arange(80)[::-1] * 3)
    assert measure(old, Y.reset_index(drop=True)).equals(measure(X, Y))


def test_a_fresh_range_beside_its_own_permutation_has_two_readings():
    with pytest.raises(FcmiError, match=r"y and x .* two ways"):
        measure(X.set_axis(RNG.permutation(80)), Y.reset_index(drop=True))


def test_subgroups_in_another_order_are_refused():
    with pytest.raises(FcmiError, match=r"by\.loc"):
        fcmi.subgroups(measure(X, Y), Y.sort_index())


def test_scores_and_members_are_matched_by_run_and_example_and_the_ids_are_kept():
    ids = np.arange(200) + 1000
    scores, members = (pd.DataFrame(a, RUNS, ids) for a in (SCORES, MEMBERS))
    assert auc(scores.sort_index().iloc[:, ::-1], members) == auc()
    scores, members = (xr.DataArray(a, dims=("run", "example")) for a in (scores, members))
    found = fcmi.audit(scores=scores.sortby("run"), members=members, attack="base")
    assert found.auc == auc() and set(found.examples["example"]) == set(ids)


@pytest.mark.parametrize(
    "scores", [np.ma.masked_greater(SCORES, 3), np.where(SCORES > 3, 9.969209968386869e36, SCORES)]
)
def test_masked_and_unwritten_scores_are_missing(scores):
    with pytest.raises(FcmiError, match="masked or never-written"):
        auc(scores)


@pytest.mark.parametrize("wrong", [{"members": ~MEMBERS}, {"scores": np.logaddexp(0, -SCORES)}])
def test_members_that_score_lower_are_refused_unless_that_is_meant(wrong):
    with pytest.raises(FcmiError, match=r'signal="loss".*1 - members'):
        auc(**wrong)
    assert auc(**wrong, members_score_lower=True) < 0.4


def test_a_saved_row_index_is_no_feature():
    table = X.assign(y=Y).set_axis(np.arange(80) * 2).iloc[[*range(1, 80), 0]]
    for x, y in ((datasets.Dataset.from_pandas(table), "y"), (table.reset_index(), Y.to_numpy())):
        with pytest.raises(FcmiError, match="saved row index"):
            measure(x, y)


def test_columns_that_a_format_hides_are_not_trained_on():
    noise = RNG.integers(2, size=80)
    table = datasets.Dataset.from_dict({**X.to_dict("list"), "leak": noise, "y": noise})
    hidden = table.with_format("numpy", columns=["a", "b", "y"])
    assert measure(hidden, "y").equals(measure(table.remove_columns("leak"), "y"))


def test_copies_of_continuous_rows_are_refused_or_grouped_or_accepted_with_a_note():
    x, y = np.repeat(X.to_numpy(), 3, 0), np.repeat(Y.to_numpy(), 3)
    with pytest.raises(FcmiError, match=r"`groups`.*`allow_copies`"):
        measure(x, y)
    assert measure(x, y, groups=np.arange(240) // 3).attrs["copies"] == 0
    store = measure(x, y, n=120, allow_copies=True)
    assert store.attrs["copies"] == pytest.approx(
        0.75, abs=0.06
    )  # One of two others is trained on.
    assert any("exact copy" in note for note in fcmi.summary(store).notes)


def test_discrete_rows_and_a_few_repeats_go_through():
    assert measure(RNG.integers(3, size=(200, 2)), RNG.integers(2, size=200)).attrs["copies"] > 0.5
    assert measure(*load_iris(return_X_y=True)).attrs["copies"] < 0.1


def test_tensors_are_taken_as_they_come():
    scores = torch.tensor(SCORES)
    assert auc(scores.clone().requires_grad_(), torch.tensor(MEMBERS)) == auc()
    assert auc(scores.bfloat16()) == pytest.approx(auc(), abs=0.002)

    def distance(x_train, y_train, x, seed):
        return torch.tensor(np.square(x - x_train.mean(0)).sum(1), requires_grad=True).bfloat16()

    assert (measure(X.to_numpy(), None, distance, loss="returned")["score"] < 0).all()


def test_float32_probabilities_of_one_are_no_outliers():
    logits = 4 * SCORES + 6
    rounded = (1 / (1 + np.exp(-logits))).astype(np.float32)
    assert (rounded == 1).mean() > 0.02
    options = {"members": MEMBERS, "attack": "lira_fixed"}
    found = fcmi.audit(scores=rounded, signal="probability", **options)
    assert found.tpr_1 == pytest.approx(fcmi.audit(scores=logits, **options).tpr_1, abs=0.015)


@pytest.mark.parametrize(
    ("learner", "options", "cause"),
    [
        (DecisionTreeRegressor(), {}, "regressor.*Set `loss`"),
        (None, {"loss": "f1"}, "f1 is a metric.*mean over examples"),
        (None, {"loss": "roc_auc"}, "roc_auc is a metric"),
        (None, {"loss": f1_score}, "f1_score is a metric"),
        (None, {"n": 200, "masks": 10_000, "supersamples": 1000}, "the limit is 2 billion"),
    ],
)
def test_errors_name_the_cause(learner, options, cause):
    with pytest.raises(FcmiError, match=cause):
        measure(*load_diabetes(return_X_y=True), learner, **options)
