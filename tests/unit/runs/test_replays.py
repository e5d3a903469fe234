"""Runs are tested by training one again: for staleness, and for state that is carried over."""

import builtins
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import fcmi
from loops import measure
from populations import CASES
from project import run, toy_data

X, Y = toy_data()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unseen_read():
    return int(subprocess.check_output(["cat", "k.txt"]))


def test_a_verdict_holds_for_every_n_and_for_runs_that_keep_other_outputs():
    def learner(x_train, y_train, x, seed):
        return np.eye(2)[np.full(len(x), unseen_read())] * 0.8 + 0.1

    calls = {"n": 9, "scores": True}, {"n": 9}, {"n": 10}
    Path("k.txt").write_text("0")
    for options in calls:
        measure(learner, X, Y, cache="cache", **options)
    Path("k.txt").write_text("1")
    with pytest.warns(UserWarning, match="twice alike"):
        measure(learner, X, Y, cache="cache", n=10)
    for options in calls:
        assert measure(learner, X, Y, cache="cache", verify=False, **options)["prediction"].all()


def test_the_runs_take_turns_so_a_change_to_the_last_alone_is_found():
    last = int(measure(lambda a, b, x, seed: 0 * b[:1].repeat(len(x)), X, Y)["seed"][0, -1])

    def learner(x_train, y_train, x, seed):
        return np.full(len(x), unseen_read() * (seed == last))

    for k, found in ((0, False), (1, False), (1, False)):
        Path("k.txt").write_text(str(k))
        assert measure(learner, X, Y, cache="cache")["prediction"].any() == found
    with pytest.warns(UserWarning, match="twice alike"):
        assert measure(learner, X, Y, cache="cache")["prediction"].any()


BY_HASH = """
import fcmi, numpy as np

def learner(a, b, x, seed):
    return np.random.default_rng(abs(hash("word"))).integers(2, size=len(x))

x = np.arange(90)
fcmi.measure(learner, x, x % 2, n=40, supersamples=1, masks=2, cache="cache")
"""


@pytest.mark.slow
def test_a_learner_that_differs_between_processes_is_not_taken_for_stale(tmp_path):
    said = [
        run([sys.executable, "-c", BY_HASH], tmp_path, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    ]
    assert "other outputs each time" in said[1] and not [*tmp_path.rglob("stale")]


def remembering():
    seen = {}

    def remembers(x_train, y_train, x, seed):
        seen.update({row.tobytes(): label for row, label in zip(x_train, y_train, strict=True)})
        return np.array([seen.get(row.tobytes(), 0) for row in x])

    return remembers


@pytest.mark.filterwarnings("ignore:fcmi. cache")
@pytest.mark.parametrize("options", [{}, {"cache": "cache"}, {"jobs": 2}], ids=str)
def test_a_model_that_remembers_every_row_is_refused_and_leaves_no_run_to_reuse(options):
    for _ in range(2):
        with pytest.raises(fcmi.FcmiError, match=r"carries state.*inside the function"):
            measure(remembering(), X, Y, masks=8, **options)
    assert measure(remembering(), X, Y, verify=False).sizes["run"] == 3


def test_an_honest_function_is_trained_once_more_and_no_further():
    calls = []
    measure(lambda a, b, x, seed: calls.append(seed) or x[:, 0] > 0, X, Y, supersamples=2)
    assert len(calls) == 2 * 3 + 1 and calls[-1] == calls[0]


@pytest.mark.parametrize("chance", [0.5, 0.2, 0.05])
def test_a_learner_that_ignores_its_seed_is_hardly_ever_refused(chance):
    """With only two outcomes it often repeats by chance. No seedless learner is harder to tell."""
    rng, refused = np.random.default_rng(0), 0
    for _ in range(40):
        try:
            measure(lambda a, b, x, seed: np.full(len(x), int(rng.random() < chance)), X, Y)
        except fcmi.FcmiError:
            refused += 1
    assert refused <= 2
    measure(lambda a, b, x, seed: rng.integers(2, size=len(x)), X, Y)


@pytest.mark.parametrize("name", CASES)
def test_no_honest_learner_of_the_coverage_benchmark_is_refused(name):
    case = CASES[name]
    for seed in range(3):
        x, y = case.pool(120, np.random.default_rng(seed))

        def losses(x_train, y_train, rows, seed, y=y):
            predicted = case.learner(x_train[:, 1:], y_train, rows[:, 1:], seed)
            return case.loss(predicted, y[rows[:, 0].astype(int)]) * 1.0

        numbered = np.c_[np.arange(120), x]
        options = {"loss": {"name": "returned", "scale": 1}, "seed": seed, "allow_copies": True}
        assert measure(losses, numbered, y, n=50, **options).sizes["run"] == 3


LATE_IMPORT = """
import fcmi, numpy as np

def learner(a, b, x, seed):
    import torch
    return torch.nn.Linear(1, 2)(torch.tensor(x)).softmax(1).detach().numpy()

x, y = np.linspace(0, 1, 20, dtype="f")[:, None], np.arange(20) % 2
first, second = (fcmi.measure(learner, x, y, n=5, masks=2, loss="brier") for _ in range(2))
assert first.equals(second)
"""


@pytest.mark.slow
def test_the_run_that_imports_torch_is_seeded_too(tmp_path):
    run([sys.executable, "-c", LATE_IMPORT], tmp_path)


def test_calls_from_two_threads_give_what_they_give_in_turn():
    def guesses(x_train, y_train, x, seed):
        time.sleep(0.005)
        return np.random.randint(2, size=len(x))  # noqa: NPY002

    before = builtins.__import__, type(os.environ), [*sys.meta_path]
    with ThreadPoolExecutor(2) as pool:
        stores = [*pool.map(lambda seed: measure(guesses, X, Y, seed=seed, cache="cache"), (0, 1))]
    assert before == (builtins.__import__, type(os.environ), sys.meta_path)
    for seed, store in enumerate(stores):
        xr.testing.assert_equal(store, measure(guesses, X, Y, seed=seed))
