"""Scores, and learners that return each row's loss."""

import json

import numpy as np
import pytest
import torch
import xarray as xr
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import fcmi
from fcmi.base.errors import FcmiError
from loops import by_hand, measure, trained_runs

X, Y = load_wine(return_X_y=True)
X = scale(X)
NETWORK = {"module": lambda: torch.nn.Linear(13, 3), "epochs": 2, "predict_every": 1}
LINEAR = {"linear": {"steps": 5}}


def nearest_mean(x_train, y_train, x, seed):
    means = np.array([x_train[y_train == label].sum(0) / 4 for label in range(3)])
    return softmax(x @ means.T / 9, axis=1)


def logit(probabilities, y):
    p = probabilities[np.arange(len(y)), y]
    return np.log(p / (1 - p))


def assert_scores(store, fit_score, **tolerance):
    for position, expected in by_hand(store, fit_score):
        np.testing.assert_allclose(store["score"][position].values.ravel(), expected, **tolerance)


@pytest.mark.parametrize("loss", ["zero_one", "brier"])
def test_a_score_is_the_logit_of_the_true_class(loss):
    def fit_score(train, rows, seed):
        return logit(LogisticRegression().fit(X[train], Y[train]).predict_proba(X[rows]), Y[rows])

    store = measure(LogisticRegression(), X, np.array(list("abc"))[Y], loss=loss, scores=True)
    assert store["score"].attrs["signal"] == "logit" and store["score"].dtype == np.float64
    assert_scores(store, fit_score, atol=1e-6)


@pytest.mark.parametrize("loss", ["zero_one", "brier"])
def test_a_confident_network_does_not_saturate_even_from_a_cache(loss, tmp_path):
    class Confident(torch.nn.Linear):
        def forward(self, x):
            return 0 * super().forward(x) + 1000 * x[:, :2]

    learner, y = {"module": lambda: Confident(13, 2), "epochs": 1}, Y % 2
    measure(learner, X, y, loss="brier", cache=tmp_path)
    store = measure(learner, X, y, loss=loss, scores=True, cache=tmp_path)
    margins = 1000 * (X[:, 1] - X[:, 0]) * (2 * y - 1)
    assert np.abs(store["score"]).max() > 1000
    assert_scores(store, lambda train, rows, seed: margins[rows], atol=1e-3)


def test_probabilities_of_0_and_1_give_the_stated_limits():
    store = measure(KNeighborsClassifier(1), X, Y % 2, scores=True)
    is_right = store["prediction"] == store["label"]
    np.testing.assert_allclose(store["score"], np.log(1e45) * (2 * is_right - 1))


@pytest.mark.parametrize(
    ("learner", "y"),
    [
        (FixedThresholdClassifier(LogisticRegression(), threshold=0.9), Y % 2),
        (nearest_mean, Y),
        (NETWORK, Y),
        (LINEAR, Y),
    ],
)
@pytest.mark.parametrize("loss", ["zero_one", "brier"])
@pytest.mark.parametrize("groups", [None, np.arange(len(Y)) // 3])
def test_scores_change_nothing_else_and_serve_a_study_without(learner, y, loss, groups, tmp_path):
    scored = measure(learner, X, y, loss=loss, groups=groups, scores=True, cache=tmp_path)
    assert scored["score"].dims == scored["prediction"].dims
    with trained_runs() as trained:
        served = measure(learner, X, y, loss=loss, groups=groups, cache=tmp_path)
    assert not trained
    for store in (served, measure(learner, X, y, loss=loss, groups=groups)):
        xr.testing.assert_equal(store, scored.drop_vars("score"))


@pytest.mark.parametrize(
    ("learner", "loss", "retrained"),
    [
        *(
            (learner, loss, 1)
            for learner in (nearest_mean, NETWORK)
            for loss in ("zero_one", "brier")
        ),
        (LogisticRegression(), "brier", 1),
        (LogisticRegression(), "zero_one", 4),  # Its `predict` need not be its likeliest class.
    ],
)
def test_runs_that_hold_probabilities_give_scores(learner, loss, retrained, tmp_path):
    measure(learner, X, Y, loss="brier", cache=tmp_path)
    with trained_runs() as trained:
        store = measure(learner, X, Y, loss=loss, scores=True, masks=4, cache=tmp_path)
    assert len(trained) == retrained
    fresh = measure(learner, X, Y, loss=loss, scores=True, masks=4)
    xr.testing.assert_allclose(store, fresh, atol=1e-6)


def test_a_groups_score_is_the_mean_over_its_rows():
    groups = np.sqrt(9 * np.arange(len(Y))).astype(int)
    names = np.unique(groups)

    def fit_score(train, everything, seed):
        rows = np.isin(groups, names[train])
        scores = logit(nearest_mean(X[rows], Y[rows], X, seed), Y)
        return [scores[groups == name].mean() for name in names[everything]]

    assert_scores(measure(nearest_mean, X, Y, groups=groups, scores=True), fit_score, rtol=1e-6)


def test_without_classes_a_score_is_minus_the_unclipped_loss(tmp_path):
    x, y, loss = X[:, 1:], X[:, 0], {"name": "squared", "scale": 0.1}
    measure(Ridge(), x, y, loss=loss, cache=tmp_path)
    with trained_runs() as trained:
        store = measure(Ridge(), x, y, loss=loss, scores=True, cache=tmp_path)
    assert not trained and store["score"].attrs["signal"] == "loss" and store["score"].min() < -1
    assert_scores(store, lambda a, b, seed: -((Ridge().fit(x[a], y[a]).predict(x[b]) - y[b]) ** 2))


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (SVC(), "no `predict_proba`, which `scores` needs"),
        (lambda a, b, x, seed: np.zeros(len(x)), "`scores` needs probabilities"),
        (lambda a, b, x, seed: x[:, :3], "negative or do not sum to 1"),
    ],
)
def test_a_learner_without_probabilities_has_no_scores(learner, cause):
    with pytest.raises(FcmiError, match=f"run 0: .*{cause}"):
        measure(learner, X, Y, scores=True)


