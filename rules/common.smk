import json
import re
import sys
from pathlib import Path

ROOT = Path(str(workflow.current_basedir.get_path_or_uri(secret_free=True))).parent
SCRIPTS = ROOT / "scripts"
sys.path.insert(0, str(SCRIPTS))

from snakemake.settings.types import DeploymentMethod

from fcmi.entry import span
from fcmi.errors import FcmiError
from fcmi.planning import cost
from fcmi.planning.fingerprint import fingerprint
from fcmi.planning.plan import Plan
from fcmi.training.learners import uses_trainer

try:
    PLAN = Plan(ROOT / "config", config, workflow.configfiles)
except FcmiError as error:
    sys.exit(f"Config error: {error}")

# These reach the commands as globals. As params, a change in one would rerun its rule.
USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = "python" if USES_CONDA else sys.executable
LOCATION = json.dumps(PLAN.config.model_dump(include={"data_dir", "mirror"}))
PLACEMENT = json.dumps(PLAN.config.model_dump(include={"device", "jobs_per_gpu", "cuda_graphs"}))


def one_of(names):
    return "|".join(map(re.escape, names))


wildcard_constraints:
    key="[0-9a-f]{16}",
    n=r"\d+",
    supersamples=r"\d+-\d+",
    runs=r"\d+-\d+",
    point=r"n\d+(\.v\d+)?",
    experiment=one_of(PLAN.points),


def code(script):
    """A param that changes when `script`, or what it imports, does something else."""
    return lambda wildcards: fingerprint(SCRIPTS, SCRIPTS / script)


def variant(wildcards):
    return PLAN.variant(wildcards.key)


def point(wildcards):
    return PLAN.point(wildcards.experiment, wildcards.point)


def memory(base, per_input_mb=0):
    """Megabytes that follow the size of the input, and double on each retry."""
    return lambda wildcards, input, attempt: int(base + per_input_mb * input.size_mb) * 2 ** (attempt - 1)


def minutes(base):
    return lambda wildcards, attempt: base * 2 ** (attempt - 1)


# Data. A params function that takes `output` is not watched for changes: the key in the path
# already stands for the settings, whichever experiment supplies them.


def pool_settings(wildcards, output):
    v = variant(wildcards)
    real = v.output == "values"
    return json.dumps({"data": v.data, "real": real, "seed": v.settings.seed, "checksum": v.pool.checksum})


def draw_settings(wildcards, output):
    v = variant(wildcards)
    return json.dumps({"seed": v.settings.seed, "gaussian": v.data.get("gaussian")})


def learner_settings(wildcards, output):
    return json.dumps(variant(wildcards).learner)


def pool_of(v):
    return [] if "gaussian" in v.data else [f"results/pools/{v.pool.key}.npz"]


# Training


def training_inputs(wildcards):
    """Ancient, as the run's key covers them all: remaking one must not retrain."""
    v, block = variant(wildcards), f"n{wildcards.n}/s{wildcards.supersamples}"
    return {
        "supersamples": ancient(f"results/supersamples/{v.draw_key}/{block}.npz"),
        "masks": ancient(f"results/masks/{v.draw_key}/{block}_r{wildcards.runs}.npz"),
        "weights": [ancient(f"results/weights/{v.weights_key}.safetensors")] if v.weights_key else [],
    }


def training_settings(wildcards, output):
    return json.dumps(variant(wildcards).training)


def experiment_name(wildcards, output):
    return variant(wildcards).name


def training_gpus(wildcards):
    return int(PLAN.config.device != "cpu" and uses_trainer(variant(wildcards).learner))


def training_memory(wildcards, attempt):
    megabytes = cost.training_megabytes(variant(wildcards), int(wildcards.n), training_gpus(wildcards))
    return megabytes * 2 ** (attempt - 1)


def training_minutes(wildcards, attempt):
    runs = len(span(wildcards.supersamples)) * len(span(wildcards.runs))
    first = cost.training_minutes(variant(wildcards), int(wildcards.n), runs, training_gpus(wildcards))
    return first * 2 ** (attempt - 1)
