import sys
from pathlib import Path

ROOT = Path(workflow.snakefile).parents[1]
sys.path.insert(0, str(ROOT / "scripts"))

from fcmi.workflow import paths
from fcmi.workflow.cluster import memory
from fcmi.workflow.engine import Engine
from fcmi.workflow.invocation import Invocation
from fcmi.workflow.lookups import ExperimentJobs, FigureJobs, KeyedJobs, wildcard
from fcmi.workflow.paths import one_of

INVOCATION = Invocation(ROOT, Engine(workflow, logger))
PLAN, CONFIG, CLUSTER = INVOCATION.plan, INVOCATION.plan.config, INVOCATION.cluster
KEYED, EXPERIMENT, FIGURE = KeyedJobs(PLAN), ExperimentJobs(PLAN), FigureJobs(PLAN, ROOT)

# job("estimates.bounds", ...) calls `bounds` in scripts/fcmi/workflow/jobs/estimates.py, with these
# arguments and the rule's named inputs and outputs. An input with no name is only waited for.
job, section = INVOCATION.job, INVOCATION.section
RUN_JOB = "{params.job:q} 2> {log:q}"


wildcard_constraints:
    key="[0-9a-f]{16}",
    n=r"\d+",
    supersamples=r"\d+-\d+",
    runs=r"\d+-\d+",
    point=paths.POINT_NAME,
    estimate=one_of(paths.ESTIMATES),
    experiment=one_of(PLAN.points),
    figure=one_of(PLAN.all_figures),
