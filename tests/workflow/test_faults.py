"""After each fault, no finished run is lost and the recovery gives the undisturbed store."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest
import xarray as xr

from project import LEARNER, STORE, run, undisturbed, wait_for

REPLAY = 1
"""One stored run is trained again before others join it."""


@contextmanager
def held_in_its_third_run(project, real=False):
    """Yields Snakemake's process and the training job's id, with two runs finished."""
    (project / "hold").touch()
    with (project / "output.txt").open("w") as output:
        command = project.command(STORE, "--cores", "1", real=real, masks_per_job=5)
        snakemake = subprocess.Popen(command, stdout=output, stderr=output, start_new_session=True)
    try:
        held = project / "held"
        yield snakemake, int(wait_for(lambda: held.exists() and held.read_text()))
    finally:
        with suppress(ProcessLookupError):
            os.killpg(snakemake.pid, signal.SIGKILL)
        snakemake.wait()
        (project / "hold").unlink(missing_ok=True)


def assert_recovers(project, trained, **toy):
    project.run(STORE, **toy)
    xr.testing.assert_equal(project.store(), undisturbed())
    assert project.trained() == trained
    assert not list(project.folder.glob("results/runs/*/*/*.partial"))


def test_a_killed_training_job(project):
    with held_in_its_third_run(project) as (snakemake, job):
        os.kill(job, signal.SIGKILL)
        assert snakemake.wait(300) != 0
    assert "s0-0_r0-4.done" in (project / "output.txt").read_text().split("Error in rule train")[1]
    assert project.run_files() == []
    assert_recovers(project, trained=5 + REPLAY, masks_per_job=5)


def test_a_killed_snakemake_whose_job_runs_on(project):
    with held_in_its_third_run(project, real=True) as (snakemake, _):
        snakemake.kill()
        snakemake.wait()
        (project / "hold").unlink()
        wait_for(lambda: project.run_files() and not list(project.folder.rglob("*.partial")))
    assert "--unlock" in project.run(STORE, fails=True, masks_per_job=5)
    project.run("--unlock")
    assert_recovers(project, trained=5, masks_per_job=5)


def test_a_job_killed_after_it_wrote_its_block(project):
    dying = "import atexit\natexit.register(lambda: os.path.exists('die') and os._exit(9))\n"
    (project / "learner.py").write_text(LEARNER + dying)
    (project / "die").touch()
    project.run(STORE, fails=True, masks_per_job=5)
    (project / "die").unlink()
    assert_recovers(project, trained=5, masks_per_job=5)


@pytest.mark.parametrize("flag", ["--delete-all-output", "--forceall"])
def test_no_flag_of_snakemake_touches_the_runs(project, trained, flag):
    before = {file: file.stat().st_ctime_ns for file in project.run_files()}
    project.run(STORE, flag)
    assert (project / STORE).exists() == (flag == "--forceall")
    assert {file: file.stat().st_ctime_ns for file in project.run_files()} == before
    assert_recovers(project, trained=5 + REPLAY * (flag == "--forceall"))


def test_damaged_pools_and_draws_are_made_again(project):
    project.run(STORE, masks=3)
    for stage in ("pools", "supersamples", "masks"):
        for file in project.folder.glob(f"results/{stage}/**/*.*"):
            file.write_bytes(file.read_bytes()[:30])
    assert_recovers(project, trained=5 + REPLAY)


def test_a_second_run_in_the_same_folder_is_refused(project):
    with held_in_its_third_run(project) as (snakemake, _):
        assert "cannot be locked" in project.run(STORE, fails=True, masks_per_job=5)
        (project / "hold").unlink()
        assert snakemake.wait(300) == 0
    xr.testing.assert_equal(project.store(), undisturbed())
    assert project.trained() == 5


def test_a_truncated_and_then_a_deleted_run_file(project, trained):
    first, second = project.run_files()
    second.write_bytes(second.read_bytes()[:200])
    assert_recovers(project, trained=5 + REPLAY + 2)
    first.unlink()
    assert_recovers(project, trained=5 + REPLAY + 2)  # The store itself holds all that is needed.
    (project / STORE).unlink()
    assert_recovers(project, trained=5 + REPLAY + 2 + REPLAY + 3)


def test_losing_everything_but_the_runs_trains_nothing(project, trained):
    for path in project.folder.glob("results/**/*"):
        if path.is_file() and path not in project.run_files():
            path.unlink()
    assert_recovers(project, trained=5)


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
@pytest.mark.parametrize("folder", ["runs", "stores"])
def test_a_full_disk(project, trained, folder):
    for stage in {folder, "stores"}:
        shutil.rmtree(project / "results" / stage)
    disk = project / "results" / folder
    disk.mkdir(parents=True)
    fill = 'mount -t tmpfs -o size=8k tmpfs "$0" && head -c 8192 /dev/zero > "$0/filler"'
    script = f'{fill} && "$@"; status=$?; find "$0" -type f | sed "s/^/left: /"; exit $status'
    if subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("no mount namespaces here")
    command = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        script,
        disk,
        *project.command(STORE, "-c", "1", real=True),
    ]
    output = run(command, project.folder, fails=True)
    assert f"error: cannot write results/{folder}/" in output
    assert output.count("left: ") == 1  # Only the filler.
    assert_recovers(project, trained={"runs": 5 + 5, "stores": 5}[folder])


def test_a_failing_learner_is_named_with_its_run_and_its_line(project):
    (project / "learner.py").write_text("def nearest(*arguments):\n    return 1 / 0\n")
    output = project.run(STORE, fails=True, masks_per_job=5)
    assert "experiment 'toy', n = 8, supersample 0, run 0: the learner raised ZeroDiv" in output
    assert 'learner.py", line 2' in output


def test_a_progress_bar_takes_the_place_of_all_but_errors(project):
    output = project.run(STORE, "--config", "progress_bar=true", masks=3)
    assert "5 of 5 jobs" in output and "rule train" not in output
    assert "rule train" in next(project.folder.glob(".snakemake/log/*")).read_text()
    (project / "learner.py").write_text("def nearest(*arguments):\n    return 1 / 0\n")
    output = project.run(STORE, "--config", "progress_bar=true", masks=3, fails=True)
    assert "Error in rule train" in output and "the learner raised ZeroDivisionError" in output


def test_a_bad_config_stops_before_any_job(project):
    output = project.run(STORE, fails=True, n=[31])
    assert "experiments.toy.n: 31 pairs need 62 examples, but the pool has 60" in output
    assert "Traceback" not in output
    assert not (project / "results/logs").exists()


def test_missing_and_damaged_mnist_files_are_named(project, server):
    arguments = "results/stores/mnist/n75.nc", "--config", "preset=paper", f"mirror={server.url}"
    arguments += "supersamples=1", "masks=2"
    output = project.run(*arguments, fails=True)
    assert "put it at data/MNIST/raw/train-images-idx3-ubyte.gz" in output
    (project / "data/train-images-idx3-ubyte").write_bytes(b"not digits")
    output = project.run(*arguments, fails=True)
    assert "data/train-images-idx3-ubyte is damaged" in output
    assert "Put a good copy there" in output
