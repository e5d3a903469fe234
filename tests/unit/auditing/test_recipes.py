"""References follow the model's recipe. Each refusal's advice is followed to an audit by hand."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from imblearn import pipeline as imbalanced
from imblearn.over_sampling import RandomOverSampler
from lightgbm import LGBMClassifier, early_stopping
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.decomposition import PCA
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, TargetEncoder
from xgboost import XGBClassifier

import fcmi
import given_models
from fcmi import FcmiError
from fcmi.api.model_rows import weights_of_all_rows
from fcmi.data.inputs import concatenated
from given_models import KINDS, MODULE, THREE, network, split, trained
from loops import trained_runs

pytestmark = pytest.mark.filterwarnings("ignore")
RNG, N = np.random.default_rng, 900
X, Y = make_classification(1200, 8, n_informative=6, flip_y=0.15, random_state=1)
FRAME = pd.DataFrame(X).add_prefix("f")
DATA, OF_MODULES = split(X, Y, at=N), split(given_models.X, THREE)


def boosted(**more):
    return LGBMClassifier(
        **{"n_estimators": 25, "num_leaves": 8, "n_jobs": 1, "verbose": -1} | more
    )


def audit(model, data=DATA, **options):
    return fcmi.audit_model(model, *data, **{"references": 12, "progress": False} | options)


def by_hand(fit, x=X, y=Y, members=N, among=slice(None)):
    """BASE's AUC for the model of the first rows. `fit(rows)` follows the whole recipe."""

    def true(rows):
        return fit(rows).predict_proba(x)[np.arange(len(y)), y] + 1e-7

    folds = [KFold(4, shuffle=True, random_state=seed).split(y) for seed in range(2)]
    references = np.mean([true(rows) for each in folds for rows, _ in each], 0)
    ratio, is_member = true(np.arange(members)) / references, np.arange(len(y)) < members
    # fcmi's attack is another, with other references. The faults here cost 0.08 or more.
    return pytest.approx(roc_auc_score(is_member[among], ratio[among]), abs=0.035)


def refused_at_once(cause, model, data=DATA, **options):
    with trained_runs() as runs, pytest.raises(FcmiError, match=cause):
        audit(model, data, **options)
    assert len(runs) <= isinstance(model, torch.nn.Module) + ("weights" in cause)


class Kept(LogisticRegression):
    def __sklearn_clone__(self):
        return self


WRAPPERS = {
    "bare": FrozenEstimator,
    "threshold": lambda m: FixedThresholdClassifier(FrozenEstimator(m), threshold=0.3),
    "calibration": lambda m: CalibratedClassifierCV(FrozenEstimator(m), cv=2),
    "deep": lambda m: VotingClassifier([("a", make_pipeline(FrozenEstimator(m)))], voting="soft"),
    "method": lambda m: make_pipeline(FunctionTransformer(m.predict_proba), boosted()),
    "encoder": lambda m: make_pipeline(FrozenEstimator(TargetEncoder().fit(*DATA[:2])), boosted()),
    "own clone": lambda m: Kept(),
}


@pytest.mark.parametrize("name", WRAPPERS)
def test_a_part_that_stays_fitted_is_refused_at_any_depth(name):
    model = WRAPPERS[name](boosted().fit(*DATA[:2])).fit(*DATA[:2])
    refused_at_once("share the model's fitted.*without FrozenEstimator", model)


def test_the_advice_on_a_frozen_model_leads_to_its_figure():
    model = WRAPPERS["threshold"](boosted().fit(*DATA[:2])).fit(*DATA[:2])
    found = audit(model, learner=FixedThresholdClassifier(boosted(), threshold=0.3))
    assert found.auc == by_hand(lambda rows: boosted().fit(X[rows], Y[rows]))


def test_a_frozen_embedding_is_sound():
    model = make_pipeline(FrozenEstimator(PCA(6).fit(X)), boosted()).fit(*DATA[:2])
    assert audit(model).auc_low > 0.6


def test_a_function_that_returns_the_models_own_predictions_is_refused():
    model = boosted().fit(*DATA[:2])
    with pytest.raises(FcmiError, match="references are the fitted model"):
        audit(model, learner=lambda x_train, y_train, x, seed: model.predict_proba(x))


def copied():
    return copy.deepcopy(trained())


def with_a_new_head():
    return torch.nn.Sequential(*copied()[:2], torch.nn.Linear(32, 3))


def fitted(net, x, y, parameters=None):
    optimizer = torch.optim.Adam(parameters or net.parameters(), 0.02)
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(net(torch.tensor(x)), torch.tensor(y)).backward()
        optimizer.step()
    return net


def tuning(x_train, y_train, x, seed):
    return fitted(copied(), x_train, y_train)(torch.tensor(x)).softmax(1).detach().numpy()


