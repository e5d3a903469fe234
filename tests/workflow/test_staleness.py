"""After any change, a result equals that of a fresh folder."""

import os
import py_compile
import shutil
import subprocess

import pandas as pd
import pytest
import xarray as xr

from project import STORE, TOY, Project, job_counts, undisturbed, wait_for

FIGURE = "figures/toy.csv"
PLUG_IN = {"figures": {"toy": {"experiment": "toy", "curves": ["gap", "fcmi"]}}}
"""Far quicker than the default figure's corrected estimate."""
SHIFTED = """
def learn(x_train, y_train, x, seed):
    return (x[:, 0] > SHIFT).astype(int)
"""
ONE_JOB = {"masks": 2, "masks_per_job": 2}


def write(project, files):
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)


def shifted_by(shift):
    """The store that a fresh folder gives when SHIFT is `shift`."""
    return undisturbed(lambda x_train, y_train, x, seed: (x[:, 0] > shift).astype(int), masks=2)


def copied_elsewhere(project):
    """Without .snakemake/, and with every result newer than its inputs."""
    shutil.rmtree(project / ".snakemake")
    for path in project.folder.rglob("*"):
        os.utime(path, (10**9, 10**9))


def test_without_snakemakes_memory_changed_settings_and_code_are_noticed(project, tmp_path):
    project.use_own_copy_of_the_workflow()
    project.config |= PLUG_IN
    targets = "figures/toy.provenance.json", "results/leaks/toy.csv"
    project.run(*targets)
    copied_elsewhere(project)
    assert {"store", "figure"} < job_counts(project.run(*targets)).keys()
    assert project.trained() == 5 and project.jobs(*targets) == {}

    style = project.workflow / "scripts/fcmi/plots/style.py"
    style.write_text(style.read_text() + "\nEDITED = True\n")
    assert set(project.jobs(*targets)) == {"figure", "provenance"}
    assert set(project.jobs(*targets, masks=3)) >= {"store", "curves", "series", "leaks"}

    changed = {"learner": {"params": {"jitter": 3}}}
    project.run(STORE, **changed)
    copied_elsewhere(project)
    project.run(FIGURE, **changed)
    fresh = Project(tmp_path / "fresh")
    fresh.config |= PLUG_IN
    fresh.run(FIGURE, **changed)
    xr.testing.assert_identical(project.store(), fresh.store())
    assert (project / FIGURE).read_text() == (fresh / FIGURE).read_text()


def test_a_file_without_a_record_is_redone_even_if_those_before_it_are_gone(project, trained):
    project.config |= PLUG_IN
    project.run(FIGURE)
    numbers, changed = (project / FIGURE).read_text(), {"learner": {"params": {"jitter": 3}}}
    shutil.rmtree(project / ".snakemake")
    project.run(STORE, **changed)
    (project / STORE).unlink()
    project.run(FIGURE, **changed)
    assert (project / FIGURE).read_text() != numbers


def test_a_change_to_what_an_own_bound_read_redoes_its_curve_alone(project, trained):
    write(
        project, {"mine.py": "def own(s):\n    return s.test_error * 0 + float(open('b').read())"}
    )
    figure = {"experiment": "toy", "curves": ["gap", "own"]}
    project.config |= {"bounds": {"own": "mine.py:own"}, "figures": {"toy": figure}}
    for value, jobs in ((0.25, 2), (0.5, 1), (0.25, 1)):
        write(project, {"b": str(value)})
        assert job_counts(project.run(FIGURE)) == {"curves": jobs, "series": 1}
        assert pd.read_csv(project / FIGURE).set_index("series").value["own:conditional"] == value
    assert project.jobs(FIGURE) == {}


@pytest.mark.parametrize(
    ("function", "files", "edit"),
    [
        (
            "mine.py:learn",
            {"mine.py": "from data import SHIFT" + SHIFTED, "data.py": "SHIFT = 0", "data/a": ""},
            {"data.py": "SHIFT = 1"},
        ),
        (
            "models.learn",
            {"models.py": "SHIFT = 0" + SHIFTED, "models/best.pt": ""},
            {"models.py": "SHIFT = 1" + SHIFTED},
        ),
        (
            "lab.mine.learn",
            {
                "lab/mine.py": "import lab.tools\nSHIFT = getattr(lab, 'SHIFT', 0)" + SHIFTED,
                "lab/tools.py": "TOOL = 0",
                "lab/__init__.py": "",
            },
            {"lab/__init__.py": "SHIFT = 1"},
        ),
        (
            "mine.py:learn",
            {
                "mine.py": "import first, second\nSHIFT = first.VALUE" + SHIFTED,
                "first.py": "VALUE = 0",
                "second.py": "VALUE = 1",
            },
            {"first.py": "VALUE = 1", "second.py": "VALUE = 0"},
        ),
    ],
    ids=["helper beside a folder", "module beside a folder", "package", "swap"],
)
def test_an_edit_to_a_users_code_is_noticed(project, function, files, edit):
    for shift, changed in enumerate([files, edit]):
        write(project, changed)
        project.run(STORE, learner={"function": function}, **ONE_JOB)
        xr.testing.assert_equal(project.store(), shifted_by(shift))


