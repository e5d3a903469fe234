"""One form for all the runs of a study, and what is said aloud about it."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from joblib import parallel_config
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier

from fcmi.errors import FcmiError
from fcmi.training.forms import Agreement, Form
from loops import measure

FRAME, Y = load_wine(return_X_y=True, as_frame=True)
X = FRAME.to_numpy()
REAL = {"loss": {"name": "absolute", "scale": 1}}


def standardised(a, b, x, seed):
    """On an array, the mean is of all columns at once."""
    model = KNeighborsClassifier().fit((a - a.mean()) / a.std(), b)
    return model.predict((x - a.mean()) / a.std())


def by_name(a, b, x, seed):
    return standardised(a[a.columns], b, x, seed)


def form_of(store):
    return json.loads(store.attrs["form"])


def test_an_array_in_place_of_a_frame_is_announced_at_the_users_line_and_can_be_chosen(recwarn):
    as_frame, as_array = (measure(standardised, FRAME, Y, as_frame=v) for v in (True, False))
    named = measure({"function": standardised, "inputs": "given"}, FRAME, Y)
    assert not recwarn and named.equals(as_frame) and not as_array.equals(as_frame)
    with pytest.warns(UserWarning, match="DataFrame as an array.*as_frame=True") as said:
        store = measure(standardised, FRAME, Y)
    assert len(said) == 1 and said[0].filename.endswith("loops.py")
    assert store.equals(as_array) and form_of(store)["inputs"] == "array"


def test_a_switch_is_announced_and_recorded_also_when_the_runs_are_found(tmp_path):
    for _ in range(2):
        with pytest.warns(UserWarning, match="raised AttributeError.*inputs as they are"):
            store = measure(by_name, FRAME, Y, cache=tmp_path)
        assert form_of(store) == {"inputs": "given", "labels": "indices", "after": "AttributeError"}


@pytest.mark.filterwarnings("ignore:fcmi")
@pytest.mark.parametrize("fault", [MemoryError, OSError, RuntimeError])
def test_a_passing_fault_switches_nothing(fault):
    given = []

    def learner(a, b, x, seed):
        given.append(type(a))
        if len(given) == 1:
            raise fault
        return standardised(a, b, x, seed)

    if fault is RuntimeError:
        xr.testing.assert_equal(measure(learner, FRAME, Y), measure(standardised, X, Y))
    else:
        with pytest.raises(FcmiError, match=f"run 0: the learner raised {fault.__name__}"):
            measure(learner, FRAME, Y)
    assert pd.DataFrame not in given


@pytest.mark.filterwarnings("ignore:fcmi")
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_later_run_that_fails_does_so_in_every_call(tmp_path, jobs):
    failing = int(measure(standardised, X, Y, masks=12)["seed"][0, 10])

    def learner(a, b, x, seed):
        return (by_name if seed == failing else standardised)(a, b, x, seed)

    for cache in (None, tmp_path, tmp_path):
        with (
            parallel_config("sequential"),
            pytest.raises(FcmiError, match=r"run 10: .*as in the study's first run.*`inputs`"),
        ):
            measure(learner, FRAME, Y, masks=12, cache=cache, jobs=jobs)


def test_jobs_take_the_form_of_the_first_to_find_one(tmp_path):
    first, second = (Agreement.within(tmp_path / "key") for _ in range(2))
    assert first.form() is None
    assert first.propose(Form("array")) == second.propose(Form("given")) == Form("array")


@pytest.mark.filterwarnings("ignore:fcmi")
def test_runs_of_two_forms_are_never_merged(tmp_path):
    measure(standardised, FRAME, Y, cache=tmp_path)
    next(tmp_path.glob("*/form.json")).write_text('{"inputs": "given"}')
    with pytest.raises(FcmiError, match="in different forms"):
        measure(standardised, FRAME, Y, masks=4, cache=tmp_path)


def test_a_function_may_work_on_the_users_labels():
    def signs(a, b, x, seed):
        return np.where(x[:, 0] > 13, -1, 1)

    y = np.where(X[:, 0] > 13, -1, 1)
    with pytest.raises(FcmiError, match=r"not class indices.*set `labels: own`"):
        measure(signs, X, y)
    for learner in (signs, standardised):
        store = measure({"function": learner, "labels": "own"}, X[:, :1], y)
        assert (store["prediction"] == store["label"]).mean() > 0.9


@pytest.mark.parametrize(
    ("returns", "cause"),
    [
        (lambda p: (p, p + 1), "a tuple of 2 arrays, such as means and deviations"),
        (lambda p: p[:, None] + p, r"shape \(24, 24\), as a slip in broadcasting"),
        (lambda p: p[:12, None] + p, r"shape \(12, 24\), as a slip in broadcasting"),
        (lambda p: (p[:, None] + p).tolist(), "a list for each row"),
    ],
)
def test_what_cannot_be_meant_as_epochs_is_refused_unless_it_is_said_to_be(returns, cause, recwarn):
    def learner(a, b, x, seed):
        return returns(x[:, 0])

    with pytest.raises(FcmiError, match=f"{cause}.*`by_epoch`"):
        measure(learner, X, X[:, 1], **REAL)
    store = measure({"function": learner, "by_epoch": True}, X, X[:, 1], **REAL)
    assert store.sizes["epoch"] == len(returns(np.zeros(24))) and not recwarn


@pytest.mark.parametrize("collect", [list, np.array])
def test_inferred_epochs_are_announced(collect):
    def learner(a, b, x, seed):
        return collect([x[:, 0], x[:, 1]])

    with pytest.warns(UserWarning, match="taken for epochs"):
        assert "taken for epochs" in measure(learner, X, X[:, 1], **REAL).attrs["remarks"]
    with pytest.raises(FcmiError, match=r"returned values of shape \(2, 24\)"):
        measure({"function": learner, "by_epoch": False}, X, X[:, 1], **REAL)
