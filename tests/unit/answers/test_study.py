"""The table of a study."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import fcmi
from fcmi.base.errors import FcmiError
from populations import new_pool


@pytest.fixture(scope="module")
def stores():
    x, y = new_pool(100, np.random.default_rng(0))
    sizes = {"n": 40, "supersamples": 1, "masks": 8, "progress": False}
    learner = {"estimator": "sklearn.tree.DecisionTreeClassifier"}
    return [
        fcmi.measure(learner | {"params": {"max_depth": depth}}, x, y, scores=not depth, **sizes)
        for depth in (1, None)
    ]


@pytest.mark.slow
def test_a_row_has_the_settings_the_summary_and_the_audit(stores):
    table, summary, audit = fcmi.study(stores), fcmi.summary(stores[1]), fcmi.audit(stores[1])
    assert table["learner.params.max_depth"].tolist() == [1, None]
    found = table.loc[1, ["n", "gap", "bound", "bound_high", "auc", "epsilon"]].tolist()
    assert found == [40, summary.gap, summary.value, summary.high, audit.auc, audit.epsilon]
    assert np.isnan(table["auc"][0])
    assert fcmi.trade_off(table, ax=Figure().subplots()).get_ylabel()


def test_the_keys_of_a_mapping_lead(stores):
    scored = stores[1][["mask", "score"]]
    table = fcmi.study({("tree", None): scored, ("tree", 3): scored}, ["learner", "depth"])
    assert table.iloc[:, :3].to_numpy().tolist() == [["tree", None, 40], ["tree", 3, 40]]
    assert "bound" not in table
    with pytest.raises(FcmiError, match="one for each of the 2 values"):
        fcmi.study({("tree", 3): scored})


def test_with_a_rare_class_only_the_learner_that_finds_it_is_ringed():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(1200, 5)), rng.random(1200) < 0.04
    x[:, 0] += 1.5 * y
    learners = DummyClassifier(), DummyClassifier(strategy="uniform")
    learners += (LogisticRegression(class_weight="balanced"),)
    sizes = {"n": 600, "supersamples": 1, "masks": 8, "progress": False}
    table = fcmi.study(
        stores := {k: fcmi.measure(v, x, y, **sizes) for k, v in enumerate(learners)}
    )
    store = stores[2].isel(supersample=0)
    held_out = store["mask"].to_numpy()[..., None] != [0, 1]
    label = np.broadcast_to(store["label"], held_out.shape)
    accuracy = balanced_accuracy_score(label[held_out], store["prediction"].to_numpy()[held_out])
    assert table["balanced_error"].tolist() == pytest.approx([0.5, 0.5, 1 - accuracy], abs=0.03)
    assert table["baseline"].tolist() == pytest.approx([y.mean()] * 3)
    assert "Balanced 0.5000" in str(fcmi.summary(stores[0]))
    for error, expected in (("test_error", []), ("balanced_error", [table["balanced_error"][2]])):
        ax = fcmi.trade_off(table, x=error, ax=Figure().subplots())
        rings = [line for line in ax.lines if line.get_markersize() == 12]
        assert list(rings[0].get_xdata()) == expected
