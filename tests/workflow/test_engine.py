"""Each internal of Snakemake that fcmi/workflow/engine.py relies on, in a workflow of one rule."""

import json

import pytest

from project import ROOT, snakemake

SNAKEFILE = f"""
import atexit, json, sys
sys.path.insert(0, {str(ROOT / "scripts")!r})
from fcmi.workflow.engine import Engine

ENGINE, seen = Engine(workflow, logger), dict()
ENGINE.set_limit("places", 3)
atexit.register(lambda: print("seen:", json.dumps(seen)))

rule only:
    input: fixed=["Snakefile"], found=lambda wildcards: ["Snakefile"]
    output: "{{name}}.txt"
    params: job=7
    shell: "echo {{input.added}} > {{output}}"

rule other:
    shell: "true"

(RULE,) = ENGINE.rules_with("job")

def look(wildcards):
    for name in "config config_files config_arguments uses_conda is_main is_cluster_job".split():
        seen[name] = getattr(ENGINE, name)
    seen.update(will_run_jobs=ENGINE.will_run_jobs, runs_jobs_here=ENGINE.runs_jobs_here)
    seen["limits"] = [ENGINE.has_limit("places"), ENGINE.has_limit("other")]
    seen["defaults"] = [ENGINE.default_resource(name) for name in ("queue", "other")]
    seen["rule"] = [RULE.name, RULE.params.job, RULE.inputs(wildcards), RULE.outputs(wildcards)]
    return "added"

RULE.add_input("added", look)
"""


@pytest.fixture
def seen(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    (tmp_path / "added").touch()

    def run(*flags):
        output = snakemake(["x.txt", "-c1", *flags, "--config", "depth=1"], tmp_path)
        return json.loads(output.rpartition("seen:")[2])

    return run


def test_what_a_real_run_shows(seen, tmp_path):
    assert seen("--default-resources", "queue=long") == {
        "config": {"depth": 1},
        "config_files": [],
        "config_arguments": ["depth=1"],
        "uses_conda": False,
        "is_main": True,
        "is_cluster_job": False,
        "will_run_jobs": True,
        "runs_jobs_here": True,
        "limits": [True, False],
        "defaults": ["long", None],
        "rule": ["only", 7, ["Snakefile", "Snakefile"], ["x.txt"]],
    }
    assert (tmp_path / "x.txt").read_text() == "added\n"


@pytest.mark.parametrize("flags", ["-n", "--delete-all-output", "--delete-all-output -n"])
def test_commands_that_run_no_job_are_told_apart(seen, flags):
    assert not seen(*flags.split())["will_run_jobs"]
