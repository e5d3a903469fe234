"""A user's working folder, with a learner that trains in a millisecond and logs each run."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import fcmi
import forked
from fcmi.workflow import paths
from fcmi.workflow.plan.loading import merged

ROOT = Path(__file__).resolve().parents[1]
SHARED = "FCMI_TEST_SHARED"
"""Names a folder that all the tests' processes have in common."""
STORE = "results/stores/toy/n8.nc"
LEARNER = """
import os, pathlib, time
import numpy as np

SEEN = set()  # A first run is trained again at the end, which is not counted.

def nearest(x_train, y_train, x, seed, jitter=0.1):
    log = pathlib.Path("trained.txt")
    while pathlib.Path("hold").exists() and log.exists() and log.stat().st_size >= 2 * 21:
        pathlib.Path("held").write_text(str(os.getpid()))
        time.sleep(0.05)
    if pathlib.Path("hold").exists():
        time.sleep(1.1)  # Long enough to be saved at once.
    x = x + jitter * np.random.default_rng(seed).normal(size=x.shape)
    with log.open("a") as stream:
        print(f"{seed:20}\\n" * (seed not in SEEN), end="", file=stream)
    SEEN.add(seed)
    return y_train[((x[:, None] - x_train) ** 2).sum(-1).argmin(1)]
"""
TOY = {
    "data": {"path": "toy.npz"},
    "learner": {"function": "learner.py:nearest"},
    "n": [8],
    "supersamples": 1,
    "masks": 5,
    "masks_per_job": 3,
}


def toy_data():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=60)
    return rng.normal(size=(60, 3)) + y[:, None], y


class Project:
    def __init__(self, folder):
        self.folder, self.workflow, self.config = folder, ROOT, {"experiments": {"toy": TOY}}
        self.config_file = "config.json"  # Another name stands for a file that the test wrote.
        folder.mkdir(exist_ok=True)
        x, y = toy_data()
        np.savez(self / "toy.npz", x=x, y=y)
        (self / "learner.py").write_text(LEARNER)
        if SHARED in os.environ:  # They lie under keys, and most are fingerprints of fcmi's code.
            plan_cache = (self / paths.PLAN_CACHE).parent
            plan_cache.parent.mkdir(parents=True, exist_ok=True)
            (shared := Path(os.environ[SHARED], "plan_cache")).mkdir(exist_ok=True)
            plan_cache.symlink_to(shared)

    def __truediv__(self, name):
        return self.folder / name

    def use_own_copy_of_the_workflow(self):
        self.workflow = self.folder.with_name("the workflow")
        for name in ("config", "envs", "profiles", "rules", "scripts"):
            shutil.copytree(ROOT / name, self.workflow / name)
        shutil.copy(ROOT / "Snakefile", self.workflow)

    def arguments(self, *arguments, **toy):
        """Keywords change the toy experiment, for this command only."""
        config = merged(self.config, {"experiments": {"toy": toy}} if toy else {})
        (self / "config.json").write_text(json.dumps(config))
        where = ["--snakefile", self.workflow / "Snakefile", "--directory", self.folder]
        files = ["--configfile", self / self.config_file]
        return [*files, *where, *arguments]

    def command(self, *arguments, real=False, **toy):
        """A `real` Python is for tests that kill Snakemake alone, or put it in a namespace."""
        return [
            sys.executable if real else forked.python(),
            "-m",
            "snakemake",
            *self.arguments(*arguments, **toy),
        ]

    def run(self, *arguments, fails=False, **toy):
        return snakemake(self.arguments(*arguments, **toy), self.folder.parent, fails)

    def jobs(self, *arguments, **toy):
        """What a dry run would do, as a count for each rule."""
        return job_counts(self.run("--dry-run", *arguments, **toy))

    def trained(self):
        """How many runs have been trained here, ever."""
        log = self / "trained.txt"
        return len(log.read_text().split()) if log.exists() else 0

    def run_files(self):
        return sorted(self.folder.glob("results/runs/*/*/*.npz"))

    def store(self, path=STORE):
        return fcmi.read_store(self / path)


def undisturbed(learner=None, **changes):
    """The toy experiment's store, made in this process."""
    namespace = {}
    exec(re.sub(r"    with log.*\n.*\n", "", LEARNER), namespace)
    sizes = {"n": 8, "supersamples": 1, "masks": 5} | changes
    return fcmi.measure(learner or namespace["nearest"], *toy_data(), **sizes, progress=False)


def run(command, folder, fails=False, **options):
    """The command's output. It must succeed, or with `fails` it must not."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(command, cwd=folder, timeout=900, **output, **options)
    assert (result.returncode != 0) == fails, result.stdout
    return result.stdout


def snakemake(arguments, folder, fails=False):
    return run([forked.python(), "-m", "snakemake", *arguments], folder, fails)


def job_counts(output):
    if "Nothing to be done" in output:
        return {}
    table = output.split("Job stats:")[1].split("\ntotal")[0]
    return {rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)}


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result
