"""The table of a study."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.errors import FcmiError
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
