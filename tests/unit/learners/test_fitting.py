"""An estimator gets the labels, seeds, groups and weights that a loop by hand would give it."""

import json

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
import xarray as xr
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, GroupKFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from skorch import NeuralNetBinaryClassifier
from xgboost import XGBClassifier

from fcmi.base.errors import FcmiError
from fcmi.learners.sklearn_api import construct
from loops import assert_as_by_hand, by_hand, measure, trained_runs

RNG = np.random.default_rng(0)
X = RNG.normal(size=(120, 4))
Z = X[:, 0] + RNG.normal(size=120)
Y = (Z > 0).astype(int)
SIGNS, WORDS = 2 * Y - 1, np.array(["ill", "well"])[Y]
WEIGHTS = RNG.random(120) * (1 + 9 * Y)
GROUPS = RNG.permutation(120) // 2


class Perceptron(BaseEstimator):
    """It needs the labels -1 and 1."""

    def fit(self, x, y):
        self.weights_ = y @ x
        return self

    def predict(self, x):
        return np.where(x @ self.weights_ > 0, 1, -1)


def frozen(y):
    return FrozenEstimator(LogisticRegression().fit(X[::2], y[::2]))


def weight_search(scoring):
    grid = {"class_weight": [None, "balanced"], "C": [1e-3, 1]}
    return GridSearchCV(LogisticRegression(), grid, scoring=scoring, cv=2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (frozen(WORDS), WORDS),
        (make_pipeline(StandardScaler(), frozen(Y + 1)), Y + 1),
        (TunedThresholdClassifierCV(frozen(SIGNS), cv="prefit", refit=False, thresholds=5), SIGNS),
        (lambda seed: IsolationForest(n_estimators=3, random_state=seed), SIGNS),
        (Perceptron(), SIGNS),
        (Perceptron(), SIGNS.astype(float)),
        (weight_search("recall"), Y + 1),
        (weight_search(make_scorer(recall_score, pos_label="ill")), WORDS),
    ],
)
def test_it_is_fitted_on_the_users_labels(estimator, y):
    store = measure(estimator(0) if callable(estimator) else estimator, X, y, n=30)
    assert_as_by_hand(store, estimator, X, y)
    assert json.loads(store.attrs["form"])["labels"] == "own"


def test_an_outlier_detector_on_other_labels_is_refused():
    with pytest.raises(FcmiError, match="returned -1, which is not among the labels 0, 1"):
        measure(IsolationForest(n_estimators=3), X, Y)


def test_skorchs_binary_classifier():
    def net(seed):
        torch.manual_seed(seed)
        layer = {"module__in_features": 4, "module__out_features": 1}
        return NeuralNetBinaryClassifier(torch.nn.Linear, **layer, train_split=None, verbose=0)

    x, y = X.astype(np.float32), Y.astype(np.float32)
    assert_as_by_hand(measure(net(0), x, y, scores=True), net, x, y)


@pytest.mark.parametrize(
    ("booster", "seeds"),
    [
        (XGBClassifier, {"seed": 7}),
        (LGBMClassifier, {"seed": 7}),
        (LGBMClassifier, {"bagging_seed": 7}),
    ],
)
def test_a_boosters_other_seeds_give_way_to_the_runs(booster, seeds):
    options = {"n_estimators": 3, "subsample": 0.5, "n_jobs": 1, "verbosity": 0}
    if booster is LGBMClassifier:
        options |= {"subsample_freq": 1, "min_child_samples": 2, "verbosity": -1}
    store = measure(booster(**options, **seeds), X, Y, n=40)
    assert_as_by_hand(store, lambda seed: booster(**options, random_state=seed), X, Y)
    kept = measure({"estimator": booster(**options, **seeds), "keep_seeds": True}, X, Y, n=40)
    assert_as_by_hand(kept, booster(**options, **seeds), X, Y)


def test_the_estimators_in_a_grid_are_seeded():
    def search(seed):
        return GridSearchCV(
            make_pipeline(SVC()), {"svc": [ExtraTreeClassifier(random_state=seed)]}, cv=2
        )

    given = search(0)
    assert_as_by_hand(measure(given, X, Y), lambda seed: search(seed + 1), X, Y)
    assert given.param_grid["svc"][0].random_state == 0


def test_catboost_with_categories():
    x = pd.DataFrame(X, columns=list("abcd")).assign(k=np.array(list("uvw"))[GROUPS % 3])
    options = {"cat_features": ["k"], "iterations": 2, "verbose": 0, "thread_count": 1}

    def model(seed):
        return CatBoostClassifier(**options, random_seed=seed, allow_writing_files=False)

    for learner in (CatBoostClassifier(**options), make_pipeline(CatBoostClassifier(**options))):
        assert_as_by_hand(measure(learner, x, WORDS, masks=2), model, x, WORDS)


@pytest.mark.slow
def test_scikit_learns_config_reaches_other_processes():
    model = make_pipeline(SimpleImputer(), make_column_transformer(("passthrough", ["a"])), SVC())
    x = pd.DataFrame(X, columns=list("abcd"))
    with sklearn.config_context(transform_output="pandas"):
        xr.testing.assert_equal(measure(model, x, Y, jobs=2), measure(model, x, Y))


def test_a_kernel_must_be_square():
    with pytest.raises(FcmiError, match=r"square matrix of the whole pool.*\(120, 24\)"):
        measure(SVC(kernel="precomputed"), X @ X[:24].T, Y)


