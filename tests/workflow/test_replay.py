"""The workflow tests its stored runs by replaying one: before new ones join, and on request."""

import json

import pandas as pd
import pytest
import xarray as xr

from project import STORE, job_counts, run, undisturbed

HIDDEN_READ = """
import subprocess

def learn(x_train, y_train, x, seed):
    return x[:, 0] > float(subprocess.check_output(["cat", "shift.txt"]))
"""
ORDINARY_READS = """
import json, os, pathlib
from safetensors.numpy import load_file

def learn(x_train, y_train, x, seed):
    json.loads(pathlib.Path("model/config.json").read_text())
    if not (worker := os.fork()):  # As a DataLoader starts its own.
        os._exit(int(pathlib.Path("item.txt").read_text()))
    shift = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    return x[:, 0] > shift + load_file("model/model.safetensors")["shift"]
"""


def shifted_by(shift, masks):
    return undisturbed(lambda x_train, y_train, x, seed: (x[:, 0] > shift).astype(int), masks=masks)


@pytest.fixture
def mine(project):
    project.config["experiments"]["toy"] = project.config["experiments"]["toy"] | {
        "learner": {"function": "mine.py:learn"},
        "masks": 3,
    }
    return project


def test_verify_fails_on_stale_runs_and_new_runs_never_join_them(mine):
    (mine / "mine.py").write_text(HIDDEN_READ)
    (mine / "shift.txt").write_text("0")
    assert "replay" not in job_counts(mine.run(STORE))
    assert "toy, n = 8: same outputs" in mine.run("verify")
    (old,) = (file.read_bytes() for file in mine.run_files())

    (mine / "shift.txt").write_text("1")
    assert "are not what their learner gives now" in mine.run("verify", fails=True)
    assert pd.read_csv(mine / "results/verify.csv")["replay"].item().startswith("other outputs")
    assert mine.jobs(STORE) == {}

    assert "stale, and trained anew" in mine.run(STORE, masks=6)
    xr.testing.assert_equal(mine.store(), shifted_by(1, masks=6))
    assert [file.read_bytes() for file in mine.folder.glob("results/runs/*/n8/stale/*")] == [old]
    assert mine.jobs(STORE, masks=6) == {}


def test_new_weights_and_a_file_that_a_worker_reads_retrain(mine):
    import numpy as np
    from safetensors.numpy import save_file

    (mine / "mine.py").write_text(ORDINARY_READS)
    (mine / "model").mkdir()
    (mine / "model/config.json").write_text("{}")
    for weight, item in ((0.0, 0), (0.5, 0), (0.5, 1)):
        save_file({"shift": np.array([weight])}, mine / "model/model.safetensors")
        (mine / "item.txt").write_text(str(item))
        assert "replay" not in job_counts(mine.run(STORE))
        xr.testing.assert_equal(mine.store(), shifted_by(weight + item, masks=3))
    assert "item.txt" not in json.dumps(mine.store().attrs, default=str)


def test_a_later_point_is_replayed_too(mine):
    (mine / "mine.py").write_text(HIDDEN_READ)
    stores = STORE, "results/stores/toy/n9.nc"
    for shift in (0, 1):
        (mine / "shift.txt").write_text(str(shift))
        mine.run(*stores, n=[8, 9], supersamples=[1, 1 + shift])
    expected = undisturbed(lambda a, b, x, seed: 1 * (x[:, 0] > 1), n=9, supersamples=2, masks=3)
    xr.testing.assert_equal(mine.store(stores[1]), expected)


def test_a_verdict_reaches_every_n_and_every_experiment_with_those_runs(mine):
    (mine / "mine.py").write_text(HIDDEN_READ)
    mine.config["experiments"]["twin"] = mine.config["experiments"]["toy"] | {"masks": 2}
    stores = STORE, "results/stores/toy/n9.nc", "results/stores/twin/n8.nc"
    (mine / "shift.txt").write_text("-99")
    mine.run(*stores, n=[8, 9])
    (mine / "shift.txt").write_text("99")
    grown = {"n": [8, 9], "supersamples": [1, 2]}
    mine.run(*stores[:2], **grown)
    assert not any(mine.store(path)["prediction"].any() for path in stores[:2])
    mine.run(*stores, **grown)
    assert not mine.store(stores[2])["prediction"].any() and mine.jobs(*stores, **grown) == {}


def test_forcing_all_replays_a_run(mine):
    (mine / "mine.py").write_text(HIDDEN_READ)
    for shift in (0, 1):
        (mine / "shift.txt").write_text(str(shift))
        assert ("replay" in job_counts(mine.run(STORE, "--forceall"))) == bool(shift)
    xr.testing.assert_equal(mine.store(), shifted_by(1, masks=3))


def test_a_function_that_carries_state_is_refused_each_time(mine):
    code = "seen = set()\ndef learn(a, b, x, seed):\n    seen.update(map(bytes, a))\n"
    (mine / "mine.py").write_text(code + "    return [int(bytes(row) in seen) for row in x]")
    for _ in range(2):
        assert "carries state from run to run" in mine.run(STORE, fails=True)


def test_every_job_has_the_same_hash_seed(mine):
    code = "def learn(a, b, x, seed):\n    return [hash('a') >> k & 1 for k in range(16)]"
    (mine / "mine.py").write_text(code)
    run(mine.command(STORE, real=True, masks=2, masks_per_job=1), mine.folder)
    first, second = mine.store()["prediction"][0]
    assert (first == second).all() and first.any()
