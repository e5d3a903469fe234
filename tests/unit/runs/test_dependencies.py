"""`measure(cache=...)` reuses runs only while all that they read is unchanged."""

import importlib
import os
import sqlite3
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from loops import measure, trained_runs
from project import toy_data

X, Y = toy_data()
SHIFT = 0


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "library").mkdir()
    (tmp_path / "work/parts").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.syspath_prepend(tmp_path / "library")
    yield
    sys.modules.pop("far_away", None)


def above(shift):
    return lambda x_train, y_train, x, seed: (x[:, 0] > shift).astype(int)


def set_everywhere(shift, monkeypatch):
    monkeypatch.setenv("FCMI_SHIFT", str(shift))
    monkeypatch.setitem(globals(), "SHIFT", shift)
    sys.modules.pop("far_away", None)
    Path("../library/far_away.py").write_text(f"VALUE = {shift}")
    Path("shift.txt").write_text(str(shift))
    Path("parts/one").touch() if shift else Path("parts/one").unlink(missing_ok=True)
    pd.DataFrame({"a": [shift]}).to_parquet("shift.parquet")
    Path("shift.db").unlink(missing_ok=True)
    with sqlite3.connect("shift.db") as database:
        database.execute(f"create table t as select {shift}")
    importlib.invalidate_caches()


def imported():
    import far_away

    return far_away.VALUE


READERS = {
    "an opened file": lambda: int(Path("shift").with_suffix(".txt").read_text()),
    "a file that NumPy opens": lambda: np.loadtxt("shift" + ".txt".lower()),
    "a file that compiled code opens": lambda: pd.read_parquet("shift.parquet")["a"][0],
    "a database file": lambda: sqlite3.connect("shift.db").execute("select * from t").fetchone()[0],
    "a listed folder": lambda: len([*Path("parts").iterdir()]),
    "environ": lambda: int(os.environ["FCMI_SHIFT"]),
    "getenv": lambda: int(os.getenv("fcmi_shift".upper())),
    "a library of the user's": imported,
    "a computed import": lambda: importlib.import_module("FAR_AWAY".lower()).VALUE,
    "a query": lambda: len(pd.DataFrame({"a": range(9)}).query("a < @SHIFT")),
    "eval": lambda: eval("SHIFT + 0"),
    "globals": lambda: globals()["SHIFT"],
}


@pytest.mark.parametrize("case", READERS)
def test_a_change_trains_anew_and_changing_back_does_not(case, monkeypatch):
    read = READERS[case]
    for shift, new in [(0, 3), (0, 0), (1, 3), (0, 0)]:
        set_everywhere(shift, monkeypatch)
        with trained_runs() as trained:
            store = measure(lambda *given: above(read())(*given), X, Y, cache="cache")
        assert len(trained) == new
        xr.testing.assert_equal(store, measure(above(shift), X, Y))


@pytest.mark.parametrize("mode", ["w", "a"])
def test_a_file_that_is_only_written_is_no_input(mode):
    def learner(*given):
        with Path("log.txt").open(mode) as log:
            print(given[-1], file=log)
        return above(0)(*given)

    with trained_runs() as trained:
        for text in ("one", "another", ""):
            Path("log.txt").write_text(text)
            measure(learner, X, Y, cache="cache")
    assert len(trained) == 3


@pytest.mark.slow
def test_what_a_learner_read_in_other_processes_is_recorded(monkeypatch):
    read = READERS["an opened file"]
    for shift in (0, 1):
        set_everywhere(shift, monkeypatch)
        store = measure(lambda *given: above(read())(*given), X, Y, cache="cache", jobs=2)
        xr.testing.assert_equal(store, measure(above(shift), X, Y))