@pytest.mark.parametrize(
    "learner",
    [
        MODULE | {"module": copied},
        MODULE | {"module": trained},
        MODULE | {"module": with_a_new_head},
        MODULE | {"module": copied, "optimizer": "sgld"},
        tuning,
    ],
)
def test_references_that_start_from_the_trained_weights_are_refused(learner):
    before = copied()
    for model in (trained(), lambda x: trained()(torch.tensor(x)).softmax(1).detach()):
        refused_at_once(
            "own trained weights.*builds a new module", model, OF_MODULES, learner=learner
        )
    assert all(map(torch.equal, before.parameters(), trained().parameters()))


def test_so_are_those_of_an_exported_module_and_of_a_net_that_holds_its_module():
    net, program = KINDS["skorch"]()[0], KINDS["exported"]()[0]
    net.module = net.module_
    refused_at_once("own trained weights", net, OF_MODULES)
    refused_at_once("own trained weights", program, OF_MODULES, learner=MODULE | {"module": copied})


@pytest.mark.parametrize("is_frozen", [False, True])
def test_pretrained_weights_are_sound_if_the_model_left_them_or_both_freeze_them(is_frozen):
    torch.manual_seed(1)
    start = network()
    model, learner = copy.deepcopy(start), MODULE | {"module": lambda: copy.deepcopy(start)}
    fitted(model, *OF_MODULES[:2], [*model[2].parameters()] if is_frozen else None)
    if is_frozen:
        refused_at_once("trained weights.*`freeze`", model, OF_MODULES, learner=learner)
        learner["freeze"] = ["0"]

    def fit(rows):
        net = copy.deepcopy(start)
        head = [*net[2].parameters()] if is_frozen else None
        fitted(net, given_models.X[rows], THREE[rows], head)
        net.predict_proba = lambda x: net(torch.tensor(x)).softmax(1).detach().numpy()
        return net

    right = by_hand(fit, given_models.X, THREE, 350)
    assert audit(model, OF_MODULES, learner=learner, attack="base").auc == right


@pytest.mark.parametrize("scale", [300, 1])
def test_weights_of_the_training_rows_alone(scale):
    weights = scale * RNG(1).lognormal(0, 0.7, len(Y))
    fit = lambda rows: boosted().fit(X[rows], Y[rows], sample_weight=weights[rows])  # noqa: E731
    model, right = fit(np.arange(N)), by_hand(fit)
    refused_at_once(r"Give \(weights, None\)", model, sample_weight=(weights[:N], np.ones(300)))
    for of_test in (None, weights[N:]):
        assert audit(model, sample_weight=(weights[:N], of_test)).auc == right