def distances(x_train, y_train, x, seed):
    assert y_train is None
    return np.log(np.square(x - x_train.mean(0)).sum(1)) - 2


def test_returned_losses_without_a_range_give_scores_alone(tmp_path):
    store = measure(distances, X, None, loss="returned")
    assert set(store) == {"mask", "seed", "example", "score"}
    assert_scores(store, lambda train, rows, seed: -distances(X[train], None, X[rows], seed))
    fcmi.write_store(store, tmp_path / "a.nc")
    xr.testing.assert_identical(fcmi.read_store(tmp_path / "a.nc"), store)


def test_a_range_gives_the_loss_and_trains_nothing(tmp_path):
    raw = -measure(distances, X, None, loss="returned", cache=tmp_path)["score"]
    with trained_runs() as trained:
        loss = {"name": "returned", "range": [-0.2, 0.8]}
        store = measure(distances, X, None, loss=loss, cache=tmp_path)
    np.testing.assert_allclose(store["loss"], np.clip(raw + 0.2, 0, 1))
    held_out = raw.isel(side=1 - store["mask"])
    assert store["loss"].attrs["clipped"] == ((held_out < -0.2) | (held_out > 0.8)).mean()
    assert not trained and raw.min() < -0.2 < 0.8 < raw.max()


@pytest.mark.parametrize("y", [np.array(list("abc"))[Y], 5 * Y - 1, X[:, 0], X[:, :2], 0 * Y])
def test_a_function_that_returns_losses_gets_the_labels_as_they_are(y):
    def learner(x_train, y_train, x, seed):
        np.testing.assert_array_equal(y_train, y[x_train[:, 0]])
        return x[:, 0]

    store = measure(learner, np.arange(len(y)), y, loss={"name": "returned", "scale": 200})
    np.testing.assert_array_equal(store["loss"][0, 0], store["example"][0] / 200)
    if "label" in store:
        names = np.array(json.loads(store["label"].attrs["classes"]))
        np.testing.assert_array_equal(names[store["label"]], y[store["example"]].astype(str))


@pytest.mark.parametrize(
    ("learner", "y", "loss", "cause"),
    [
        (distances, None, {"name": "returned", "scale": 1}, "Give `range`"),
        (distances, None, {"name": "returned", "range": [1, 1]}, "`range` must be the lowest"),
        (distances, Y, {"name": "brier", "range": [0, 1]}, "`range` is for the loss `returned`"),
        (distances, None, "zero_one", "y: give the labels"),
        (Ridge(), None, "returned", "cannot return losses.*A `function` can"),
        (lambda a, b, x, seed: 1.0, None, "returned", r"returned losses of shape \(\)"),
        (Ridge(), X[:, :2], "zero_one", "Several columns need a loss of your own"),
    ],
)
def test_what_cannot_be_measured_without_labels(learner, y, loss, cause):
    with pytest.raises(FcmiError, match=cause):
        measure(learner, X, y, loss=loss)


@pytest.mark.parametrize(
    ("learner", "y"), [(KNeighborsClassifier(3), (X[:, :3] > 0).astype(int)), (Ridge(), X[:, :3])]
)
def test_labels_in_several_columns(learner, y):
    def loss(predicted, y):
        return np.tanh(np.abs(predicted - y)).mean(1)

    x = X[:, 3:]
    for given in (loss, {"function": loss}):
        store = measure(learner, x, y, loss=given, scores=True)
        assert_scores(store, lambda a, b, seed: -loss(learner.fit(x[a], y[a]).predict(x[b]), y[b]))
        xr.testing.assert_equal(store["loss"], -store["score"])


def test_a_module_learns_several_targets():
    learner = {
        "module": lambda num_classes: torch.nn.Linear(2, num_classes),
        "lr": 0.1,
        "epochs": 150,
    }
    y = X[:, :2] @ [[1, 0, 2], [0, -1, 1]]
    assert measure(learner, X[:, :2], y, loss={"name": "absolute", "scale": 1})["loss"].max() < 0.05
