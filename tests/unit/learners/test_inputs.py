"""`measure` hands a learner what it was given, and predicts as a hand-written loop does."""

import sys
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import SVC

from fcmi.base.errors import FcmiError
from loops import assert_as_by_hand, by_hand, measure, people
from project import ROOT, run

FRAME, Y = people()
WINE, CULTIVAR = load_wine(return_X_y=True, as_frame=True)
TEXT = make_pipeline(TfidfVectorizer(), MultinomialNB())
COUNTS = sparse.random_array((60, 9), density=0.4, rng=0)
MIXED = make_column_transformer(
    (SimpleImputer(), ["age", "visits"]),
    (OneHotEncoder(handle_unknown="ignore"), ["region"]),
    (TfidfVectorizer(), "note"),
)


@pytest.mark.parametrize(
    ("estimator", "x"),
    [
        (make_pipeline(MIXED, LogisticRegression(max_iter=999)), FRAME),
        (make_pipeline(MIXED, LogisticRegression(max_iter=999)), FRAME.set_axis(Y)),
        (
            HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2),
            FRAME.drop(columns="note"),
        ),
        (make_pipeline(SimpleImputer(), GaussianNB()), FRAME[["age"]].to_numpy()),
        (TEXT, FRAME["note"].tolist()),
        (TEXT, FRAME["note"]),
        (TEXT, FRAME["note"].to_numpy(str)),
        (TEXT, [f"{10 + index % 7:03d}" for index in range(60)]),
        (make_pipeline(DictVectorizer(), MultinomialNB()), FRAME[["note"]].to_dict("records")),
        (
            make_pipeline(TfidfVectorizer(analyzer=list), MultinomialNB()),
            [list(t) for t in FRAME["note"]],
        ),
        (
            make_pipeline(OneHotEncoder(handle_unknown="ignore"), MultinomialNB()),
            FRAME[["note"]].to_numpy(),
        ),
        (
            make_pipeline(make_column_transformer((SimpleImputer(), ["age"])), GaussianNB()),
            pa.Table.from_pandas(FRAME),
        ),
    ],
)
def test_each_kind_of_data(estimator, x):
    assert_as_by_hand(measure(estimator, x, Y), estimator, x, Y)


@pytest.mark.parametrize(
    "kind", ["coo_array", "csc_matrix", "lil_matrix", "dok_array", "bsr_matrix"]
)
def test_any_sparse_matrix_stays_sparse(kind):
    def refuse_dense(x):
        assert sparse.issparse(x)
        return x

    estimator = make_pipeline(FunctionTransformer(refuse_dense), MultinomialNB())
    assert_as_by_hand(
        measure(estimator, getattr(sparse, kind)(COUNTS), Y), estimator, COUNTS.tocsr(), Y
    )


@pytest.mark.slow
def test_a_large_sparse_matrix_takes_under_a_gigabyte():
    script = """
import numpy as np, fcmi
from scipy.sparse import csr_matrix
from sklearn.naive_bayes import MultinomialNB
rng = np.random.default_rng(0)
columns, starts = rng.integers(100_000, size=2_000_000), np.arange(20_001) * 100
x = csr_matrix((np.ones(2_000_000), columns, starts), (20_000, 100_000))
fcmi.measure(MultinomialNB(), x, rng.integers(2, size=20_000), n=10_000, masks=2, progress=False)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""
    assert int(run([sys.executable, "-c", script], ROOT / "scripts")) * 1024 < 1e9


def test_a_function_gets_a_frame_with_its_types_and_its_own_copy():
    def check(x_train, y_train, x, seed):
        pd.testing.assert_frame_equal(x_train, FRAME.loc[x_train.index])
        pd.testing.assert_frame_equal(x, FRAME.loc[x.index])
        old = x["age"].fillna(0) > 55
        x["age"] = x_train["age"] = 0
        return old

    store = measure(check, FRAME, Y)
    for position, expected in by_hand(store, lambda _, rows, seed: FRAME["age"][rows] > 55):
        np.testing.assert_array_equal(store["prediction"][position].values.ravel(), expected)


def test_a_precomputed_kernel_is_cut_to_the_training_set():
    x = (WINE / WINE.std()).to_numpy()
    store = measure(SVC(kernel="precomputed"), x @ x.T, CULTIVAR)
    assert_as_by_hand(store, SVC(kernel="linear"), x, CULTIVAR)


def test_a_column_is_found_in_another_unicode_form():
    frame = pd.DataFrame({unicodedata.normalize("NFD", "âge"): FRAME["age"], "note": FRAME["note"]})
    estimator = make_pipeline(make_column_transformer((SimpleImputer(), ["âge"])), GaussianNB())
    assert_as_by_hand(
        measure(estimator, frame, Y), estimator, frame.set_axis(["âge", "note"], axis=1), Y
    )


@pytest.mark.parametrize(
    "labels", [["-", "+"], ["NA", "EU"], ["01", "1"], [2**53, 2**53 + 1], [-1, 2**63 + 1, 2**63]]
)
def test_labels_are_kept_apart(labels):
    store = measure(GaussianNB(), WINE[:60], labels * (60 // len(labels)))
    assert len(np.unique(store["label"])) == len(labels)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, ""])
def test_a_missing_label_is_refused(gap):
    with pytest.raises(FcmiError, match="the label of example 59 is missing"):
        measure(GaussianNB(), WINE[:60], [*Y[:59].tolist(), gap])


def test_a_learner_that_rejects_gaps_is_told_the_column_and_the_remedy():
    x = FRAME[["age"]].assign(weight=1.0)
    with pytest.raises(
        FcmiError, match=r"run 0: .*missing values in column 'age'\. .*SimpleImputer"
    ):
        measure(LogisticRegression(), x, Y)


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (FRAME[["age"]], "needs every value, but the data has missing values in column 'age'"),
        (FRAME[["note"]], "needs a dense array of numbers, not a DataFrame"),
        (COUNTS, "not a sparse matrix"),
    ],
)
@pytest.mark.parametrize("learner", [{"linear": {}}, {"module": lambda: 1 / 0}, {"network": "cnn"}])
def test_the_built_in_learners_refuse_before_training(learner, x, cause):
    with pytest.raises(FcmiError, match=f"^learner: .*{cause}"):
        measure(learner, x, Y)