def assert_fitted_with(store, fit, groups=None):
    """`fit(rows)` gives a fitted model."""
    example = np.arange(len(Y)) if groups is None else pd.factorize(groups)[0]

    def errors(train, everything, seed):
        rows = np.concatenate([np.flatnonzero(example == number) for number in train])
        is_wrong = fit(rows).predict(X) != Y
        return [is_wrong[example == number].mean() for number in everything]

    loss = store["loss"] if "loss" in store else store["prediction"] != store["label"]
    for position, expected in by_hand(store, errors):
        np.testing.assert_array_equal(loss[position].values.ravel(), expected)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("wrap", [lambda search: search, make_pipeline])
def test_groups_reach_a_search_that_splits_by_group(wrap, weighted):
    def search():
        return GridSearchCV(SVC(), {"C": [0.1, 1, 99]}, cv=GroupKFold(2))

    def fit(rows):
        weights = {"sample_weight": WEIGHTS[rows]} if weighted else {}
        return search().fit(X[rows], Y[rows], groups=GROUPS[rows], **weights)

    weights = WEIGHTS if weighted else None
    store = measure(wrap(search()), X, Y, groups=GROUPS, sample_weight=weights, masks=2)
    assert_fitted_with(store, fit, GROUPS)


@pytest.mark.filterwarnings("ignore")
def test_groups_reach_a_splitter_that_only_routing_reaches():
    def fit(rows):
        folds = list(GroupKFold(2).split(X[rows], groups=GROUPS[rows]))
        return LogisticRegressionCV(Cs=2, cv=folds).fit(X[rows], Y[rows])

    model = LogisticRegressionCV(Cs=2, cv=GroupKFold(2))
    assert_fitted_with(measure(model, X, Y, groups=GROUPS, masks=2), fit, GROUPS)


@pytest.mark.filterwarnings("ignore:The scoring")
@pytest.mark.parametrize(
    "learner",
    [
        SVC(),
        make_pipeline("passthrough", make_pipeline(SVC())),
        GridSearchCV(make_pipeline(SVC()), {"svc__C": [1]}, cv=2),
        lambda a, b, x, seed, sample_weight: SVC().fit(a, b, sample_weight).predict(x),
    ],
)
def test_weights_reach_the_fit(learner):
    store = measure(learner, X, Y, sample_weight=pd.Series(WEIGHTS, index=GROUPS))
    assert_fitted_with(store, lambda rows: SVC().fit(X[rows], Y[rows], WEIGHTS[rows]))
    assert not store["prediction"].equals(measure(SVC(), X, Y)["prediction"])


@pytest.mark.parametrize(
    ("learner", "weights", "cause"),
    [
        (
            KNeighborsClassifier(),
            WEIGHTS,
            "KNeighborsClassifier, whose fit takes no `sample_weight`",
        ),
        ({"linear": {}}, WEIGHTS, "a `linear` takes no `sample_weight`"),
        (SVC(), WEIGHTS[:9], "a number for each of the 120 rows"),
        (SVC(), WORDS, "a number for each of the 120 rows"),
        *((SVC(), w, "must be finite and 0 or more") for w in (-WEIGHTS, 0 * Y, np.nan * Y)),
    ],
)
def test_weights_that_cannot_be_used(learner, weights, cause):
    with pytest.raises(FcmiError, match=cause):
        measure(learner, X, Y, sample_weight=weights)


RARE = np.where(np.sort(Z)[-8] <= Z, "rare", "usual")


@pytest.mark.parametrize(
    ("learner", "y"),
    [
        (LogisticRegression(), RARE),
        (lambda a, b, x, seed: LogisticRegression().fit(a, b).predict(x), RARE),
        (CalibratedClassifierCV(SVC(), cv=5), np.where(np.sort(Z)[-27] <= Z, "rare", "usual")),
    ],
)
def test_a_training_set_that_cannot_be_fitted_refuses_the_study_before_any_training(learner, y):
    with trained_runs() as trained, pytest.raises(FcmiError, match=r"rows .*'rare'.*larger n"):
        measure(learner, X, y, n=30, supersamples=3, masks=9)
    assert not trained


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(class_weight={"rare": 9}),
        DecisionTreeClassifier(class_weight="balanced"),
        HistGradientBoostingClassifier(max_iter=1),
        LGBMClassifier(n_estimators=1, n_jobs=1, verbose=-1, class_weight={"rare": 9}),
        XGBClassifier(n_estimators=1, n_jobs=1),
    ],
)
def test_a_training_set_of_one_class_gives_that_class_all_the_probability(estimator):
    store = measure(estimator, X, RARE, supersamples=2, loss="brier")
    is_poor = (store["label"].isel(side=store["mask"]) == 1).all("pair")
    assert is_poor.any() and not is_poor.all()
    assert ((store["loss"] == (store["label"] == 0)) | ~is_poor).all()


def test_class_weights_keep_their_meaning_where_a_class_is_absent():
    y = np.where(RARE == "rare", "rare", WORDS)

    def fit_predict(train, rows, seed):
        weights = {k: v for k, v in {"rare": 9, "ill": 5}.items() if k in y[train]}
        return SVC(class_weight=weights).fit(X[train], y[train]).predict(X[rows])

    store = measure(SVC(class_weight={"rare": 9, "ill": 5}), X, y, supersamples=2)
    assert (store["label"].isel(side=store["mask"]) != 1).all("pair").any()
    for position, expected in by_hand(store, fit_predict):
        np.testing.assert_array_equal(np.unique(y)[store["prediction"][position]].ravel(), expected)


def test_the_private_names_of_scikit_learn_that_fcmi_reads():
    """Neither has a public counterpart."""
    assert make_scorer(recall_score, pos_label=2)._kwargs == {"pos_label": 2}
    named = {"estimator": "sklearn.feature_extraction.image.PatchExtractor"}
    made = construct(named | {"params": {"patch_size": [2, 2]}})
    assert tuple in made._parameter_constraints["patch_size"] and made.patch_size == (2, 2)
