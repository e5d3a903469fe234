import sys
from pathlib import Path

ROOT = Path(workflow.snakefile).parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from fcmi.records import as_json
from fcmi.workflow import paths
from fcmi.workflow.engine import Engine, unwatched
from fcmi.workflow.invocation import Invocation
from fcmi.workflow.lookups.experiments import ExperimentJobs
from fcmi.workflow.lookups.figures import FigureJobs
from fcmi.workflow.lookups.keyed import KeyedJobs
from fcmi.workflow.paths import one_of
from fcmi.workflow.planning.cost import memory

ENGINE = Engine(workflow, rules, logger)
INVOCATION = Invocation(ROOT, ENGINE)
program, code, recipe = INVOCATION.program, INVOCATION.code, INVOCATION.recipe

PLAN, CLUSTER = INVOCATION.plan, INVOCATION.cluster
KEYED = KeyedJobs(PLAN, is_cluster_job=ENGINE.is_cluster_job)
EXPERIMENT, FIGURE = ExperimentJobs(PLAN), FigureJobs(PLAN, ROOT)


wildcard_constraints:
    key="[0-9a-f]{16}",
    n=r"\d+",
    supersamples=r"\d+-\d+",
    runs=r"\d+-\d+",
    point=paths.POINT_NAME,
    estimate=one_of(paths.ESTIMATES),
    experiment=one_of(PLAN.points),
    figure=one_of(PLAN.all_figures),
