"""A file that no job could make again is never overwritten or deleted."""

import shutil

import numpy as np
import pytest
import xarray as xr

import fcmi
from project import STORE, TOY, job_counts, undisturbed

TABLE = "results/leaks/toy.csv"
CHANGED = {"learner": {"params": {"jitter": 3}}}


def without_runs(project):
    for folder in ("results/runs", "results/trained", ".snakemake"):
        shutil.rmtree(project / folder)
    return (project / STORE).read_bytes()


def set_aside(project):
    return [file.read_bytes() for file in project.folder.glob("results/set_aside/toy/*")]


def test_a_store_that_fits_is_used_and_one_that_does_not_is_set_aside(project):
    (project / "plain.py").write_text(
        "def f(a, b, x, seed, jitter=0):\n    return x[:, 0] > jitter"
    )
    project.config = {"experiments": {"toy": TOY | {"learner": {"function": "plain.py:f"}}}}
    project.run(STORE)
    before = without_runs(project)
    assert "train" not in job_counts(project.run(TABLE)) and project.jobs(TABLE) == {}
    for toy in ({}, CHANGED):
        assert "only copy" in project.run(TABLE, "--delete-all-output", fails=True, **toy)
    assert (project / STORE).read_bytes() == before
    assert "results/set_aside/toy/n8." in project.run(TABLE, **CHANGED)
    assert set_aside(project) == [before] and (project / STORE).read_bytes() != before


def test_a_store_from_elsewhere_is_set_aside_though_this_folder_has_runs(project, trained):
    fcmi.write_store(undisturbed(masks=7), project / STORE)
    theirs = (project / STORE).read_bytes()
    project.run(STORE, "--forceall")
    xr.testing.assert_equal(project.store(), undisturbed())
    assert set_aside(project) == [theirs]


def test_a_store_with_an_own_loss_is_used_until_that_loss_is_edited(project):
    code = "def f(a, b, x, seed):\n    return x[:, 0] > 0"
    (project / "plain.py").write_text(code)
    (project / "loss.py").write_text("def misses(p, y):\n    return (p != y) / 2")
    toy = {"learner": {"function": "plain.py:f"}, "loss": {"function": "loss.py:misses"}}
    project.run(STORE, **toy)
    without_runs(project)
    assert "train" not in project.jobs(TABLE, **toy)
    (project / "loss.py").write_text("def misses(p, y):\n    return (p != y) / 3")
    assert "train" in project.jobs(TABLE, **toy)


def test_a_declared_store_stays_and_is_never_replaced(project, trained):
    project.config["experiments"] |= {"old": {"stores": [STORE]}}
    before = (project / STORE).read_bytes()
    project.run("results/leaks/old.csv", TABLE, n=[9])
    assert "is listed under `stores`" in project.run(TABLE, fails=True, **CHANGED)
    assert (project / STORE).read_bytes() == before


@pytest.mark.parametrize("target", ["figures/toy.csv", STORE])
def test_a_data_file_is_never_an_output(project, target):
    (project / "figures").mkdir()
    rows = np.c_[np.random.default_rng(0).random(60), np.arange(60) % 2]
    np.savetxt(project / "figures/toy.csv", rows, delimiter=",", header="a,y", comments="")
    output = project.run(target, fails=True, data={"path": "figures/toy.csv", "label": "y"})
    assert "figures/toy.csv is an experiment's data and an output" in output


def test_a_pool_is_not_read_again_when_its_job_is(project, trained):
    (pool,) = project.folder.glob("results/pools/*")
    inode = pool.stat().st_ino
    assert "pool" in job_counts(project.run(STORE, "--forceall"))
    assert pool.stat().st_ino == inode


def test_a_folder_that_is_not_shared_is_refused_in_one_line(project):
    output = project.run(STORE, "--shared-fs-usage", "input-output", "sources", fails=True)
    assert output.splitlines()[-1].endswith("cannot use storage plugins")
