"""What a store says of its classes, its loss and its rows."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.naive_bayes import GaussianNB

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.store import checked, new_store
from loops import measure

FRAME, Y = load_wine(return_X_y=True, as_frame=True)
X = FRAME.to_numpy()


@pytest.mark.parametrize("labels", [["b", "a", "c"], [-1, 5, 2], [True, False, True]])
def test_the_classes_are_named_as_draw_names_them(labels):
    y = np.array(labels)[Y]
    classes = measure(GaussianNB(), X, y)["label"].attrs["classes"]
    assert classes == fcmi.draw(y, n=2)["label"].attrs["classes"]
    assert json.loads(classes) == [str(label) for label in sorted(set(labels))]


def test_clipped_is_the_share_of_held_out_rows_at_the_last_epoch():
    def zeros_at_last(x_train, y_train, x, seed):
        return {1: np.full(len(x), 99.0), 2: np.zeros(len(x))}

    y, groups = X[:, 0], np.sqrt(np.arange(len(X)) * 9).astype(int)
    store = measure(zeros_at_last, X, y, groups=groups, loss={"name": "absolute", "scale": 13})
    names = store["group"].values[0]
    held_out = [np.isin(groups, names[np.arange(12), 1 - m]) for m in store["mask"].values[0]]
    expected = np.concatenate([y[rows] > 13 for rows in held_out]).mean()
    assert 0 < store["loss"].attrs["clipped"] == pytest.approx(expected)
    assert "clipped" not in measure(GaussianNB(), X, Y, loss="brier")["loss"].attrs


def test_the_checksums_are_of_the_inputs_and_of_the_labels_alone():
    def checksums(x, y, **options):
        store = measure(GaussianNB(), x, y, **options)
        return np.array([store.inputs_checksum, store.labels_checksum])

    first = checksums(FRAME, Y)
    assert all(first == checksums(FRAME, Y, n=9, as_frame=False, seed=1))
    assert (first == checksums(FRAME + 1, Y)).tolist() == [False, True]
    assert (first == checksums(FRAME, 2 - Y)).tolist() == [True, False]


def test_two_losses_of_ones_own_have_different_settings():
    losses = [lambda p, y: 1.0 * (p != y), lambda p, y: 0.5 * (p != y)]
    losses += [{"function": lambda p, y, k: k * (p != y), "params": {"k": k}} for k in (0, 1)]
    assert len({measure(GaussianNB(), X, Y, loss=loss).settings for loss in 2 * losses}) == 4


def test_masks_and_finite_scores_are_a_store():
    mask, score = np.eye(2)[None], np.arange(-4.0, 4).reshape(1, 2, 2, 2)
    np.testing.assert_array_equal(checked(new_store(mask=mask, score=score))["score"], score)
    for fault, cause in ((np.inf, "infinity"), (np.nan, "missing values")):
        with pytest.raises(FcmiError, match=cause):
            checked(new_store(mask=mask, score=np.where(score, score, fault)))
