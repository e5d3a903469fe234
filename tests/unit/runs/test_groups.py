"""With groups, a group is the example."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.neighbors import KNeighborsClassifier
from torch import nn

import fcmi
from fcmi.base.errors import FcmiError
from loops import by_hand, measure
from samples import values

NEAREST = KNeighborsClassifier(1)


def patients(count=200):
    """Each has a random label and one to six near-copies, which are scattered over the table."""
    rng = np.random.default_rng(0)
    number = rng.permutation(np.repeat(np.arange(count), rng.integers(1, 7, count)))
    x = rng.normal(size=(count, 4))[number] + rng.normal(0, 1e-3, (len(number), 4))
    return x, rng.integers(2, size=count)[number], np.array([f"p{n}" for n in number])


X, Y, GROUPS = patients()


def test_a_memoriser_of_groups_shows_its_gap_and_every_bound_holds():
    sizes = {"n": 100, "supersamples": 2, "masks": 30}
    table = values(fcmi.bounds(measure(NEAREST, X, Y, groups=GROUPS, **sizes), shuffles=0))
    assert table["test_error"].item() == pytest.approx(0.5, abs=0.06)
    assert table["train_error"].item() == 0
    conditional = (
        table.xs("conditional", level="scope").dropna().drop(["train_error", "test_error"])
    )
    assert "fcmi" in conditional and (conditional >= table["gap"].item() - 1e-9).all()


@pytest.mark.parametrize("loss", ["zero_one", "brier"])
def test_a_groups_loss_is_the_mean_over_its_rows(loss):
    y = np.random.default_rng(1).integers(2, size=len(X))
    store = measure(KNeighborsClassifier(3), X, y, groups=GROUPS, supersamples=2, loss=loss)
    names = pd.unique(GROUPS)
    np.testing.assert_array_equal(store["group"], names[store["example"]])

    def losses(train, everything, seed):
        rows = np.isin(GROUPS, names[train])
        model = KNeighborsClassifier(3).fit(X[rows], y[rows])
        each = (
            model.predict(X) != y if loss == "zero_one" else (model.predict_proba(X)[:, 1] - y) ** 2
        )
        return [each[name == GROUPS].mean() for name in names[everything]]

    for position, expected in by_hand(store, losses):
        np.testing.assert_allclose(store["loss"][position].values.ravel(), expected, atol=1e-6)


def test_groups_of_one_row_give_the_store_of_no_groups():
    names = [f"row {index}" for index in np.random.default_rng(0).permutation(len(X))]
    grouped = measure(NEAREST, X, Y, groups=names)
    xr.testing.assert_equal(grouped.drop_vars("group"), measure(NEAREST, X, Y))


def test_draw_and_leaks_follow_and_the_store_can_be_saved(tmp_path):
    store = measure(NEAREST, X, Y, groups=GROUPS)
    drawn = fcmi.draw(Y, n=12, supersamples=1, masks=3, groups=GROUPS)
    xr.testing.assert_equal(drawn, store.drop_vars(["loss", "prediction"]))
    fcmi.write_store(store, tmp_path / "a.nc")
    leaks = fcmi.leaks(fcmi.read_store(tmp_path / "a.nc"))
    assert sorted(leaks["group"]) == sorted(store["group"].values.ravel())


@pytest.mark.parametrize(
    "learner",
    [{"linear": {}}, {"module": lambda: nn.Linear(4, 2), "optimizer": "sgld", "epochs": 2}],
)
def test_the_built_in_learners_take_groups_of_any_size(learner):
    store = measure(learner, X, Y, groups=GROUPS, supersamples=2)
    assert store["loss"].shape == (2, 3, 12, 2) and "sgld_sum" not in store


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        (GROUPS[:5], "there are 5 groups for"),
        (np.arange(len(X)) % 20, "n = 12 needs 24 groups, but the pool has 20"),
        ([None, *GROUPS[1:]], "the group of example 0 is missing"),
        ("patient", "the groups must be one value for each row"),
    ],
)
def test_faulty_groups(groups, cause):
    with pytest.raises(FcmiError, match=cause):
        measure(NEAREST, X, Y, groups=groups)
