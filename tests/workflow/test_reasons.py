"""A dry run lists just the jobs that must run, and says why."""

import os
import re
import shutil
import sys
from contextlib import contextmanager

import pytest

import forked
from project import ROOT, STORE, TOY, Project, job_counts, run, toy_data

pytestmark = pytest.mark.xdist_group("reasons")
FIGURE = "figures/f.pdf"
CODE = """
def learn(x_train, y_train, x, seed, column, token):
    return x[:, column] > float(open("shift" + ".txt").read())
"""
CONFIG = """
experiments:
  toy:
    data: { path: toy.csv, label: y }
    learner: { function: "mine.py:learn", params: { column: 1, token: MARKED } }
    n: 8
    supersamples: 1
    masks: 4
figures:
  f: { experiment: toy, curves: [gap], title: One }
"""
AFTER_TRAINING = {"train", "store", "curves", "series", "figure"}
CHANGES = {
    "a title": ("c.yaml", "One", "Two", {"figure"}, r"title\W+(changed_from_)?One.*Two"),
    "a param": ("c.yaml", "column: 1", "column: 2", AFTER_TRAINING, r"column\D+1\D.*2"),
    "the data": ("toy.csv", "\n0.", "\n1.", AFTER_TRAINING | {"pool", "supersamples"}, "toy.csv"),
    "the code": ("mine.py", " > ", " < ", AFTER_TRAINING, "mine.py"),
    "a file that it reads": ("shift.txt", "0", "1", AFTER_TRAINING, "learners/toy/n8"),
    "fcmi's code": (
        "../the workflow/scripts/fcmi/plots/style.py",
        "200",
        "201",
        {"figure"},
        "code/figure",
    ),
}
"""The file, its old and new text, the rules that must run, and what the first reason says."""


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reasons") / "a folder")
    project.use_own_copy_of_the_workflow()
    project.config_file = "c.yaml"
    rows = [f"{a:.3f},{b:.3f},{c:.3f},{y}\n" for (a, b, c), y in zip(*toy_data(), strict=True)]
    files = {
        "c.yaml": CONFIG,
        "mine.py": CODE,
        "shift.txt": "0",
        "toy.csv": "".join(["a,b,c,y\n", *rows]),
    }
    for name, text in files.items():
        (project / name).write_text(text)
    project.said = project.run(FIGURE, "--printshellcmds")
    run(["cp", "-a", project.folder, "built"], project.folder.parent)
    return project


@pytest.fixture
def built(original):
    """As it was just after its first build."""
    shutil.rmtree(original.folder)
    run(["cp", "-a", "built", original.folder], original.folder.parent)
    return original


