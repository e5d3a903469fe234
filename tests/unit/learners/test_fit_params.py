"""`fit_params` reach each fit of an estimator, from Python and from a config."""

import json

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import fcmi
from fcmi import FcmiError
from loops import trained_runs
from project import STORE, TOY

X, Y = make_classification(160, 5, flip_y=0.2, random_state=0)
SIZES = {"n": 50, "supersamples": 1, "masks": 3, "progress": False}
MINE = """
from sklearn.dummy import DummyClassifier

class Told(DummyClassifier):
    def fit(self, x, y, answers, token):
        self.strategy, self.constant = "constant", answers.pop()
        return super().fit(x, y)

ANSWERS = [1]
"""


class Told(DummyClassifier):
    """Predicts the last of the `answers`, which its fit uses up as a callback would."""

    def fit(self, x, y, answers, sample_weight=None):
        self.strategy, self.constant = "constant", answers.pop()
        return super().fit(x, y, sample_weight)


def test_an_early_stopped_booster_predicts_as_in_a_loop():
    learner = XGBClassifier(max_depth=2, early_stopping_rounds=2, n_jobs=1)
    params = {"eval_set": [(X[100:], Y[100:])], "verbose": False}
    store = fcmi.measure(learner, X[:100], Y[:100], fit_params=params, **SIZES).isel(supersample=0)
    example = store["example"].to_numpy()
    for mask, predicted in zip(store["mask"].to_numpy(), store["prediction"], strict=True):
        rows = example[np.arange(50), mask]
        expected = learner.fit(X[rows], Y[rows], **params).predict(X)[example]
        np.testing.assert_array_equal(predicted, expected)


def test_catboost_is_told_its_categories():
    x, learner = pd.DataFrame({"town": np.array(["a", "b"])[Y]}), CatBoostClassifier(5, verbose=0)
    store = fcmi.measure(learner, x, Y, fit_params={"cat_features": ["town"]}, **SIZES)
    assert (store["prediction"] == store["label"]).all()


def test_each_run_has_its_own_copy_and_the_cache_tells_them_apart(tmp_path):
    options = SIZES | {"cache": tmp_path, "verify": False, "sample_weight": np.ones(160)}
    for answer, count in ((0, 3), (1, 3), (0, 0)):
        with trained_runs() as runs:
            params = {"told__answers": [answer]}
            store = fcmi.measure(make_pipeline(Told()), X, Y, fit_params=params, **options)
        assert (store["prediction"] == answer).all() and len(runs) == count
        assert json.loads(store.attrs["settings"])["learner"]["fit_params"] == params


@pytest.mark.parametrize(
    ("learner", "params", "cause"),
    [
        (Told(), {"told__sample_weight": [1, 2]}, "weights as `sample_weight`"),
        (Told(), {"offset": np.ones(160)}, "`offset`.*a value for each row"),
        (Told(), {"offset": [0] * 50}, "`offset`.*a value for each row"),
        (Told(), [1], "give a dict"),
        (lambda *_: Y, {"a": 1}, "for an estimator"),
        ({"estimator": Told(), "fit_params": {"a": 1}}, {"a": 1}, "whose settings have none"),
    ],
)
def test_refusals(learner, params, cause):
    with pytest.raises(FcmiError, match=cause):
        fcmi.measure(learner, X, Y, fit_params=params, **SIZES)


@pytest.mark.snakemake
def test_a_config_names_objects_and_its_store_shows_no_secret(project):
    (project / "mine.py").write_text(MINE)
    params = {"answers": {"function": "mine.py:ANSWERS"}, "token": "hunter2"}
    project.config["experiments"]["toy"] = TOY | {
        "learner": {"estimator": "mine.py:Told", "fit_params": params}
    }
    project.run(STORE)
    store = project.store()
    assert (store["prediction"] == 1).all() and "hunter2" not in store.attrs["settings"]
