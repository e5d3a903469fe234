import sys
from pathlib import Path

ROOT = Path(workflow.snakefile).parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from fcmi.planning.cost import memory
from fcmi.planning.invocation import Invocation
from fcmi.planning.lookups import ExperimentJobs, FigureJobs, KeyedJobs, one_of
from fcmi.planning.upkeep import POINT
from fcmi.records import as_json

INVOCATION = Invocation(ROOT, workflow, rules, logger)
program, code, recipe = INVOCATION.program, INVOCATION.code, INVOCATION.recipe

PLAN, CLUSTER = INVOCATION.plan, INVOCATION.cluster
KEYED = KeyedJobs(PLAN, is_cluster_job=workflow.remote_exec)
EXPERIMENT, FIGURE = ExperimentJobs(PLAN), FigureJobs(PLAN, ROOT)


wildcard_constraints:
    key="[0-9a-f]{16}",
    n=r"\d+",
    supersamples=r"\d+-\d+",
    runs=r"\d+-\d+",
    point=POINT,
    estimate="bounds|corrected",
    experiment=one_of(PLAN.points),
    figure=one_of(PLAN.all_figures),
