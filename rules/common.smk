# What all the rules share. Beside Snakemake's own directives, they have four things in common.
#
#   params: *code(FILE)     A fingerprint of each source file that the job runs.
#   params: run=runner()    The start of its command: Python, scripts/run_job.py, and a file with
#                           the params. Further keywords go only into that file. They are private or
#                           decide no result, so Snakemake neither prints nor compares them.
#   params: inert(...)      Text of the user's, which Snakemake's report would take for HTML.
#   input: changed=...      No file, or one whose name is a change that Snakemake cannot see.
#
# A command then names the function that does the work: `jobs/draws.py:masks` is `masks` in
# scripts/fcmi/workflow/jobs/draws.py. docs/workflow.md tells more.

import json
import sys
from pathlib import Path

ROOT = Path(workflow.snakefile).resolve().parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from fcmi.plots.captions import escaped_caption
from fcmi.base.records import as_plain
from fcmi.base.redaction import inert, redacted
from fcmi.workflow import lookups, paths
from fcmi.workflow.cluster.costs import print_plan
from fcmi.workflow.engine import Engine
from fcmi.workflow.workflow_run import WorkflowRun
from fcmi.workflow.paths import one_of
from fcmi.workflow.plan.variants import fingerprints

FCMI = WorkflowRun(ROOT, config, rules, Engine(workflow, logger))
PLAN, CONFIG, CLUSTER = FCMI.plan, FCMI.plan.config, FCMI.cluster
code, runner, changes, section = PLAN.plan_cache.code, FCMI.runner, FCMI.changes, FCMI.section

CONSTRAINTS = {
    "key": "[0-9a-f]{16}",
    "experiment": one_of(PLAN.points),
    "figure": one_of(PLAN.all_figures),
    "estimate": "bounds|corrected",
    "point": paths.POINT_NAME,
    **dict.fromkeys(["n", "pairs"], r"\d+"),
    **dict.fromkeys(["supersamples", "runs", "draws", "masks"], r"\d+-\d+"),
}


wildcard_constraints:
    **CONSTRAINTS,


# Snakemake deletes no output before its job starts. So the job can set aside a file of yours that
# lies in its way, and need not download again what it has.
outputflags:
    update,


def get_variant(wildcards):
    """An experiment, with its swept settings filled in, that uses the file with this key."""
    return PLAN.variant(wildcards.key)


def get_points(wildcards):
    """A point is an experiment at one n and one value of each sweep. It has one store."""
    return PLAN.points[wildcards.experiment]


def get_point(wildcards):
    """The point that the wildcards name or, if they name only the experiment, its last."""
    name = getattr(wildcards, "point", None)
    return PLAN.point(wildcards.experiment, name) if name else get_points(wildcards)[-1]


def get_trained(wildcards):
    """The point of a training job, whose `experiment` is followed by any swept values."""
    return PLAN.point(wildcards.experiment, int(wildcards.n))


def get_figure(wildcards):
    return PLAN.figure(wildcards.figure)


def for_each_point(pattern):
    """An input function: the file of this pattern for each point of the experiment."""
    return lambda w: [pattern.format(point=point.name, **w) for point in get_points(w)]


def unless_kept(files):
    """An input function of a store. One that is current but has no runs here is kept as it is."""
    return lambda w: [] if FCMI.is_kept(get_point(w)) else files(get_point(w))