@contextmanager
def edited(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    try:
        yield
    finally:
        path.write_text(text)


def reasons(output):
    return re.findall(r"reason: (.*)", output)


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_named_and_redoes_only_what_it_must(built, change):
    file, old, new, rules, named = CHANGES[change]
    with edited(built / file, old, new):
        output = built.run(FIGURE, "--dry-run")
    assert job_counts(output) == dict.fromkeys(rules, 1)
    assert re.search(named, reasons(output)[0]) and "MARKED" not in output
    if change in ("a title", "a param", "the code"):
        assert reasons(output)[0].startswith("Params have changed")
    assert built.jobs(FIGURE) == {}  # The dry run has left no trace.


def test_without_snakemakes_records_the_cheap_files_are_redone_once(built):
    shutil.rmtree(built / ".snakemake")
    before = {file: file.stat().st_mtime_ns for file in built.run_files()}
    assert job_counts(built.run(FIGURE)).keys() == AFTER_TRAINING
    assert {file: file.stat().st_mtime_ns for file in built.run_files()} == before
    assert built.jobs(FIGURE) == {}


def test_a_changed_read_is_noticed_without_the_markers_and_with_only_times_as_triggers(built):
    shutil.rmtree(built / "results/trained")
    (built / "shift.txt").write_text("1")
    assert set(built.jobs(FIGURE, "--rerun-triggers", "mtime")) == AFTER_TRAINING
    assert "shift.txt" in (built / ".snakemake/fcmi/stamps/learners/toy/n8/stamp.txt").read_text()


def test_a_checkout_other_cores_and_another_interpreter_redo_nothing(built, tmp_path):
    for file in [*built.workflow.rglob("*.*"), *built.folder.glob("*.*")]:
        os.utime(file)
    (tmp_path / "env").symlink_to(sys.prefix)
    command = [tmp_path / "env/bin/python", "-m", "snakemake", *built.arguments(FIGURE, "-nc1")]
    assert job_counts(run(command, built.folder)) == {}


def test_the_summary_and_the_list_of_changes_are_snakemakes_own(built):
    def listed(kind):
        return re.findall(
            r"^(?:results|figures)\S+", built.run(FIGURE, "--list-changes", kind), re.M
        )

    assert listed("params") == []
    with edited(built / "c.yaml", "One", "Two"):
        assert sorted(listed("params")) == [f"figures/f.{kind}" for kind in ("pdf", "png", "svg")]
        assert listed("input") == []
        rows = [line.split("\t") for line in built.run(FIGURE, "--summary").splitlines()]
    status = {row[0]: row[-2:] for row in rows}
    assert status[FIGURE] == ["params changed", "update pending"]
    assert status[STORE] == ["ok", "no update"]


@pytest.mark.parametrize("change", ["a title", "the data", "a file that it reads"])
def test_touch_accepts_a_change(built, change):
    file, old, new, *_ = CHANGES[change]
    runs = built.run_files()
    with edited(built / file, old, new):
        built.run(FIGURE, "--touch")
        assert built.jobs(FIGURE) == {} and built.run_files() == runs


def test_runs_that_were_only_touched_never_enter_a_store_of_other_settings(built):
    with edited(built / "c.yaml", "column: 1", "column: 2"):
        built.run(STORE, "--touch")
        (built / STORE).unlink()
        assert "are of other settings" in built.run(STORE, fails=True)
        built.run(STORE)
    assert len(built.run_files()) == 2


def test_after_a_touch_new_runs_never_join_those_that_read_something_else(built):
    (built / "shift.txt").write_text("99")
    built.run(STORE, "--touch")
    with edited(built / "c.yaml", "supersamples: 1", "supersamples: 2"):
        built.run(STORE)
    assert built.store().sizes["supersample"] == 2 and not built.store()["prediction"].any()


def test_a_command_is_short_and_names_its_module(built):
    commands = re.findall(r"Shell command: .*run_job.py'? (.*)", built.said)
    assert len(commands) == 8 and max(map(len, commands)) < 350
    assert "MARKED" not in built.said and "{" not in "".join(commands)


def test_each_rule_takes_the_fingerprint_of_the_module_that_it_runs():
    text = "".join(file.read_text() for file in ROOT.glob("rules/*.smk"))
    rules = [
        rule
        for rule in re.split(r"\n(?=rule |use rule |checkpoint )", text)
        if "params.job" in rule
    ]
    named = [set(re.findall(r"jobs/(\w+)\.py", rule)) for rule in rules]
    modules = {file.stem for file in ROOT.glob("scripts/fcmi/workflow/jobs/*.py")}
    assert {len(names) for names in named} == {1}
    assert set.union(*named) == modules - {"__init__", "own_code"}


def test_the_dag_names_each_training_job_and_trains_shared_runs_once(project):
    sweep = {"setting": "learner.params.jitter", "values": [0.5, "ab", "AB"]}
    project.config["experiments"] |= {"twin": TOY | {"masks": 6}, "grid": TOY | {"sweep": sweep}}
    targets = (
        STORE,
        "results/stores/twin/n8.nc",
        *(f"results/stores/grid/n8.v{k}.nc" for k in (0, 2)),
    )
    labels = re.findall(r'label = "train\\n(.*?)"', project.run(*targets, "--dag", "dot"))
    blocks = {"toy": ("0-2", "3-4"), "twin": ("3-5",), "grid+0.5": ("0-2", "3-4")}
    assert sorted(labels) == sorted(
        rf"experiment: {name}\nn: 8\nruns: {runs}\nsupersamples: 0-0"
        for name, each in (blocks | {"grid+AB~2": ("0-2", "3-4")}).items()
        for runs in each
    )


def test_a_store_stays_when_its_runs_are_deleted_and_fcmi_is_upgraded(built):
    shutil.rmtree(built / "results/runs")
    merge = built.workflow / "scripts/fcmi/runs/merge.py"
    with edited(merge, "\nimport ", "\nEDITED = True\nimport "):
        before = (built / STORE).read_bytes()
        assert "train" not in job_counts(built.run(STORE))
        assert (built / STORE).read_bytes() == before and built.jobs(STORE) == {}
    assert "train" in built.jobs(STORE, "--forceall")
    (built / "shift.txt").write_text("1")
    assert "train" in built.jobs(STORE)


def test_the_plan_of_some_targets_has_gpu_and_cpu_hours_apart(project, trained):
    def planned(*arguments):
        command = [forked.python(), "-m", "fcmi", "plan", *arguments, "--configfile", "config.json"]
        *_, table, total = run(command, project.folder).split("\n\n")
        rows = [line.split() for line in table.splitlines()[2:]]
        return [row[:4] + row[-2:] for row in rows], [
            *map(float, re.findall(r"([\d.]+) .PU", total))
        ]

    project.arguments(masks=7)
    rows, (gpu, cpu) = planned(
        "figures/toy.pdf", "figures/fig1b.pdf", "--config", "preset=paper", "device=cuda"
    )
    assert rows == [
        *(["cifar10", f"n{n}", "0", "40", "GPU", "guessed"] for n in (1000, 5000, 20000)),
        ["toy", "n8", "5", "2", "CPU", "measured"],
    ]
    assert gpu > 1 > cpu > 0
