"""The rule that picks the form of an estimator's data, and the settings that override it."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from skorch import NeuralNetClassifier
from torch import nn
from xgboost import XGBClassifier

from fcmi.base.errors import FcmiError
from fcmi.data.supersamples import Supersamples
from fcmi.learners.reproducibility import Seeding
from fcmi.learners.runner import Runner
from loops import assert_as_by_hand, by_hand, measure, trained_runs
from stock import make_learner

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4)).astype(np.float32)
Y = (X[:, 0] + RNG.normal(size=120) > 0).astype(int)
WORDS = np.array(["ill", "well"])[Y]
FRAME, IMAGES = pd.DataFrame(X, columns=list("abcd")), X.reshape(120, 1, 2, 2)
NOTES = pd.DataFrame({"note": [f"{'up' if a > 0 else 'down'} w{b:.0f}" for a, b in X[:, :2]]})


def form_of(store):
    return json.loads(store.attrs["form"])


def bayes(first):
    return make_pipeline(first, MultinomialNB())


def search(estimator, **options):
    return GridSearchCV(estimator, options.pop("grid", {}), cv=2, **options)


class Wrapping(ClassifierMixin, BaseEstimator):
    """An estimator of the user's own class, whose settings do not show what it fits."""

    def __init__(self, make=LogisticRegression, costs=None, target_class=0):
        self.make, self.costs, self.target_class = make, costs, target_class

    def fit(self, x, y):
        self.model_ = self.make().fit(x[:, :], y)
        self.classes_ = self.model_.classes_
        return self

    def predict(self, x):
        return self.model_.predict(x[:, :])


@pytest.mark.parametrize(
    ("estimator", "x", "inputs", "by_hand_x"),
    [
        (LogisticRegression(), FRAME, "given", FRAME),
        (LogisticRegression(), IMAGES, "flat", X),
        (Wrapping(), IMAGES, "flat", X),
        (bayes(TfidfVectorizer()), NOTES, "texts", NOTES["note"]),
        (search(bayes(make_union(TfidfVectorizer()))), NOTES, "texts", NOTES["note"]),
        (CalibratedClassifierCV(bayes(TfidfVectorizer()), cv=2), NOTES, "texts", NOTES["note"]),
        (bayes(make_column_transformer((TfidfVectorizer(), "note"))), NOTES, "given", NOTES),
        (bayes(OneHotEncoder(handle_unknown="ignore")), NOTES, "given", NOTES),
    ],
)
def test_the_first_step_decides_the_inputs(estimator, x, inputs, by_hand_x, recwarn):
    store = measure(estimator, x, Y, n=30)
    assert form_of(store) == {"inputs": inputs, "labels": "indices"} and not recwarn
    assert_as_by_hand(store, estimator, by_hand_x, Y)


class Convolution(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Conv2d(1, 2, 2), nn.Flatten())


class Dense(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 2))


@pytest.mark.parametrize(
    ("module", "x", "inputs", "by_hand_x"),
    [
        (Convolution, IMAGES, "given", IMAGES),
        (Dense, IMAGES, "flat", X),
        (Dense, FRAME, "array", X),
    ],
)
def test_the_layers_of_a_skorch_net_decide_its_inputs(module, x, inputs, by_hand_x):
    def net(seed):
        torch.manual_seed(seed)
        options = {"train_split": None, "verbose": 0, "max_epochs": 2}
        return NeuralNetClassifier(module, criterion=nn.CrossEntropyLoss, **options)

    store = measure(net(0), x, WORDS)
    assert form_of(store) == {"inputs": inputs, "labels": "indices"}
    assert_as_by_hand(store, net, by_hand_x, Y)


class Counting(BaseEstimator):
    """It needs class indices."""

    def fit(self, x, y):
        self.commonest_ = np.bincount(y).argmax()
        return self

    def predict(self, x):
        return np.full(len(x), self.commonest_)


POOLING = make_pipeline(FunctionTransformer(lambda x: x.mean((1, 2))), LogisticRegression())


@pytest.mark.parametrize(
    ("estimator", "x", "told", "setting", "by_hand_x"),
    [
        (Wrapping(), FRAME, "InvalidIndexError.*the inputs as they are", {"inputs": "array"}, X),
        (POOLING, IMAGES, "AxisError.*as a flat row", {"inputs": "given"}, IMAGES),
        (Counting(), X, "TypeError.*your own labels", {"labels": "indices"}, X),
    ],
)
def test_no_other_form_is_tried_and_the_setting_is_named(estimator, x, told, setting, by_hand_x):
    ((key, value),) = setting.items()
    with pytest.raises(FcmiError, match=f"run .: the learner raised {told}.*`{key}: {value}`"):
        measure(estimator, x, WORDS)
    assert_as_by_hand(
        measure({"estimator": estimator} | setting, x, WORDS), estimator, by_hand_x, Y
    )


def labels_for(estimator, labels):
    """The form for labels in this order, which in a config `classes` may have set."""
    data = Supersamples(X[:4], Y[:4], np.ones((1, 2, 2), int), 2)
    runner = Runner("e", make_learner({"estimator": estimator}), "labels", Seeding(0), labels)
    return runner.form(data)["labels"]


