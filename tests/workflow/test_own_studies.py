"""Each kind of data and learner gives the same store in the workflow as from Python."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder

from loops import SIZES, assert_as_by_hand, measure, people
from project import ROOT, Project
from samples import own_pool

pytestmark = pytest.mark.xdist_group("own studies")
FRAME, Y = people()
PATIENT, GRADE = [f"p{index // 2}" for index in range(60)], np.arange(60) % 3 + 1
COUNTS = sparse.random_array((60, 9), density=0.4, format="csr", rng=0)
TOKENS = np.random.default_rng(0).integers(9, size=(60, 4))
CODE = """
import numpy as np

def epochs(x_train, y_train, x, seed):
    for cut in (40, 50, 60):
        yield x["age"] < cut

def misses(predicted, y, weight):
    return (predicted != y) * np.where(y == "ill", 1, weight)

def bag():
    from torch import nn
    return nn.Sequential(nn.EmbeddingBag(9, 3), nn.Linear(3, 1))

def chances():
    from torch import nn
    return nn.Sequential(nn.EmbeddingBag(9, 2), nn.Softmax(1))

def reverse(batch):
    return batch.flip(1)
"""
STUDY = """
masks: 3
supersamples: 1
experiments:
  frame: &people
    n: 12
    data: { path: people.csv, label: y, as_frame: true }
    learner:
      estimator: sklearn.pipeline.Pipeline
      params:
        steps:
          - - columns
            - estimator: sklearn.compose.ColumnTransformer
              params:
                transformers:
                  - [a, { estimator: sklearn.impute.SimpleImputer }, [age, visits]]
                  - - b
                    - estimator: sklearn.preprocessing.OneHotEncoder
                      params: { handle_unknown: ignore }
                    - [region]
                  - - c
                    - &words
                      estimator: sklearn.feature_extraction.text.TfidfVectorizer
                      params: { ngram_range: [1, 2] }
                    - note
                  - [d, drop, [grade]]
          - - fit
            - estimator: sklearn.linear_model.LogisticRegression
              params: { class_weight: { ill: 3 }, max_iter: 999 }
  text:
    <<: *people
    data:
      { path: people.xlsx, label: y, text: note, group: patient,
        ignore: [age, visits, region, grade] }
    learner:
      estimator: sklearn.pipeline.Pipeline
      params:
        steps: [[words, *words], [fit, &bayes { estimator: sklearn.naive_bayes.MultinomialNB }]]
  sparse:
    <<: *people
    data: { path: counts.npz, label: grade.npy }
    learner:
      { estimator: sklearn.linear_model.LogisticRegression, params: { class_weight: { 1: 9 } } }
  xgboost:
    <<: *people
    data: &gaps { path: people.csv, label: grade, ignore: [y, region, note, patient] }
    learner: { estimator: xgboost.XGBClassifier, params: { n_estimators: 2 } }
  catboost:
    <<: *people
    data: *gaps
    learner: { estimator: catboost.CatBoostClassifier, params: { iterations: 2, verbose: 0 } }
  lightgbm:
    <<: *people
    data: *gaps
    learner:
      estimator: lightgbm.LGBMClassifier
      params: { n_estimators: 2, min_child_samples: 2, class_weight: { 1: 9 }, verbose: -1 }
  skorch:
    <<: *people
    data: { path: tokens.npz }
    learner:
      estimator: skorch.NeuralNetClassifier
      params: { module: { function: "code.py:chances" }, train_split: null, verbose: 0 }
  loop:
    <<: *people
    data: { path: people.parquet, label: y, as_frame: true }
    learner: { function: "code.py:epochs" }
    loss: { function: "code.py:misses", params: { weight: 0.5 } }
  tokens:
    <<: *people
    data: { path: tokens.npz }
    learner:
      { module: "code.py:bag", transform: "code.py:reverse",
        optimizer: adamw, warmup: 2, freeze: "0" }
  scans:
    n: 4
    data: { path: SCANS }
    learner: *bayes
figures:
  loop: { experiment: loop, x: epoch, curves: [gap, ecmi] }
