"""`fcmi run` from a built wheel, away from the checkout."""

import os
import sys

import pytest

import fcmi
import forked
from fcmi.workflow.launch import snakemake_command
from project import ROOT, run


def test_the_wheel_builds_a_figure_in_an_empty_folder(tmp_path):
    """With FCMI_TEST_WHOLE=1, as in .ci/run, Snakemake and its jobs are real processes."""
    run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path], ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    site, empty = tmp_path / "site", tmp_path / "empty"
    run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--no-index",
            "--no-compile",
            "-t",
            site,
            wheel,
        ],
        ROOT,
    )
    empty.mkdir()
    tiny = "experiments={'mnist': {'n': 10, 'learner': {'epochs': 1}}}"
    command = [
        sys.executable if os.environ.get("FCMI_TEST_WHOLE") else forked.python(),
        "-m",
        "fcmi",
        "run",
        "figures/fig1a.pdf",
        "--cores",
        "--config",
        tiny,
    ]
    environment = os.environ | {"PYTHONPATH": str(site)}
    assert fcmi.__version__ in run([site / "bin/fcmi", "--version"], empty, env=environment)
    output = run([*command, "masks=2", "supersamples=1"], empty, env=environment)
    assert str(site / "fcmi/_workflow/Snakefile") in output
    assert (empty / "figures/fig1a.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize(
    ("typed", "passed"),
    [
        ("--cores", "--cores all"),
        ("--cores figures/a.pdf", "--cores all figures/a.pdf"),
        ("-c -n", "-c all -n"),
        ("--cores 3 a", "--cores 3 a"),
        ("a --cores all", "a --cores all"),
    ],
)
def test_a_bare_cores_means_all(typed, passed):
    assert snakemake_command(typed.split())[5:] == passed.split()


def test_the_slurm_profile_is_found_by_name():
    assert snakemake_command(["--profile", "slurm"])[-1] == str(ROOT / "profiles/slurm")
