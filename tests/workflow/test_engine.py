"""Each internal of Snakemake that fcmi/workflow/engine.py relies on, in a workflow of one rule."""

import json
import sys

import pytest

from project import ROOT, run, snakemake

SNAKEFILE = f"""
import atexit, json, sys
sys.path.insert(0, {str(ROOT / "scripts")!r})
from fcmi.workflow.engine import Engine

ENGINE, seen = Engine(workflow, logger), dict()
ENGINE.set_limit("places", 3)
atexit.register(lambda: print("seen:", json.dumps(seen)))

def look(wildcards):
    flags = "uses_conda is_main is_cluster_job runs_jobs_here forces_all uses_storage".split()
    seen["flags"] = [name for name in flags if getattr(ENGINE, name)]
    seen["config"] = [ENGINE.config_files, ENGINE.config_arguments]
    seen["limits"] = [ENGINE.has_limit("places"), ENGINE.has_limit("other")]
    seen["defaults"] = [ENGINE.default_resource(name) for name in ("queue", "other")]
    seen["outputs"] = [ENGINE.is_output(file) for file in ("x.txt", "y.txt")]
    return "Snakefile"

rule only:
    input: look
    output: "x.txt"
    params: dict(a=7)
    shell: "touch {{output}}"
"""


@pytest.fixture
def seen(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)

    def look(*flags):
        output = snakemake(["x.txt", "-c1", *flags, "--config", "depth=1"], tmp_path)
        return json.loads(output.rpartition("seen:")[2])

    return look


def test_what_each_kind_of_command_shows(seen):
    assert seen("--default-resources", "queue=long") == {
        "flags": ["is_main", "runs_jobs_here"],
        "config": [[], ["depth=1"]],
        "limits": [True, False],
        "defaults": ["long", None],
        "outputs": [True, False],
    }
    assert seen("--forceall")["flags"][-1] == "forces_all"


def test_the_list_of_changed_params_needs_its_repair(tmp_path):
    """If this fails, Snakemake has mended it, and the repair can go."""
    (tmp_path / "Snakefile").write_text(SNAKEFILE)
    snakemake(["x.txt", "-c1"], tmp_path)
    assert "\nx.txt" not in snakemake(["x.txt", "--list-changes", "params"], tmp_path)
    rule = SNAKEFILE[SNAKEFILE.index("rule only") :].replace("look", '"Snakefile"')
    (tmp_path / "Snakefile").write_text(rule)
    command = [sys.executable, "-m", "snakemake", "x.txt", "--list-changes", "params"]
    assert "x.txt" in run(command, tmp_path).split()
