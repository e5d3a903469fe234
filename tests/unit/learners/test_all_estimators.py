"""Every classifier and regressor of scikit-learn predicts as it does in a hand-written loop."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import cross_val_score
from sklearn.utils import all_estimators

from loops import by_hand, measure

RNG = np.random.default_rng(0)
X = RNG.random((80, 3))
Z = X[:, 0] + X[:, 1] + RNG.normal(0, 0.2, 80) + 1
IS_HIGH = (np.median(Z) < Z).astype(int)
LABELS = {"text": np.array(["no", "yes"])[IS_HIGH], "signs": 2 * IS_HIGH - 1}
CASES = [(kind, name) for _, kind in all_estimators("classifier") for name in LABELS]
CASES += [(kind, "real") for _, kind in all_estimators("regressor")]


def is_accepted(kind, y):
    try:
        cross_val_score(kind(), X, y, cv=2, error_score="raise")
    except Exception:
        return False
    return True


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("kind", "labels"), CASES)
def test_it_equals_a_loop_by_hand(kind, labels):
    y = LABELS.get(labels, Z)
    loss = "zero_one" if labels in LABELS else {"name": "absolute", "scale": 1e6}
    try:
        store = measure(kind(), X, y, n=30, masks=2, loss=loss)
    except (TypeError, ValueError):
        takes_unlabelled_rows = labels == "signs" and "semi_supervised" in kind.__module__
        assert takes_unlabelled_rows or not is_accepted(kind, y)
        return

    def fit_predict(train, rows, seed):
        model = clone(kind())
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        return np.ravel(model.fit(X[train], y[train]).predict(X[rows]))

    for position, predicted in by_hand(store, fit_predict):
        if is_classifier(kind()):
            found = np.unique(y)[store["prediction"][position]].ravel()
            np.testing.assert_array_equal(found, predicted)
        else:
            errors = np.abs(predicted - y[store["example"].values.ravel()])
            np.testing.assert_allclose(1e6 * store["loss"][position].values.ravel(), errors)
