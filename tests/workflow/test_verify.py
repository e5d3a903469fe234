"""`verify` needs only a store, its data and its config."""

import shutil

import pandas as pd
import pytest

import fcmi
from project import ROOT, STORE


@pytest.fixture
def handed_over(trained):
    for path in (trained / "results").iterdir():
        if path.name != "stores":
            shutil.rmtree(path)
    shutil.rmtree(trained / ".snakemake")
    return trained


def test_a_store_alone_is_confirmed_and_left_as_it_is(handed_over):
    before = (handed_over / STORE).read_bytes()
    assert "toy, n = 8: same outputs (0.0000; two runs: 0." in handed_over.run("verify")
    assert (handed_over / STORE).read_bytes() == before and not handed_over.run_files()
    assert len(pd.read_csv(handed_over / "results/verify.csv")) == 1
    assert "other settings" in handed_over.run("verify", fails=True, seed=1)
    (handed_over / "toy.npz").unlink()
    assert "toy.npz is absent" in handed_over.run("verify", fails=True).split("error:")[1]


def test_it_does_not_succeed_if_it_checked_nothing(project):
    assert "no run was confirmed" in project.run("verify", fails=True)


def test_an_altered_figure_fails_by_its_provenance(trained):
    trained.config |= {"figures": {"toy": {"experiment": "toy", "curves": ["gap"]}}}
    trained.run("figures/toy.provenance.json")
    assert "provenance files: 5. Altered files: 0" in trained.run("verify")
    (trained / "figures/toy.csv").write_text("better")
    assert "provenance records: figures/toy.csv" in trained.run("verify", fails=True)


@pytest.mark.slow
def test_a_kept_store_is_confirmed_and_a_forged_one_is_not(project, large_data):
    kept = fcmi.read_store(ROOT / "results/reproduction/stores/mnist/n75.nc")
    project.config = {"preset": "paper", "data_dir": str(large_data / "mnist")}
    fcmi.write_store(kept, project / "results/stores/mnist/n75.nc")
    project.run("verify")
    kept["prediction"] = kept["label"].broadcast_like(kept["prediction"])
    fcmi.write_store(kept, project / "results/stores/mnist/n75.nc")
    assert "other outputs than the store holds" in project.run("verify", fails=True)
