"""What fcmi 1.0 and 1.1 made is found, trains nothing again, and gives the same stores."""

import json
import os
import shutil

import numpy as np
import pytest
import xarray as xr

import fcmi
from fcmi.workflow.config.loading import read_yaml
from project import ROOT, STORE, undisturbed

RELEASED = ROOT / "tests/data/released"
STUDY = read_yaml(RELEASED / "study.yaml")
STORES = {name: f"results/stores/{name}/n6.nc" for name in STUDY["experiments"]}
SECOND = ROOT / "tests/data/released_1.1"
SECOND_KEYS = json.loads((SECOND / "keys.json").read_text())


@pytest.fixture
def study(project):
    """The user's files, and then the runs that were trained with them."""
    shutil.copytree(RELEASED, project.folder, dirs_exist_ok=True, copy_function=shutil.copy)
    shutil.rmtree(project / "results/stores")
    os.utime(project / "lab/__init__.py", (0, 0))
    project.config = STUDY
    return project


def assert_same_store(project, name, released=RELEASED):
    """Later releases record more, in attributes of their own."""
    path = f"results/stores/{name}/n6.nc"
    ours, theirs = project.store(path), fcmi.read_store(released / path)
    for mine, old in [(ours, theirs), *((ours[key], theirs[key]) for key in theirs.data_vars)]:
        for attribute in mine.attrs.keys() - old.attrs.keys():
            del mine.attrs[attribute]
    for store in (ours, theirs):
        store.attrs["settings"] = json.loads(store.attrs["settings"])
        del store.attrs["versions"]
    xr.testing.assert_identical(ours, theirs)


def test_the_runs_of_every_kind_of_learner_are_found(study):
    before = {file: np.load(file)["runs"].tobytes() for file in study.run_files()}
    study.run(*STORES.values())
    assert {file: np.load(file)["runs"].tobytes() for file in study.run_files()} == before
    for name in STORES:
        assert_same_store(study, name)
    study.run(*STORES.values(), "--delete-all-output")
    rows = [line.split() for line in study.run("plan_own").splitlines() if " n6 " in line]
    assert [row[:4] for row in rows] == [[name, "n6", "6", "0"] for name in STORES]


def test_the_draws_that_it_left_serve_further_runs(project):
    project.run(STORE, masks=3)
    (file,) = project.folder.glob("results/supersamples/*/*/*.npz")
    arrays = np.load(file)
    released = {name: arrays[name] for name in ("example", "classes", "checksum")}
    np.savez(file, **released, x=arrays["x"].reshape(1, 8, 2, 3), y=arrays["y"].reshape(1, 8, 2))
    project.run(STORE)
    xr.testing.assert_equal(project.store(), undisturbed())


def test_training_anew_gives_the_released_stores(study):
    """Of the learners whose rounding is the same on every processor."""
    shutil.rmtree(study / "results")
    names = ["plain", "fixed", "pipeline", "softmax"]
    study.run(*(STORES[name] for name in names))
    for name in names:
        assert_same_store(study, name)


def test_runs_that_were_keyed_too_weakly_belong_to_the_code_that_first_finds_them(study, plan):
    def variant():
        return plan(**STUDY).points["package"][0].variant

    released = variant().run_key
    study.run(STORES["package"])
    assert (study / "results/runs" / released).is_dir()
    (study / "lab/__init__.py").write_text("SCALE = 3\n")
    os.utime(study / "lab/__init__.py", (0, 0))
    assert variant().run_key != released and not variant().adoption.warning
    (study / "lab/__init__.py").write_text("SCALE = 2\n")
    assert variant().run_key == released


def test_runs_older_than_a_file_that_was_not_watched_are_not_trusted(study, plan):
    os.utime(study / "lab/__init__.py", (2**32, 2**32))
    variant = plan(**STUDY).points["package"][0].variant
    assert not (study / "results/runs" / variant.run_key).exists()
    warning = variant.adoption.warning
    assert "lab/__init__.py is newer" in warning and warning.endswith(variant.run_key)


def test_a_store_copied_without_its_runs_is_used_while_its_settings_hold(study):
    shutil.rmtree(study / "results")
    shutil.copytree(RELEASED / "results/stores", study / "results/stores")
    assert set(study.jobs("results/bounds/plain.csv")) == {"bounds", "bounds_table"}
    assert "train" in study.jobs("results/bounds/plain.csv", "--config", "seed=1")


def test_a_dry_run_and_the_plan_delete_link_and_claim_nothing(study, plan):
    def files():
        found = (study / "results").rglob("*.*")
        return {file: file.stat().st_ctime_ns for file in found if "logs" not in file.parts}

    pool = study / plan(**STUDY).points["plain"][0].variant.pool_files()[0]
    pool.parent.mkdir()
    pool.write_text("damaged")
    before = files()
    study.jobs(*STORES.values())
    study.run(*STORES.values(), "--delete-all-output", "--dry-run")
    study.run("plan")
    assert files() == before
    study.run(STORES["plain"], STORES["package"])
    assert {file.suffix for file in files().keys() - before.keys()} >= {".kept", ".txt"}
    assert pool.stat().st_size > 100


def test_the_runs_of_the_second_release_are_found(project, plan):
    shutil.copytree(SECOND, project.folder, dirs_exist_ok=True)
    shutil.rmtree(project / "results/stores")
    project.config_file = "study.yaml"
    points = plan(**read_yaml("study.yaml")).points
    assert {name: points[name][0].variant.run_key for name in SECOND_KEYS} == SECOND_KEYS
    before = {file: np.load(file)["runs"].tobytes() for file in project.run_files()}
    project.run(*(points[name][0].store for name in SECOND_KEYS))
    assert {file: np.load(file)["runs"].tobytes() for file in project.run_files()} == before
    for name in SECOND_KEYS:
        assert_same_store(project, name, SECOND)
