"""A user's own training loop and loss, and errors in them."""

import traceback

import numpy as np
import pytest
import xarray as xr
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

import fcmi
from fcmi.base.errors import FcmiError
from loops import by_hand, measure

X, CULTIVAR = load_wine(return_X_y=True)


def growing(x_train, y_train, x, seed):
    """Each epoch sees one more feature."""
    predictions = np.empty(len(x), int)
    for epoch in (1, 2, 3):
        predictions[:] = GaussianNB().fit(x_train[:, :epoch], y_train).predict(x[:, :epoch])
        yield predictions


@pytest.mark.parametrize(
    ("learner", "epochs"),
    [
        (growing, [1, 2, 3]),
        (
            {"function": lambda *given: [p.copy() for p in growing(*given)], "by_epoch": True},
            [1, 2, 3],
        ),
        (lambda *given: {5 * e: p.copy() for e, p in enumerate(growing(*given))}, [0, 5, 10]),
    ],
)
def test_a_function_may_return_predictions_for_each_epoch(learner, epochs):
    store = measure(learner, X, CULTIVAR)
    assert fcmi.bounds(store, only="gap")["epoch"].tolist() == epochs
    for index, epoch in enumerate(epochs):
        alone = measure(GaussianNB(), X[:, : index + 1], CULTIVAR)
        xr.testing.assert_equal(store.sel(epoch=epoch, drop=True), alone)


def test_runs_must_agree_on_their_epochs_until_one_stops():
    with pytest.raises(FcmiError, match="until then it must predict at the same epochs"):
        measure(lambda a, b, x, seed: dict.fromkeys([seed, seed + 1], np.zeros(24)), X, CULTIVAR)


def test_a_loss_on_labels_is_given_the_users_labels():
    def costly_misses(predicted, y):
        return (predicted != y) * np.where(y == "c", 1, 0.25)

    y = np.array(list("abc"))[CULTIVAR]
    store = measure(GaussianNB(), X[:, :1], y, loss=costly_misses)

    def losses(train, rows, seed):
        return costly_misses(GaussianNB().fit(X[train, :1], y[train]).predict(X[rows, :1]), y[rows])

    for position, expected in by_hand(store, losses):
        np.testing.assert_array_equal(store["loss"][position].values.ravel(), expected)
    assert set(np.unique(store["loss"])) == {0, 0.25, 1}


def test_own_losses_agree_with_the_built_in_ones():
    def brier(probabilities, y):
        return ((probabilities - np.eye(3)[y]) ** 2).sum(1)

    own = measure(
        GaussianNB(), X, CULTIVAR, loss={"function": brier, "output": "probabilities", "scale": 2}
    )
    xr.testing.assert_allclose(own, measure(GaussianNB(), X, CULTIVAR, loss="brier"), atol=1e-6)
    data = load_diabetes(return_X_y=True)
    own = measure(Ridge(), *data, loss=lambda predicted, y: np.minimum(1, abs(predicted - y) / 90))
    xr.testing.assert_equal(own, measure(Ridge(), *data, loss={"name": "absolute", "scale": 90}))


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda p, y: 3.0 + 0 * y, "the loss returned 3. It must be from 0 to 1"),
        (lambda p, y: np.nan * y, "the loss returned nan"),
        (lambda p, y: np.mean(p != y), "one number for all rows"),
        (lambda p, y: 0 * y[1:], r"the loss returned shape \(23,\), not one for each of 24 rows"),
        (lambda p: p, "the loss raised TypeError"),
    ],
)
def test_a_faulty_loss_is_found_at_the_first_run(loss, cause):
    runs = []
    with pytest.raises(FcmiError, match=cause):
        measure(lambda a, b, x, seed: runs.append(seed) or np.zeros(24), X, CULTIVAR, loss=loss)
    assert len(runs) == 1


def test_a_traceback_is_cut_to_the_users_frames():
    def helper(x):
        return np.linalg.inv(x)

    def learner(x_train, y_train, x, seed):
        return helper(x)

    with pytest.raises(FcmiError, match="the learner raised LinAlgError") as error:
        measure(learner, X, CULTIVAR)
    frames = traceback.extract_tb(error.value.__cause__.__traceback__)
    assert [frame.name for frame in frames] == ["learner", "helper"]
    with pytest.raises(FcmiError, match="'alpha' parameter") as error:
        measure(RidgeClassifier(alpha=-1), X, CULTIVAR)
    assert error.value.__cause__ is None and "\n" not in str(error.value)
