"""`measure(cache=...)` reuses runs only while all that they read is unchanged."""

import importlib
import json
import os
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from safetensors.numpy import save_file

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
    Path("model").mkdir(exist_ok=True)
    Path("model/config.json").write_text('"model.safetensors"')
    save_file({"shift": np.array([shift])}, "model/model.safetensors")
    importlib.invalidate_caches()


def imported():
    import far_away

    return far_away.VALUE


class Item:
    def __len__(self):
        return 1

    def __getitem__(self, index):
        return int(Path("shift.txt").read_text())


def by_a_worker():
    from torch.utils.data import DataLoader

    return int(*DataLoader(Item(), num_workers=1))


def from_a_model_folder():
    from safetensors.numpy import load_file

    return load_file(f"model/{json.loads(Path('model/config.json').read_text())}")["shift"][0]


READERS = {
    "an opened file": lambda: int(Path("shift").with_suffix(".txt").read_text()),
    "a file that NumPy opens": lambda: np.loadtxt("shift" + ".txt".lower()),
    "a file that is open for writing too": lambda: np.memmap("shift.txt", mode="r+")[0] - ord("0"),
    "a database file": lambda: sqlite3.connect("shift.db").execute("select * from t").fetchone()[0],
    "a listed folder": lambda: (
        Path("parts").mkdir(exist_ok=True) or len([*Path("parts").iterdir()])
    ),
    "a DataLoader's worker": by_a_worker,
    "a model's weights": from_a_model_folder,
    "environ": lambda: int(os.environ["FCMI_SHIFT"]),
    "getenv": lambda: int(os.getenv("fcmi_shift".upper())),
    "a library of the user's": imported,
    "a computed import": lambda: importlib.import_module("FAR_AWAY".lower()).VALUE,
}
UNSEEN = {
    "a file that compiled code opens": lambda: pd.read_parquet("shift.parquet")["a"][0],
    "another process": lambda: int(subprocess.check_output(["cat", "shift.txt"])),
    "a file that is only tested for": lambda: Path("parts/one").exists(),
    "a query": lambda: len(pd.DataFrame({"a": range(9)}).query("a < @SHIFT")),
    "globals": lambda: globals()["SHIFT"],
}


@pytest.mark.parametrize("case", READERS)
def test_a_change_trains_anew_and_changing_back_does_not(case, monkeypatch):
    read = READERS[case]
    for shift, new in [(0, 3), (0, 0), (1, 3), (0, 0)]:
        set_everywhere(shift, monkeypatch)
        with trained_runs() as trained:
            store = measure(lambda *given: above(read())(*given), X, Y, cache="cache", verify=False)
        assert (len(trained), trained.replays) == (new, 0)
        xr.testing.assert_equal(store, measure(above(shift), X, Y))


@pytest.mark.parametrize("case", UNSEEN)
def test_a_replay_finds_what_no_record_holds_and_deletes_nothing(case, monkeypatch):
    def learner(*given):
        return above(UNSEEN[case]())(*given)

    set_everywhere(0, monkeypatch)
    old = measure(learner, X, Y, cache="cache", masks=4)
    (content,) = (file.read_bytes() for file in Path("cache").rglob("*.npz"))
    with trained_runs() as trained:
        measure(learner, X, Y, cache="cache")
    assert (trained, trained.replays) == ([], 1)
    set_everywhere(1, monkeypatch)
    xr.testing.assert_equal(measure(learner, X, Y, cache="cache", masks=4, verify=False), old)
    with pytest.warns(UserWarning, match="moved to .*stale, and trained anew"):
        measure(learner, X, Y, cache="cache")
    store = measure(learner, X, Y, cache="cache", masks=4)
    xr.testing.assert_equal(store, measure(above(1), X, Y, masks=4))
    assert [file.read_bytes() for file in Path("cache").glob("*/*/stale/*")] == [content]


def test_runs_of_a_learner_that_does_not_repeat_are_reused_with_a_warning():
    def learner(x_train, y_train, x, seed):
        return np.frombuffer(os.urandom(len(x)), np.uint8) % 2

    first = measure(learner, X, Y, cache="cache", n=30)
    with pytest.warns(UserWarning, match="other outputs each time"):
        xr.testing.assert_equal(measure(learner, X, Y, cache="cache", n=30), first)


def test_a_difference_on_another_kind_of_processor_proves_nothing(monkeypatch):
    def learner(*given):
        return above(UNSEEN["globals"]())(*given)

    first = measure(learner, X, Y, cache="cache")
    monkeypatch.setitem(globals(), "SHIFT", 1)
    monkeypatch.setattr("fcmi.runs.files.processor", lambda: "another")
    with pytest.warns(UserWarning, match="another kind of processor"):
        xr.testing.assert_equal(measure(learner, X, Y, cache="cache"), first)


@pytest.mark.parametrize("getter", [dict.__getitem__, dict.get])
def test_a_config_whose_keys_are_attributes_is_known_by_its_values(getter):
    config = type("Config", (dict,), {"__getattr__": getter})(shift=0)
    for config["shift"], new in [(0, 3), (0, 0), (1, 3)]:
        with trained_runs() as trained:
            measure(lambda *given: above(config.shift)(*given), X, Y, cache="cache", verify=False)
        assert len(trained) == new


def test_what_a_learner_writes_and_then_reads_is_no_input():
    def learner(*given):
        Path(f"parts/version_{len([*Path('parts').iterdir()])}").mkdir()
        Path("log.txt").write_text(Path("log.txt").read_text() + os.environ["SLURMD_NODENAME"])
        return above(0)(*given)

    Path("log.txt").write_text("a")
    with trained_runs() as trained, pytest.MonkeyPatch.context() as patch:
        for node in "123":
            patch.setenv("SLURMD_NODENAME", node)
            measure(learner, X, Y, cache="cache")
    assert (len(trained), trained.replays) == (3, 2)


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
