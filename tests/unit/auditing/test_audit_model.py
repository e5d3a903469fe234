"""`fcmi.audit_model`: its references, the model's own figures, and what it refuses."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.stats import binomtest, mannwhitneyu, norm
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import shuffle

import fcmi
from fcmi import FcmiError
from fcmi.auditing.blind import _auc_within_classes
from fcmi.data.sampling import draw_folds
from fcmi.estimation.proportions import mean_of_proportions
from given_models import KINDS, MODULE, THREE, X, Y, audited, network, split, trained
from loops import trained_runs

RNG = np.random.default_rng
DATA = split(X, THREE)


def audit(model, data=DATA, **options):
    return fcmi.audit_model(model, *data, **{"references": 10, "progress": False} | options)


def trees():
    return ExtraTreesClassifier(10, min_samples_leaf=2, random_state=0)


@pytest.mark.parametrize("held_out", [[10, 3], [33, 1], [70, 20]])
def test_folds_hold_out_each_example_equally_often(held_out):
    classes = RNG(0).permutation(np.repeat([0, 1], [100, 30]))
    masks = draw_folds(classes, np.array(held_out), 0, 20)
    for c, count in enumerate(held_out):
        out = 1 - masks[:, classes == c]
        assert (out.sum(1) == count).all() and np.ptp(out.sum(0)) <= 1
    np.testing.assert_array_equal(draw_folds(classes, np.array(held_out), 0, 7), masks[:7])


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model_is_found_to_leak(kind):
    found = audited(kind)
    members = np.arange(len(found.evidence)) < found.examples["member"].sum()
    assert found.attack_auc == pytest.approx(metrics.roc_auc_score(members, found.evidence))
    assert found.beats_guessing and found.references.training_size == members.sum()


def test_a_forest_that_fits_every_row_is_attacked_as_well_as_by_base():
    x, y = (part[:600] for part in load_digits(return_X_y=True))
    data, options = split(*shuffle(x, y, random_state=0), at=540), {"references": None}
    model = ExtraTreesClassifier(10, random_state=0).fit(*data[:2])
    learned, base = (audit(model, data, attack=k, **options).auc for k in ("learned", "base"))
    assert learned > base - 0.005


def test_an_exported_module_gives_what_the_module_does():
    assert audited("exported").auc == pytest.approx(audited("module").auc, abs=1e-3)


def test_a_classifiers_figures_are_those_of_scikit_learn_and_scipy():
    model, (_, _, x, y), _ = KINDS["forest"]()
    found, predicted = audited("forest"), model.predict(x)
    exact = binomtest(int((predicted != y).sum()), len(y)).proportion_ci()
    expected = [1 - model.score(x, y), *exact, (y != "well").mean()]
    assert found.quality.loc["error"].tolist()[:4] == pytest.approx(expected)
    assert found.quality["value"].tolist()[1:] == pytest.approx(
        [
            1 - metrics.balanced_accuracy_score(y, predicted),
            metrics.roc_auc_score(y, model.predict_proba(x)[:, 1]),
        ]
    )
    precision, recall, _, count = metrics.precision_recall_fscore_support(y, predicted)
    columns = found.classes[["precision", "recall", "held_out"]].to_numpy().T
    np.testing.assert_allclose(columns, [precision, recall, count])
    for site, row in found.subgroups.set_index("site").iterrows():
        own = (x["site"] == site).to_numpy()
        assert row["error"] == pytest.approx((predicted != y)[own].mean())
        recalls = found.subgroup_classes.query("site == @site")["recall"]
        np.testing.assert_allclose(
            recalls, metrics.recall_score(y[own], predicted[own], average=None)
        )


def test_a_regressions_error_is_in_the_units_of_y():
    model, (_, y_train, x, y), _ = KINDS["regression"]()
    row = audited("regression").quality.loc["mean_absolute_error"]
    assert row["low"] < row["value"] == pytest.approx(abs(model.predict(x) - y).mean())
    assert row["baseline"] == pytest.approx(abs(np.median(y_train) - y).mean())


@pytest.mark.parametrize(("rates", "sizes"), [([0.04] * 10, [30] * 10), ([0.01, 0.5], [500, 12])])
def test_the_balanced_errors_interval_holds_the_truth(rates, sizes):
    draws = RNG(0).binomial(sizes, rates, (400, len(sizes)))
    ends = np.array([mean_of_proportions(each, np.array(sizes))[1:] for each in draws])
    assert ((ends[:, 0] <= np.mean(rates)) & (np.mean(rates) <= ends[:, 1])).mean() >= 0.94


def texts():
    words = RNG(0).integers(2000, size=(500, 6))
    x = [" ".join(f"w{word}" for word in row) for row in words]
    return make_pipeline(CountVectorizer(), MultinomialNB()), split(x, Y)


def frames():
    colours = RNG(0).choice(["red", "green", None], 500)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "colour": colours}, RNG(0).permutation(500))
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    data = split(frame.astype({"colour": "category"}), pd.Series(Y, frame.index))
    return make_pipeline(encoder, trees()), [*data[:2], data[2].iloc[:, ::-1], data[3][::-1]]


@pytest.mark.parametrize("case", [texts, frames, lambda: (trees(), split(sparse.csr_array(X), Y))])
def test_data_of_other_types(case):
    model, data = case()
    found = audit(model.fit(*data[:2]), data)
    y = data[3].loc[data[2].index] if case is frames else data[3]
    assert found.test_error == pytest.approx(1 - model.score(data[2], y)) and found.beats_guessing


def test_torch_datasets():
    parts = [torch.utils.data.TensorDataset(*map(torch.tensor, DATA[k : k + 2])) for k in (0, 2)]
    found = audit(trained(), [parts[0], None, parts[1], None], learner=MODULE)
    assert found.auc == audited("module").auc


def test_cached_references_are_replayed_and_processes_change_nothing(tmp_path):
    model = trees().fit(*DATA[:2])
    with trained_runs() as runs:
        first, second = (audit(model, cache=tmp_path) for _ in range(2))
    assert (len(runs), runs.replays) == (10, 1)
    assert first.auc == second.auc == audit(model, jobs=2).auc
    with trained_runs() as runs:
        audit(trees().fit(X[:300], THREE[:300]), split(X, THREE, at=300), cache=tmp_path)
    assert len(runs) == 10


def outputs(outputs):
    return lambda x: trained(outputs)(torch.tensor(x)).detach().numpy()


@pytest.mark.parametrize(
    ("model", "cause", "remedy"),
    [
        (lambda: outputs(3), 'returns="logits"', {"returns": "logits"}),
        (
            lambda: lambda x: torch.tensor(outputs(3)(x)[:, [2, 0, 1]]).softmax(1),
            "give `classes`",
            {"classes": [2, 0, 1]},
        ),
        (lambda: torch.nn.Sequential(trained(), torch.nn.Sigmoid()), "sigmoid of its own", None),
        (lambda: network(), "never fitted", None),
    ],
)
def test_outputs_of_three_classes_that_need_a_setting(model, cause, remedy):
    with pytest.raises(FcmiError, match=cause):
        audit(model(), learner=MODULE)
    if remedy:
        found = audit(model(), learner=MODULE, **remedy)
        assert found.auc == pytest.approx(audited("module").auc, abs=1e-3)


def test_a_single_column_needs_returns():
    options = {"data": split(X, Y), "learner": MODULE, "other_learner": True}
    squashed = torch.nn.Sequential(trained(1), torch.nn.Sigmoid())
    for model, returns in ((outputs(1), "logits"), (squashed, "probabilities")):
        with pytest.raises(FcmiError, match="a single column"):
            audit(model, **options)
        found = audit(model, returns=returns, **options)
        assert found.auc == pytest.approx(audit(trained(1), **options).auc, abs=0.005)


@pytest.mark.parametrize(
    ("fitted_to", "cause"),
    [
        ((X[:350, ::-1], THREE[:350]), "unlike its references.*It errs on"),
        ((X[:350] * 9, THREE[:350]), "unlike its references"),
        ((X[:350], (THREE[:350] + 1) % 3), "`classes`"),
        ((X, THREE), "on its held-out rows"),
        ((X[350:], THREE[350:]), "swapped"),
    ],
)
def test_a_model_that_was_trained_otherwise_is_refused(fitted_to, cause):
    with pytest.raises(FcmiError, match=cause):
        audit(trees().fit(*fitted_to))


def test_references_of_another_learner_on_purpose():
    model, options = trees().fit(*DATA[:2]), {"learner": LogisticRegression()}
    with pytest.raises(FcmiError, match="other_learner=True"):
        audit(model, **options)
    found = audit(model, other_learner=True, **options)
    assert found.auc_low > 0.8 and "scores unlike the models" in str(found)


@pytest.mark.parametrize("shifted", ["inputs", "labels", "text"])
def test_a_split_that_is_not_random_is_refused(shifted):
    x, is_late = RNG(0).normal(size=(2000, 5)), np.arange(2000) >= 1400
    y = x[:, 0] + (shifted == "labels") * is_late * x[:, 1] + RNG(1).normal(0, 0.4, 2000) > 0
    x[:, 2] += (shifted == "inputs") * is_late * 0.5
    model = DummyClassifier()
    if shifted == "text":
        x = [f"note {k % 7} {'new' if late and k % 3 else ''}" for k, late in enumerate(is_late)]
    data = split(x, y, at=1400)
    with pytest.raises(FcmiError, match="must be a random sample"):
        audit(model.fit(*data[:2]), data)


def test_members_that_differ_only_in_class_show_no_leak():
    x = RNG(0).normal(size=(3000, 3))
    y = x[:, 0] + RNG(1).normal(size=3000) > 0
    members = RNG(2).random(3000) < np.where(y, 0.9, 0.4)
    data = x[members], y[members], x[~members], y[~members]
    with pytest.raises(FcmiError, match=r"only left out.*undersampled=True"):
        audit(model := LogisticRegression().fit(*data[:2]), data)
    found = audit(model, data, undersampled=True)
    assert found.auc_low < 0.5 < found.auc_high and "differ in class" in str(found)


def test_the_blind_baselines_test_is_that_of_mann_and_whitney():
    guess, members = RNG(0).integers(9, size=200), RNG(1).random(200) < 0.3
    auc, z = _auc_within_classes(guess, members, np.zeros(200, int))
    test = mannwhitneyu(guess[members], guess[~members], use_continuity=False)
    assert auc == pytest.approx(metrics.roc_auc_score(members, guess))
    assert 2 * norm.sf(abs(z)) == pytest.approx(test.pvalue)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": [*DATA[:2], X[350:, :5], DATA[3]]}, "x_train and x_test: their shapes"),
        ({"data": [*DATA[:2], pd.DataFrame(DATA[2]), DATA[3]]}, "the other a DataFrame"),
        ({"data": [*DATA[:3], None]}, "give both, or neither"),
        ({"data": [DATA[k] for k in (0, 3, 2, 1)]}, "x_train: it has 350 rows, but its y has 150"),
        ({"data": [DATA[k] for k in (0, 2, 1, 3)]}, "x_train: it has 350 rows"),
        ({"data": DATA[:2] * 2}, "exact copy"),
        ({"data": split(X, THREE, at=497)}, "at least 5"),
        ({"groups": split(np.arange(500) % 100)}, "100 have rows in both"),
        ({"groups": np.arange(500)}, "or a pair"),
        ({"subgroups": "site"}, "no column 'site'"),
        ({"groups": split(np.arange(500) // 2), "subgroups": split(THREE)}, "in one subgroup"),
        ({"model": trees()}, "never fitted"),
        ({"model": outputs(3)}, "learner: say how"),
        ({"model": "model.pkl"}, "model: give a fitted"),
        ({"attack": "best"}, "attack must be"),
        ({"loss": "f1"}, "loss must be"),
        ({"classes": [0, 1, 1]}, "each once"),
    ],
)
def test_bad_input_is_refused_before_any_training(changes, cause):
    given = {"model": trees().fit(*DATA[:2])} | changes
    with trained_runs() as runs, pytest.raises(FcmiError, match=cause):
        audit(**given)
    assert not runs