def test_a_test_row_draws_its_weight_from_its_class():
    given = RNG(0).random(N) + 10 * Y[:N]
    weights = weights_of_all_rows(given, Y, np.arange(len(Y)) < N)
    assert (weights[:N] == given).all() and (weights // 10 == Y).all()
    assert set(weights) == set(given) and len(set(weights[N:])) > 200


@pytest.mark.parametrize("rows_a_group", [None, 3])
def test_oversampled_rows_are_refused_and_the_pipeline_gives_the_rare_class_its_figure(
    rows_a_group,
):
    x, y = make_classification(1200, 12, n_informative=6, weights=[0.9], random_state=0)
    sampler, data = RandomOverSampler(random_state=0), split(x, y, at=N)
    fit = lambda rows: imbalanced.make_pipeline(sampler, boosted()).fit(x[rows], y[rows])  # noqa: E731
    model, oversampled = fit(np.arange(N)), [*sampler.fit_resample(*data[:2]), *data[2:]]
    groups = rows_a_group and (sampler.sample_indices_ // 3, np.arange(N, len(y)) // 3)
    cause = "before any oversampling.*imblearn.pipeline"
    refused_at_once(cause, model[-1], oversampled, groups=groups)
    if not groups:
        found = audit(model, data, attack="base")
        assert found.classes["attack_auc"][1] == by_hand(fit, x, y, among=y == 1)
        assert found.classes["stands_out"].tolist() == [False, True]


def test_groups_of_one_class_each_are_not_taken_for_oversampling():
    groups = np.arange(1200) // 40
    y = np.array([0, 1, 1] * 7 + [0, 0, 1] * 3)[groups]
    data = split(X + y[:, None], y, at=840)
    assert audit(
        LogisticRegression().fit(*data[:2]), data, groups=split(groups, at=840)
    ).is_of_groups


def assert_advises(advice, model, data):
    """The causes come in their order, in the audit's words, and with the general way out."""
    with pytest.raises(FcmiError, match=advice) as refusal:
        audit(model, data)
    text = str(refusal.value)
    causes = [
        "`fit_params`",
        "lost in loading",
        "outside the model",
        "columns or units",
        "`learner=`",
    ]
    assert sorted(causes, key=text.index) == causes
    assert "experiment" not in text and "supersample" not in text


@pytest.mark.parametrize(
    ("learner", "more"),
    [
        (XGBClassifier(max_depth=3, early_stopping_rounds=5, n_jobs=1), {"verbose": False}),
        (boosted(n_estimators=300), {"callbacks": [early_stopping(5, verbose=False)]}),
    ],
)
def test_a_booster_that_was_stopped_early(learner, more):
    x, y, params = X[:1000], Y[:1000], {"eval_set": [(X[1000:], Y[1000:])]} | more
    fit = lambda rows: clone(learner).fit(x[rows], y[rows], **params)  # noqa: E731
    model, data = fit(np.arange(700)), split(x, y, at=700)
    assert_advises("an eval_set, callbacks", model, data)
    assert audit(model, data, fit_params=params).auc == by_hand(fit, x, y, 700)


@pytest.mark.parametrize("x", [X, FRAME])
def test_a_booster_that_was_stopped_on_its_test_set(x):
    data, learner = split(x, Y, at=N), XGBClassifier(max_depth=3, early_stopping_rounds=5, n_jobs=1)
    params = {"eval_set": [tuple(data[:2]), tuple(data[2:])], "verbose": False}
    model = clone(learner).fit(*data[:2], **params)
    refused_at_once("hold x_test.*as many rounds as the model kept", model, data, fit_params=params)
    learner.set_params(early_stopping_rounds=None, n_estimators=model.best_iteration + 1)
    right = by_hand(lambda rows: learner.fit(X[rows], Y[rows]))
    assert audit(model, data, learner=learner).auc == right


def test_fit_params_that_hold_the_model_or_a_value_for_each_training_row_are_refused():
    model = boosted().fit(*DATA[:2])
    for start in (model, model.booster_, "model.txt"):
        refused_at_once("share the model's fitted", model, fit_params={"init_model": start})
    refused_at_once("`offset`.*`sample_weight`", model, fit_params={"offset": np.ones(N)})


def test_a_booster_that_was_loaded_from_a_file(tmp_path):
    learner, model = XGBClassifier(n_estimators=30, max_depth=3, n_jobs=1), XGBClassifier(n_jobs=1)
    learner.fit(*DATA[:2]).save_model(tmp_path / "model.json")
    model.load_model(tmp_path / "model.json")
    assert_advises("unlike its references.*`learner` an estimator with the settings", model, DATA)
    assert audit(model, learner=learner).auc == by_hand(lambda rows: learner.fit(X[rows], Y[rows]))


def test_a_search_whose_cv_is_a_generator():
    search = lambda cv: GridSearchCV(boosted(), {"num_leaves": [8]}, cv=cv)  # noqa: E731
    model = search(KFold(2).split(DATA[0])).fit(*DATA[:2])
    assert_advises("training a reference like the model failed.*splitter as `cv`", model, DATA)
    right = by_hand(lambda rows: boosted().fit(X[rows], Y[rows]))
    assert audit(model, learner=search(KFold(2))).auc == right


def encoded(encoder):
    columns = make_column_transformer((encoder, ["town"]), remainder="passthrough")
    return make_pipeline(columns, boosted())


def test_a_category_that_a_reference_lacks():
    x = FRAME.assign(town=["rare", *RNG(0).choice(list("abcd"), len(Y) - 1)])
    data, learner = split(x, Y, at=N), encoded(OneHotEncoder(handle_unknown="ignore"))
    model = encoded(OneHotEncoder()).fit(*data[:2])
    assert_advises('unknown categories.*handle_unknown="ignore"', model, data)
    right = by_hand(lambda rows: learner.fit(x.iloc[rows], Y[rows]), x)
    assert audit(model, data, learner=learner).auc == right


def test_an_encoder_that_was_fitted_outside_the_model():
    x, encoder = FRAME.assign(town=RNG(0).integers(500, size=len(Y))), TargetEncoder(cv=KFold(5))
    fit = lambda rows: encoded(encoder).fit(x.iloc[rows], Y[rows])  # noqa: E731
    data, whole = split(x, Y, at=N), fit(np.arange(N))
    outside = whole[0].fit_transform(*data[:2]), data[1], whole[0].transform(data[2]), data[3]
    with pytest.raises(FcmiError, match=r"outside the model. audit a Pipeline of all the steps"):
        audit(whole[1], outside)
    assert audit(whole, data).auc == by_hand(fit, x)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_that_is_whole_in_one_set_and_real_in_the_other(table):
    both = concatenated(table({"a": [1, 2], "b": [0.5, 1]}), table({"b": [3], "a": [2.5]}))
    assert [np.asarray(both[name]).tolist() for name in "ab"] == [[1, 2, 2.5], [0.5, 1, 3]]
    if table is not pd.DataFrame:
        with pytest.raises(FcmiError, match="joining them"):
            concatenated(table({"a": [1]}), table({"a": ["b"]}))


def test_polars_tables_give_the_audit_of_pandas_ones():
    data = split(FRAME.assign(age=np.r_[np.arange(len(Y) - 1) % 7, 0.5]), Y, at=N)
    data[0] = data[0].astype({"age": int})
    model = LogisticRegression().fit(*data[:2])
    of_polars = pl.from_pandas(data[0]), data[1], pl.from_pandas(data[2]), data[3]
    assert audit(model, of_polars).auc == pytest.approx(audit(model, data).auc, abs=1e-3)