def test_old_bytecode_is_never_run(project):
    write(project, {"mine.py": "from helper import SHIFT" + SHIFTED, "helper.py": "SHIFT = 0"})
    py_compile.compile(project / "helper.py")
    before = (project / "helper.py").stat()
    write(project, {"helper.py": "SHIFT = 1"})
    os.utime(project / "helper.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    project.run(STORE, learner={"function": "mine.py:learn"}, **ONE_JOB)
    xr.testing.assert_equal(project.store(), shifted_by(1))


PAUSING = """
import pathlib, time

def learn(x_train, y_train, x, seed):
    pathlib.Path("started").touch()
    while pathlib.Path("hold").exists():
        time.sleep(0.05)
    {read}
    return (x[:, 0] > SHIFT).astype(int)
"""


def edited_while_training(project, learner, edit):
    """Snakemake's exit status."""
    (project / "hold").touch()
    command = project.command(STORE, learner=learner, **ONE_JOB)
    with subprocess.Popen(command) as snakemake:
        try:
            wait_for((project / "started").exists)
            write(project, edit)
        finally:
            (project / "hold").unlink()
    return snakemake.returncode


def test_a_helper_edited_while_a_job_runs_does_not_reach_that_job(project):
    learner = {"function": "mine.py:learn"}
    code = PAUSING.format(read="from helper import SHIFT")
    write(project, {"mine.py": code, "helper.py": "SHIFT = 0"})
    assert edited_while_training(project, learner, {"helper.py": "SHIFT = 1"}) == 0
    xr.testing.assert_equal(project.store(), shifted_by(0))
    project.run(STORE, learner=learner, **ONE_JOB)
    xr.testing.assert_equal(project.store(), shifted_by(1))


def test_a_file_in_depends_on_that_is_edited_while_a_job_runs_stops_it(project):
    learner = {"function": "mine.py:learn", "depends_on": "shift.txt"}
    code = PAUSING.format(read="SHIFT = int(pathlib.Path('shift.txt').read_text())")
    write(project, {"mine.py": code, "shift.txt": "0"})
    assert edited_while_training(project, learner, {"shift.txt": "1"}) != 0
    write(project, {"shift.txt": "0"})
    project.run(STORE, learner=learner, **ONE_JOB)
    xr.testing.assert_equal(project.store(), shifted_by(0))


READERS = {
    "a computed import": (
        "import importlib\nSHIFT = importlib.import_module('hel' + 'per').SHIFT",
        "helper.py",
    ),
    "a library on PYTHONPATH": ("from far import SHIFT", "../library/far.py"),
    "a file": ("SHIFT = int(open('shift' + '.txt').read()[-1])", "shift.txt"),
    "an environment variable": ("import os\nSHIFT = int(os.environ['SHIFT'])", None),
}


@pytest.mark.parametrize("case", READERS)
def test_a_change_to_what_the_runs_read_is_noticed(project, monkeypatch, case):
    code, file = READERS[case]
    write(project, {"mine.py": code + SHIFTED})
    if "PYTHONPATH" in case:
        monkeypatch.setenv("PYTHONPATH", str(project / "../library"), prepend=os.pathsep)
    toy = {"learner": {"function": "mine.py:learn"}} | ONE_JOB
    for shift in (0, 1, 0):
        if file:
            write(project, {file: f"SHIFT = {shift}"})
        else:
            monkeypatch.setenv("SHIFT", str(shift))
        project.run(STORE, **toy)
        xr.testing.assert_equal(project.store(), shifted_by(shift))
    assert len(project.run_files()) == 2
    assert project.jobs(STORE, **toy) == {}


def test_a_change_to_what_a_users_loss_read_redoes_the_store_alone(project):
    code = "def misses(p, y):\n    return float(open('weight' + '.txt').read()) * (p != y)"
    toy = {"loss": {"function": "losses.py:misses"}} | ONE_JOB
    for weight in (1, 0.5):
        write(project, {"losses.py": code, "weight.txt": str(weight)})
        project.run(STORE, **toy)
        assert project.store()["loss"].max() == weight
    assert project.trained() == 2


def test_a_name_that_looks_like_a_number_stays_text(project):
    names = ["1.10", "1.1", "007"]
    values = {name: TOY["learner"] | {"params": {"jitter": k}} for k, name in enumerate(names)}
    sweep = {"setting": "learner", "values": values}
    project.config |= PLUG_IN
    project.run("results/bounds/toy.csv", FIGURE, sweep=sweep, **ONE_JOB)
    assert set(pd.read_csv(project / "results/bounds/toy.csv", dtype=str)["learner"]) == {*names}
    assert set(pd.read_csv(project / FIGURE, dtype=str)["hue"]) == {*names}


def test_the_points_that_an_experiment_no_longer_has_stay_and_leave_its_table(project):
    for values in ([0, 1], [0], [1, 0]):
        sweep = {"setting": "learner.params.jitter", "values": values}
        project.run("results/bounds/toy.csv", sweep=sweep, **ONE_JOB)
        table = pd.read_csv(project / "results/bounds/toy.csv")
        assert table["learner.params.jitter"].unique().tolist() == values
        assert len([*project.folder.glob("results/stores/toy/*")]) == 2
    assert project.trained() == 4 and not (project / "results/set_aside").exists()


def test_the_plan_lists_the_runs_that_are_not_in_use(project):
    project.run(STORE, "results/stores/toy/n9.nc", n=[8, 9], **ONE_JOB)
    (key,) = project.folder.glob("results/runs/*")
    folder, size = key.relative_to(project.folder), "0.00 MB"
    lines = [" ".join(line.split()) for line in project.run("plan_own").splitlines()]
    assert f"{folder}/n9 {size}" in lines and not any(line.startswith("mnist") for line in lines)
    output = " ".join(project.run("plan", seed=1).split())
    assert f"{folder} {size}" in output and "mnist n75" in output
