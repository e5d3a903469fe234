"""What a function is given, and what it may return."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier

from fcmi.base.errors import FcmiError
from loops import by_hand, measure

FRAME, Y = load_wine(return_X_y=True, as_frame=True)
X = FRAME.to_numpy()
REAL = {"loss": {"name": "absolute", "scale": 20}}


def standardised(a, b, x, seed):
    """On an array, the mean is of all columns at once."""
    model = KNeighborsClassifier().fit((a - a.mean()) / a.std(), b)
    return model.predict((x - a.mean()) / a.std())


def test_a_frame_of_numbers_stays_a_frame(recwarn):
    def fit_predict(train, rows, seed):
        return standardised(FRAME.iloc[train], Y[train], FRAME.iloc[rows], seed)

    store = measure(standardised, FRAME, Y)
    for position, expected in by_hand(store, fit_predict):
        np.testing.assert_array_equal(store["prediction"][position].values.ravel(), expected)
    assert not recwarn and not store.equals(measure(standardised, X, Y))


def test_a_function_that_needs_an_array_is_called_once_and_told_the_setting():
    given = []

    def by_position(a, b, x, seed):
        given.append(type(a))
        return standardised(a[:, :2], b, x[:, :2], seed)

    with pytest.raises(FcmiError, match=r"InvalidIndexError.*as they are.*`inputs: array`"):
        measure(by_position, FRAME, Y)
    assert given == [pd.DataFrame]
    expected = measure(by_position, X, Y)
    xr.testing.assert_equal(measure(by_position, FRAME, Y, as_frame=False), expected)
    settings = {"function": by_position, "inputs": "array"}
    xr.testing.assert_equal(measure(settings, FRAME, Y), expected)


def test_a_function_may_work_on_the_users_labels():
    def signs(a, b, x, seed):
        return np.where(x[:, 0] > 13, -1, 1)

    y = np.where(X[:, 0] > 13, -1, 1)
    with pytest.raises(FcmiError, match=r"not class indices.*set `labels: own`"):
        measure(signs, X, y)
    for learner in (signs, standardised):
        store = measure({"function": learner, "labels": "own"}, X[:, :1], y)
        assert (store["prediction"] == store["label"]).mean() > 0.9


def returning(wrap, is_real=True, **settings):
    """The store of a function that returns `wrap` of its predictions."""

    def learner(a, b, x, seed):
        return wrap(x[:, 0] if is_real else standardised(a, b, x, seed))

    y, options = (X[:, 1], REAL) if is_real else (Y, {})
    return measure({"function": learner} | settings, X, y, **options)


EXTRA_AXES = {
    "a list": lambda p: [p, 0 * p],
    "a tuple": lambda p: (p, 0 * p),
    "a tuple of one": lambda p: (p,),
    "an array": lambda p: np.stack([p, 0 * p]),
    "a tensor": lambda p: torch.tensor(np.stack([p, 0 * p])),
    "one for each class": lambda p: (p, p, 0 * p),
    "one for each row": lambda p: (p,) * 24,
    "one for each training row": lambda p: [p] * 12,
    "a slip in broadcasting": lambda p: p + 0 * p[:, None],
    "columns": lambda p: [p[:, None], p[:, None]],
}
OTHER_EXTRAS = {
    "a number": lambda p: (p, 0.9),
    "a model": lambda p: (p, KNeighborsClassifier()),
    "probabilities": lambda p: (p, np.full((24, 3), 1 / 3)),
    "tensors with gradients": lambda p: (torch.ones(24, requires_grad=True),) * 2,
    "a frame": lambda p: pd.DataFrame({"mean": p, "std": p}),
    "pairs": lambda p: list(zip(p, p, strict=True)),
    "pairs that are yielded": lambda p: iter([(p, p), (p, p)]),
    "pairs in a mapping": lambda p: {1: (p, p)},
}


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("name", EXTRA_AXES | OTHER_EXTRAS)
def test_anything_beside_the_predictions_is_refused(name, is_real):
    with pytest.raises(FcmiError, match=r"Return the (labels|values) alone.*yield.*`by_epoch`"):
        returning((EXTRA_AXES | OTHER_EXTRAS)[name], is_real)


@pytest.mark.parametrize("is_real", [False, True])
@pytest.mark.parametrize("name", EXTRA_AXES)
def test_by_epoch_makes_the_first_axis_one_of_epochs(name, is_real):
    store = returning(EXTRA_AXES[name], is_real, by_epoch=True)
    assert store.sizes["epoch"] == len(EXTRA_AXES[name](np.zeros(24)))
    kept = "loss" if is_real else "prediction"
    np.testing.assert_array_equal(store[kept].isel(epoch=0), returning(np.array, is_real)[kept])


def overwriting(p):
    yield p
    p[:] = 0
    yield p


@pytest.mark.parametrize(
    ("wrap", "epochs"), [(overwriting, [1, 2]), (lambda p: {20: 0 * p, 5: p}, [5, 20])]
)
def test_a_generator_and_a_mapping_give_epochs(wrap, epochs):
    store = returning(wrap, is_real=False)
    assert store["epoch"].values.tolist() == epochs
    first, last = (store["prediction"].sel(epoch=epoch) for epoch in epochs)
    np.testing.assert_array_equal(first, returning(np.array, is_real=False)["prediction"])
    assert not last.any()


@pytest.mark.parametrize(
    ("wrap", "settings", "cause"),
    [
        (lambda p: iter(()), {}, "returned no epochs"),
        (lambda p: {"mean": p, "std": p}, {}, "keys are not the numbers of epochs"),
        (lambda p: p, {"by_epoch": True}, "one such set for each epoch"),
        (lambda p: [p, p], {"by_epoch": False}, r"shape \(2, 24\), not \(24,\)"),
    ],
)
def test_epochs_that_are_not_there(wrap, settings, cause):
    with pytest.raises(FcmiError, match=cause):
        returning(wrap, **settings)


def test_a_square_tuple_needs_by_epoch_to_say_what_it_holds():
    def rows(a, b, x, seed):
        return tuple(np.eye(4)[x[:, 0] % 4])

    x = np.arange(8)
    with pytest.raises(FcmiError, match="may be rows, columns or epochs"):
        measure(rows, x, x % 4, n=2)
    store = measure({"function": rows, "by_epoch": False}, x, x % 4, n=2)
    assert (store["prediction"] == store["label"]).all()