""".replace("SCANS", json.dumps(str(ROOT / "tests/data/failing/scans")))
STORES = ["frame", "text", "sparse", "xgboost", "catboost", "lightgbm", "skorch", "loop", "tokens"]
WORDS = TfidfVectorizer(ngram_range=(1, 2))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("own") / "a folder")
    table = FRAME.assign(y=Y, patient=PATIENT, grade=GRADE)
    table.to_csv(project / "people.csv", index=False)
    table.to_excel(project / "people.xlsx", index=False)
    table.to_parquet(project / "people.parquet")
    sparse.save_npz(project / "counts.npz", COUNTS)
    np.save(project / "grade.npy", GRADE)
    np.savez(project / "tokens.npz", x=TOKENS, y=Y)
    (project / "code.py").write_text(CODE)
    (project / "study.yaml").write_text(STUDY)
    stores = [f"results/stores/{name}/n{SIZES['n']}.nc" for name in STORES]
    others = "results/stores/scans/n4.nc", "figures/loop.csv", "results/leaks/text.csv"
    project.config_file = "study.yaml"
    project.run(*stores, *others)
    return project


def store_of(project, name):
    return project.store(f"results/stores/{name}/n12.nc")


def test_a_frame_in_a_column_transformer(built):
    transformers = [
        ("a", SimpleImputer(), ["age", "visits"]),
        ("b", OneHotEncoder(handle_unknown="ignore"), ["region"]),
        ("c", WORDS, "note"),
    ]
    fit = LogisticRegression(class_weight={"ill": 3}, max_iter=999)
    pipeline = Pipeline([("columns", ColumnTransformer(transformers)), ("fit", fit)])
    assert_as_by_hand(store_of(built, "frame"), pipeline, FRAME, Y)
    xr.testing.assert_equal(store_of(built, "frame"), measure(pipeline, FRAME, Y))


def test_text_in_groups(built):
    pipeline = Pipeline([("words", WORDS), ("fit", MultinomialNB())])
    expected = measure(pipeline, FRAME["note"].tolist(), Y, groups=PATIENT)
    xr.testing.assert_equal(store_of(built, "text"), expected)
    leaks = pd.read_csv(built / "results/leaks/text.csv")
    assert [PATIENT[row] for row in leaks["origin"]] == leaks["group"].tolist()


def test_a_sparse_matrix_with_integer_keys_in_params(built):
    estimator = LogisticRegression(class_weight={1: 9})
    assert_as_by_hand(store_of(built, "sparse"), estimator, COUNTS, GRADE)
    xr.testing.assert_equal(store_of(built, "sparse"), measure(estimator, COUNTS, GRADE))


def test_gaps_reach_the_boosters(built):
    from catboost import CatBoostClassifier
    from xgboost import XGBClassifier

    x = FRAME[["age", "visits"]].to_numpy(float, na_value=np.nan)
    boosters = XGBClassifier(n_estimators=2), CatBoostClassifier(iterations=2, verbose=0)
    for name, booster in zip(("xgboost", "catboost"), boosters, strict=True):
        xr.testing.assert_equal(store_of(built, name), measure(booster, x, GRADE))


def test_lightgbm_and_skorch(built):
    from lightgbm import LGBMClassifier
    from skorch import NeuralNetClassifier

    x, code = FRAME[["age", "visits"]].to_numpy(float, na_value=np.nan), {}
    booster = LGBMClassifier(n_estimators=2, min_child_samples=2, class_weight={1: 9}, verbose=-1)
    xr.testing.assert_equal(store_of(built, "lightgbm"), measure(booster, x, GRADE))
    exec(CODE, code)
    net = NeuralNetClassifier(code["chances"], train_split=None, verbose=0)
    xr.testing.assert_equal(store_of(built, "skorch"), measure(net, TOKENS, Y))


def test_a_loop_with_epochs_a_loss_and_a_module_of_the_users_own(built):
    code = {}
    exec(CODE, code)
    loss = {"function": code["misses"], "params": {"weight": 0.5}}
    xr.testing.assert_equal(store_of(built, "loop"), measure(code["epochs"], FRAME, Y, loss=loss))
    assert set(pd.read_csv(built / "figures/loop.csv")["x"]) == {1, 2, 3}
    learner = {"module": code["bag"], "transform": code["reverse"], "optimizer": "adamw"}
    expected = measure(learner | {"warmup": 2, "freeze": "0"}, TOKENS, Y)
    xr.testing.assert_equal(store_of(built, "tokens"), expected)


def test_16_bit_scans(built):
    pool = own_pool({"path": str(ROOT / "tests/data/failing/scans")})
    store = built.store("results/stores/scans/n4.nc")
    assert_as_by_hand(store, MultinomialNB(), pool.x.reshape(8, -1), pool.y)


def test_a_learner_that_rejects_gaps_names_their_columns_without_a_traceback(built):
    change = "experiments={'xgboost': {'learner': {'estimator': 'sklearn.svm.SVC'}}}"
    (built / "study.yaml").write_text(STUDY.replace(", params: { n_estimators: 2 }", ""))
    output = built.run("results/stores/xgboost/n12.nc", "--config", change, fails=True)
    assert "missing values in column 'age', 'visits'. Fill them" in output
    assert "Traceback" not in output