@pytest.mark.parametrize(
    ("estimator", "labels", "expected"),
    [
        (LogisticRegression(), [0, 1], "indices"),
        (LogisticRegression(), [-1, 1], "own"),
        (LogisticRegression(), ["False", "True"], "indices"),
        (LogisticRegression(), [9, 4], "indices"),
        (LogisticRegression(class_weight={9: 2}), [9, 4], "own"),
        (LogisticRegression(class_weight={1: 2}), [1, 0], "own"),
        (DummyClassifier(strategy="constant", constant=1), [1, 0], "own"),
        (FixedThresholdClassifier(LogisticRegression(), pos_label=0), [1, 0], "own"),
        (search(LogisticRegression(), scoring="f1"), [1, 0], "own"),
        (search(Wrapping(), scoring="accuracy"), ["b", "a"], "own"),
        (search(Wrapping(), scoring="f1"), ["a", "b"], "indices"),
        (search(XGBClassifier(), scoring=make_scorer(recall_score, pos_label=1)), [1, 2], "own"),
        (make_pipeline(StandardScaler(), XGBClassifier(max_depth=1)), [1, 2], "indices"),
        (SelfTrainingClassifier(LogisticRegression()), ["a", "b"], "indices"),
        (Wrapping(target_class=0), ["a", "b"], "own"),
    ],
)
def test_the_rule_for_labels(estimator, labels, expected):
    assert labels_for(estimator, labels) == expected


def test_an_own_setting_that_may_hold_class_indices_needs_labels():
    estimator = Wrapping(costs={0: 1, 1: 5})
    with pytest.raises(FcmiError, match=r"setting for \[0, 1\].*`labels: indices`"):
        measure(estimator, X, WORDS)
    assert_as_by_hand(measure({"estimator": estimator, "labels": "own"}, X, WORDS), estimator, X, Y)


def test_a_binary_scoring_on_labels_of_text_still_ranks_the_candidates():
    estimator = search(LogisticRegression(), grid={"class_weight": [{0: 99}, None]}, scoring="f1")
    store = measure(estimator, X, WORDS, n=30)
    assert_as_by_hand(store, LogisticRegression(), X, Y)


@pytest.mark.parametrize("key", [4, "4"])
@pytest.mark.parametrize("labels", [[4, 9], ["4", "9"]])
@pytest.mark.parametrize("is_in_a_grid", [False, True])
def test_a_label_is_the_same_as_text_and_as_a_number(key, labels, is_in_a_grid):
    learner = {"estimator": "sklearn.linear_model.LogisticRegression"}
    if is_in_a_grid:
        params = {"estimator": learner, "param_grid": {"class_weight": [{key: 9}]}, "cv": 2}
        learner = {"estimator": "sklearn.model_selection.GridSearchCV", "params": params}
    else:
        learner |= {"params": {"class_weight": {key: 9}}}
    store = measure(learner, X, np.array(labels)[Y], n=30)
    assert_as_by_hand(store, LogisticRegression(class_weight={0: 9}), X, Y)


PARTIAL = np.where(np.arange(120) % 3, Y, -1)
SPELLINGS = {
    "integers": PARTIAL,
    "floats": PARTIAL.astype(float),
    "text": PARTIAL.astype(str),
    "floats as text": PARTIAL.astype(float).astype(str),
    "among words": np.where(PARTIAL < 0, "-1", WORDS),
}


class Spreading(LabelSpreading):
    pass


SEMI_SUPERVISED = [
    LabelSpreading(gamma=1),
    Spreading(gamma=1),
    make_pipeline(StandardScaler(), LabelSpreading(gamma=1)),
    search(make_pipeline(LogisticRegression()), grid={"logisticregression": [Spreading(gamma=1)]}),
    SelfTrainingClassifier(LogisticRegression()),
]


def on_labelled_rows(predicted, y):
    return (predicted != y) & ~np.char.startswith(y.astype(str), "-1")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("estimator", SEMI_SUPERVISED)
def test_unlabelled_rows_need_a_loss_that_leaves_them_out(estimator, spelling):
    y = SPELLINGS[spelling]
    for loss in ("zero_one", "brier"):
        with trained_runs() as trained, pytest.raises(FcmiError, match="`loss` of your own"):
            measure(estimator, X, y, loss=loss)
        assert not trained

    def errors(train, rows, seed):
        predicted = estimator.fit(X[train], PARTIAL[train]).predict(X[rows])
        return on_labelled_rows(predicted, PARTIAL[rows])

    store = measure(estimator, X, y, n=30, masks=2, loss=on_labelled_rows)
    for position, expected in by_hand(store, errors):
        np.testing.assert_array_equal(store["loss"][position].values.ravel(), expected)


@pytest.mark.parametrize(
    ("estimator", "loss"),
    [(Wrapping(LabelSpreading), "zero_one"), (LabelSpreading(), {"name": "absolute", "scale": 1})],
)
def test_unlabelled_rows_are_refused_behind_a_wrapper_and_as_targets(estimator, loss):
    with trained_runs() as trained, pytest.raises(FcmiError, match="takes -1 for no label"):
        measure(estimator, X, PARTIAL, loss=loss)
    assert not trained


def test_minus_one_may_be_an_ordinary_class():
    for estimator in (LogisticRegression(), Wrapping()):
        assert_as_by_hand(measure(estimator, X, PARTIAL), estimator, X, PARTIAL)
    store = measure({"estimator": LabelSpreading(), "labels": "indices"}, X, 2 * Y - 1)
    xr.testing.assert_equal(store, measure(LabelSpreading(), X, Y))
