"""The runs of earlier releases are found where they can be trusted, and none is ever deleted."""

import json
import os
import shutil

import numpy as np
import pytest
import xarray as xr

import fcmi
from fcmi.base.redaction import redacted
from fcmi.base.yaml_files import read_yaml
from project import ROOT

FOLDERS = {
    "1.0": ROOT / "tests/data/released",
    "1.1": ROOT / "tests/data/released_1.1",
    "1.2": ROOT / "tests/data/released_1.2",
    "2.0": ROOT / "tests/data/released_2.0",
    "2.1": ROOT / "tests/data/released_2.1",
}
FOUND = {
    "1.0": {"cnn", "resnet", "softmax"},
    "1.1": set(),
    "1.2": {"plain", "package", "scored", "grouped", "loop", "perceptron"},
    "2.0": {"reader", "tree"},
    "2.1": {"reader", "tree"},
}
"""The experiments that are not trained again. In 1.2, the key of `weighted` held a repair."""


def store_of(name):
    return f"results/stores/{name}/n6.nc"


def install(project, release, without):
    """The user's files, older than the results made with them. It returns its experiments."""
    shutil.copytree(FOLDERS[release], project.folder, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.rmtree(project / "results" / without)
    for file in project.folder.rglob("*.py"):
        os.utime(file, (10**9, 10**9))
    project.config_file = "study.yaml"
    return list(read_yaml(project / "study.yaml")["experiments"])


def assert_same_store(project, name, release):
    """Later releases record more, in attributes of their own and in `noisy`."""
    ours, theirs = project.store(store_of(name)), fcmi.read_store(FOLDERS[release] / store_of(name))
    xr.testing.assert_allclose(ours.drop_vars("noisy", errors="ignore"), theirs, atol=1e-5)
    assert json.loads(ours.settings) == redacted(json.loads(theirs.settings))
    assert (ours.seed.equals(theirs.seed), ours.data_checksum) == (True, theirs.data_checksum)


@pytest.mark.parametrize("release", FOLDERS)
def test_trusted_runs_are_found_and_the_others_stay(project, plan, release):
    names = install(project, release, without="stores")
    before = {file: file.read_bytes() for file in project.run_files()}
    project.run(*map(store_of, names))
    assert {file: file.read_bytes() for file in before} == before
    points = plan(**read_yaml("study.yaml")).points
    new = {file.parent for file in project.run_files() if file not in before}
    assert {name for name in names if project / points[name][0].run_folder not in new} == FOUND[
        release
    ]
    for name in names:
        assert_same_store(project, name, release)


def test_a_change_after_the_upgrade_is_noticed_in_runs_that_recorded_nothing(project):
    install(project, "1.2", without="stores")
    project.run(store_of("package"))
    assert project.jobs(store_of("package")) == {}
    (project / "lab/__init__.py").write_text("SCALE = 3\n")
    assert "train" in project.jobs(store_of("package"))


@pytest.mark.parametrize("name", ["package", "scored"])
def test_wrong_runs_of_1_2_are_found_by_a_replay_at_their_first_use(project, plan, name):
    install(project, "1.2", without="stores")
    (file,) = (project / plan(**read_yaml("study.yaml")).points[name][0].run_folder).glob("*.npz")
    runs = np.load(file)["runs"]
    runs["output"] = runs["output"] == 0
    np.savez(file, runs=runs)
    wrong = file.read_bytes()
    assert "stale, and trained anew" in project.run(store_of(name))
    assert_same_store(project, name, "1.2")
    assert [kept.read_bytes() for kept in file.parent.glob("stale/*")] == [wrong]


@pytest.mark.parametrize("release", ["2.0", "2.1"])
def test_the_results_of_2_x_are_made_again_in_place_from_their_runs(project, release):
    shutil.copytree(FOLDERS[release], project.folder, dirs_exist_ok=True)
    project.config_file, runs = "study.yaml", project.run_files()
    targets = "figures/tree.csv", store_of("reader")
    project.run(*targets)
    assert project.run_files() == runs and not (project / "results/set_aside").exists()
    assert (project / targets[0]).read_text() == (FOLDERS[release] / targets[0]).read_text()
    assert project.jobs(*targets) == {}


def test_a_store_without_its_runs_is_used_while_its_settings_hold(project):
    install(project, "1.2", without="runs")
    assert set(project.jobs("results/bounds/scored.csv")) == {"store", "bounds", "bounds_table"}
    assert "train" in project.jobs("results/bounds/scored.csv", "--config", "seed=1")


def test_a_store_of_runs_that_cannot_be_trusted_is_not_current(project):
    install(project, "1.0", without="runs")
    assert "train" in project.jobs("results/bounds/plain.csv")
    assert "train" not in project.jobs("results/bounds/softmax.csv")


def test_a_dry_run_and_the_plan_change_nothing(project, plan):
    def files():
        found = (project / "results").rglob("*.*")
        return {file: file.stat().st_ctime_ns for file in found if "logs" not in file.parts}

    stores = [store_of(name) for name in install(project, "1.2", without="stores")]
    pool = project / plan(**read_yaml("study.yaml")).points["plain"][0].variant.pool_files()[0]
    pool.parent.mkdir()
    pool.write_text("damaged")
    before = files()
    project.jobs(*stores)
    project.run(*stores, "--delete-all-output", "--dry-run")
    rows = [line.split() for line in project.run("plan_own").splitlines() if " n6 " in line]
    assert {row[0] for row in rows if row[2:4] == ["6", "0"]} == FOUND["1.2"]
    assert files() == before
    project.run(store_of("plain"))
    assert pool.stat().st_size > 100
