"""Estimators of other libraries, and settings that name labels."""

import numpy as np
import pytest
import torch
import xarray as xr
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import load_diabetes, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from skorch import NeuralNetClassifier, NeuralNetRegressor
from xgboost import XGBClassifier

from loops import assert_as_by_hand, by_hand, measure

X, CULTIVAR = load_wine(return_X_y=True)
X = scale(X)
WEAK = X[:, 2:4]


def weighted(weights):
    return LogisticRegression(class_weight=weights)


@pytest.mark.parametrize(
    ("labels", "estimator"),
    [
        ([1, 2, 3], weighted({1: 30})),
        ([1, 2, 3], weighted({1: 1, 2: 30, 3: 1})),
        ([1.0, 2.0, 3.0], weighted({1.0: 30})),
        (["a", "b", "c"], make_pipeline(StandardScaler(), weighted({"c": 30}))),
        ([5, 7, 1], GridSearchCV(weighted(None), {"class_weight": [{1: 30}]}, cv=KFold(2))),
        ([1, 2, 3], DummyClassifier(strategy="constant", constant=1)),
        ([1, 2, 2], FixedThresholdClassifier(weighted(None), threshold=0.1, pos_label=1)),
        (
            [1, 2, 3],
            LGBMClassifier(
                class_weight={1: 30}, min_child_samples=2, n_estimators=3, verbose=-1, n_jobs=1
            ),
        ),
    ],
)
def test_settings_that_name_labels_mean_those_labels(labels, estimator):
    y = np.array(labels)[CULTIVAR]
    assert_as_by_hand(measure(estimator, WEAK, y, n=30), estimator, WEAK, y)


@pytest.mark.parametrize("labels", [["a", "b", "c"], [1, 2, 3]])
def test_keys_that_cannot_be_labels_are_class_indices(labels):
    estimator = weighted({0: 30, 1: 1, 2: 1})
    store = measure(estimator, WEAK, np.array(labels)[CULTIVAR], n=30)
    assert_as_by_hand(store, estimator, WEAK, CULTIVAR)


def test_whole_numbers_that_arrive_as_text_are_integer_keys():
    """JSON and --config have no others."""
    named = {"estimator": "sklearn.linear_model.LogisticRegression"}
    store = measure(named | {"params": {"class_weight": {"1": 30}}}, WEAK, CULTIVAR + 1, n=30)
    assert_as_by_hand(store, weighted({1: 30}), WEAK, CULTIVAR + 1)


def test_probabilities_stay_in_the_order_of_the_classes_when_labels_are_named():
    named = measure(weighted({"c": 9}), WEAK, np.array(list("abc"))[CULTIVAR], n=30, loss="brier")
    xr.testing.assert_equal(named, measure(weighted({2: 9}), WEAK, CULTIVAR, n=30, loss="brier"))


@pytest.mark.parametrize("loss", ["zero_one", "brier"])
def test_xgboost_when_a_class_is_missing_from_a_training_set(loss):
    settings = {"n_estimators": 2, "min_child_weight": 0}
    store = measure(XGBClassifier(**settings), X, CULTIVAR, n=3, masks=8, supersamples=4, loss=loss)
    counts = set()

    def fit_predict(train, everything, seed):
        present, y = np.unique(CULTIVAR[train], return_inverse=True)
        counts.add(tuple(present))
        return present[
            XGBClassifier(**settings, random_state=seed).fit(X[train], y).predict(X[everything])
        ]

    for position, expected in by_hand(store, fit_predict):
        np.testing.assert_array_equal(store["prediction"][position].values.ravel(), expected)
    assert counts & {(0, 2), (1, 2)} and min(map(len, counts)) == 1


def test_catboost_gets_a_seed_for_each_run_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"iterations": 3, "verbose": False, "thread_count": 1}
    store = measure(CatBoostClassifier(**settings), X, CULTIVAR, n=30)
    assert not list(tmp_path.iterdir())
    assert_as_by_hand(
        store, lambda seed: CatBoostClassifier(**settings, random_seed=seed), X, CULTIVAR
    )


class Net(torch.nn.Sequential):
    def __init__(self, inputs=13, outputs=3):
        super().__init__(torch.nn.Linear(inputs, outputs))


def test_skorch():
    def net(seed):
        torch.manual_seed(seed)
        loss = torch.nn.CrossEntropyLoss
        return NeuralNetClassifier(Net, criterion=loss, train_split=None, verbose=0, lr=0.1)

    x = X.astype(np.float32)
    assert_as_by_hand(measure(net(0), x, CULTIVAR), net, x, CULTIVAR)


def test_skorch_for_regression():
    x, y = (scale(part).astype(np.float32) for part in load_diabetes(return_X_y=True))
    net = NeuralNetRegressor(Net, module__inputs=10, module__outputs=1, train_split=None, verbose=0)
    store = measure(net, x, y[:, None], loss={"name": "absolute", "scale": 9})

    def errors(train, everything, seed):
        torch.manual_seed(seed)
        return np.abs(
            net.fit(x[train], y[train, None]).predict(x[everything])[:, 0] - y[everything]
        )

    for position, expected in by_hand(store, errors):
        np.testing.assert_allclose(store["loss"][position].values.ravel(), expected / 9, atol=1e-6)
