"""Each internal of Snakemake that fcmi/workflow/engine.py relies on, in a workflow of one rule."""

import json

import pytest

from project import ROOT, snakemake

SNAKEFILE = f"""
import atexit, json, logging, sys
sys.path.insert(0, {str(ROOT / "scripts")!r})
from fcmi.workflow.engine import Engine, is_last_word, jobs_done, unwatched

ENGINE, seen = Engine(workflow, rules, logger), dict(progress=[], last_words=0)
ENGINE.set_limit("places", 3)
atexit.register(lambda: print("seen:", json.dumps(seen)))

def note(record):
    seen["progress"] += [jobs_done(record)] if jobs_done(record) else []
    seen["last_words"] += is_last_word(record)
    return True

logger.addFilter(note)

def look(wildcards):
    for name in "config config_files uses_conda is_main is_cluster_job is_dry_run".split():
        seen[name] = getattr(ENGINE, name)
    seen.update(will_run_jobs=ENGINE.will_run_jobs, runs_jobs_here=ENGINE.runs_jobs_here)
    seen["limits"] = [ENGINE.has_limit("places"), ENGINE.has_limit("other")]
    seen["defaults"] = [ENGINE.default_resource(name) for name in ("queue", "other")]
    seen["job"] = vars(ENGINE.declared_job("only", wildcards, less="look"))
    return []

rule only:
    input: fixed=["Snakefile"], found=lambda wildcards: ["Snakefile"], look=look
    output: "{{name}}.txt"
    params: a=lambda w: config["shown"], b=unwatched(lambda w: config["hidden"]), c=7
    shell: "touch {{output}}"
"""


@pytest.fixture
def seen(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)

    def run(*flags, a=1, b=1):
        output = snakemake(
            ["x.txt", "-c1", *flags, "--config", f"shown={a}", f"hidden={b}"], tmp_path
        )
        return json.loads(output.rpartition("seen:")[2])

    return run


def test_what_a_real_run_shows(seen):
    assert seen("--default-resources", "queue=long") == {
        "config": {"shown": 1, "hidden": 1},
        "config_files": [],
        "uses_conda": False,
        "is_main": True,
        "is_cluster_job": False,
        "is_dry_run": False,
        "will_run_jobs": True,
        "runs_jobs_here": True,
        "limits": [True, False],
        "defaults": ["long", None],
        "job": {
            "command": "touch {output}",
            "inputs": ["Snakefile", "Snakefile"],
            "outputs": ["x.txt"],
            "watched_params": [1, 7],
        },
        "progress": [[1, 1]],
        "last_words": 1,
    }


def test_only_a_watched_param_reruns_a_job(seen):
    seen()
    idle = seen(b=2)
    assert (idle["progress"], idle["last_words"] > 0) == ([], True)
    assert seen(a=2)["progress"] == [[1, 1]]


@pytest.mark.parametrize("flags", ["-n", "--delete-all-output", "--delete-all-output -n"])
def test_commands_that_run_no_job_are_told_apart(seen, flags):
    found = seen(*flags.split())
    assert (found["is_dry_run"], found["will_run_jobs"]) == ("-n" in flags, False)
