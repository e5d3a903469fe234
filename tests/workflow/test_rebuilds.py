"""What Snakemake redoes after each kind of change."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest
import xarray as xr

from project import STORE, TOY, Project, job_counts, undisturbed

pytestmark = pytest.mark.xdist_group("rebuilds")
FIGURE = "figures/toy.pdf"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("rebuilds") / "a folder")
    project.use_own_copy_of_the_workflow()
    shutil.copy(project / "learner.py", project / "other.py")
    other = TOY | {"learner": {"function": "other.py:nearest", "params": {"jitter": 0.2}}}
    project.config = {"experiments": {"toy": TOY, "other": other}}
    project.run(FIGURE, "results/stores/other/n8.nc")
    return project


@contextmanager
def edited(path, old="", new="\nEDITED = True\n"):
    source = path.read_text()
    assert old in source
    path.write_text(source.replace(old, new) if old else source + new)
    try:
        yield
    finally:
        path.write_text(source)


def library(project, name):
    return project.workflow / "scripts/fcmi" / name


def test_the_first_run_gives_the_figure_its_numbers_and_the_store_of_measure(built):
    assert b"/FontFile2" in (built / FIGURE).read_bytes()
    assert (built / "figures/toy.csv").read_text().startswith("figure,series,x,value,std,low,high,")
    assert list(built.folder.glob("results/benchmarks/toy/n8/*.tsv"))
    store = built.store()
    xr.testing.assert_equal(store, undisturbed())
    assert json.loads(store.settings)["learner"]["function"] == "learner.py:nearest"
    assert (store.format_version, store.device, store.threads) == (1, "cpu", 1)


def test_a_second_run_other_cores_and_unrelated_keys_redo_nothing(built):
    assert job_counts(built.run(FIGURE)) == {}
    unrelated = ["data_dir=elsewhere", "device=cpu", "experiments={'mnist': {'masks': 7}}"]
    assert built.jobs(FIGURE, "--cores", "1", "--config", *unrelated) == {}


def test_a_checkout_or_a_touch_redoes_nothing(built):
    sources = [path for path in built.workflow.rglob("*") if path.is_file()]
    for path in [*sources, built / "toy.npz", built / "learner.py"]:
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content)
    assert built.jobs(FIGURE) == {}


def test_comments_and_docstrings_redo_nothing(built):
    with (
        edited(library(built, "learners/runner.py"), new="\n# A comment.\n"),
        edited(library(built, "estimation/plugin.py"), new="\n# A comment.\n"),
        edited(library(built, "plots/style.py"), new="\n\n\n# A comment.\n"),
        edited(built / "learner.py", new="\n# A comment.\n"),
    ):
        assert built.jobs(FIGURE) == {}


@pytest.mark.parametrize(
    ("file", "rules"),
    [
        ("plots/style.py", {"figure"}),
        ("estimation/plugin.py", {"curves", "series", "figure"}),
        ("runs/merge.py", {"store", "curves", "series", "figure"}),
        ("auditing/attacks.py", set()),
        ("exact/studies.py", set()),
        ("learners/runner.py", set()),  # Training is keyed by its declared revisions.
    ],
)
def test_an_edit_redoes_its_stage_and_what_follows(built, file, rules):
    with edited(library(built, file)):
        assert set(built.jobs(FIGURE)) == rules


def test_a_raised_revision_retrains_the_networks(built):
    def run_folders():
        output = built.run("-np", "figures/fig1a.pdf")
        settings = re.findall(r"--settings (\S+) jobs/train", output)
        return {
            json.loads((built / file).read_text())["planned"]["training"]["code"]
            for file in settings
        }

    before = run_folders()
    with edited(library(built, "learners/torch/__init__.py"), "revision = 1", "revision = 2"):
        assert len(before | run_folders()) == 2


def test_an_edit_to_a_users_file_retrains_its_experiment_and_no_other(built):
    with edited(built / "other.py"):
        output = built.run("--dry-run", FIGURE, "results/stores/other/n8.nc")
    assert job_counts(output) == {"train": 2, "store": 1}
    assert "output: results/stores/other/n8.nc" in output


def test_changed_data_retrains(built):
    assert built.jobs(STORE, data={"label_noise": 0.2})["train"] == 2
    shutil.copy(built / "toy.npz", built / "{a} <b>.npz")
    assert "Missing" not in built.run("-n", STORE, data={"path": "{a} <b>.npz"})
    assert "pool" in built.jobs(STORE, data={"path": "{a} <b>.npz", "label_noise": 0.2})


def test_a_larger_experiment_trains_only_the_new_runs(project, trained):
    assert job_counts(project.run(STORE, masks=8))["train"] == 2  # The partly filled job, and one.
    assert project.trained() == 8 + 1  # And one replay.
    assert job_counts(project.run(STORE, masks=8, supersamples=2))["train"] == 3
    assert project.trained() == 16 + 2
    xr.testing.assert_equal(project.store(), undisturbed(masks=8, supersamples=2))
    more = project.jobs(STORE, "results/stores/toy/n9.nc", masks=8, supersamples=2, n=[8, 9])
    assert (more["train"], more["store"]) == (6, 1)
    project.run(STORE, masks=8, supersamples=2, masks_per_job=8)
    assert project.trained() == 16 + 2


def test_changing_a_setting_or_the_preset_and_back_trains_and_deletes_nothing(project):
    project.config = {"experiments": {"toy": TOY, "gauss2_separable": {"masks": 2, "n": 10}}}
    targets = STORE, "results/stores/gauss2_separable/n10.nc"
    project.run(*targets)
    files, stores = project.run_files(), [project.store(path) for path in targets]
    project.run(*targets, "--config", "preset=paper", learner={"params": {"jitter": 3}})
    assert not any(project.store(path).equals(s) for path, s in zip(targets, stores, strict=True))
    both = project.run_files()
    project.run(*targets)
    assert set(files) < set(both) == set(project.run_files()) and project.trained() == 5 + 5
    for path, store in zip(targets, stores, strict=True):
        xr.testing.assert_identical(project.store(path), store)
