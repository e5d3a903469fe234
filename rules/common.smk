import json
import re
import sys
from pathlib import Path

import snakemake

ROOT = Path(workflow.snakefile).parents[1]
SCRIPTS = ROOT / "scripts"
sys.path.insert(0, str(SCRIPTS))

from snakemake.settings.types import DeploymentMethod

from fcmi.entry import span
from fcmi.errors import FcmiError
from fcmi.planning import cost
from fcmi.planning.figures import published_figures, theory_figures
from fcmi.planning.fingerprint import digest, fingerprint
from fcmi.planning.plan import Plan
from fcmi.training.learners import uses_trainer

try:
    PLAN = Plan(ROOT / "config", config, workflow.configfiles)
except FcmiError as error:
    sys.exit(f"Config error: {error}")

USES_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
PYTHON = "python" if USES_CONDA else sys.executable

THEORY = theory_figures(ROOT / "config")
ALL_FIGURES = [*PLAN.figures, *THEORY]
OFFLINE_FIGURES = [
    name
    for name in ALL_FIGURES
    if name in THEORY or not PLAN.figures[name].needs_download(Path(PLAN.config.data_dir))
]
PUBLISHED = sorted(published_figures(ROOT / "config") & PLAN.figures.keys())
COMPARED = [name for name in PUBLISHED if name in OFFLINE_FIGURES]
REPRODUCED = [
    f"{name}.{kind}"
    for name, f in PLAN.figures.items()
    if f.figure.experiment.startswith(("mnist", "gauss"))
    for kind in ("csv", "png", "provenance.json")
]
REPRODUCED += [
    f"comparison/{file}" for file in REPRODUCED if file.removesuffix(".csv") in PUBLISHED
]
REPRODUCED += ["comparison/fig1a.png"]

if workflow.is_main_process:
    hint = (
        "" if PLAN.config.preset == "paper" else " (reduced runs; preset=paper is the full scale)"
    )
    logger.info(f"Preset: {PLAN.config.preset}{hint}")


def one_of(names):
    return "|".join(map(re.escape, names))


wildcard_constraints:
    key="[0-9a-f]{16}",
    n=r"\d+",
    supersamples=r"\d+-\d+",
    runs=r"\d+-\d+",
    point=r"n\d+(\.v\d+)?",
    experiment=one_of(PLAN.points),
    figure=one_of(ALL_FIGURES),


# Snakemake reruns a job when a param changes, unless the param's function takes `output`. So those
# that must rerun nothing take it: paths, devices, and settings that a key in the path stands for.


def program(script, python=PYTHON):
    return lambda wildcards, output: [python, str(SCRIPTS / script)]


def unwatched(*keys):
    return lambda wildcards, output: PLAN.config.model_dump_json(include=set(keys))


def code(script):
    """A param that changes when `script`, or what it imports, does something else."""
    return lambda wildcards: fingerprint(SCRIPTS, SCRIPTS / script)


def variant(wildcards):
    return PLAN.variant(wildcards.key)


def point(wildcards):
    return PLAN.point(wildcards.experiment, wildcards.point)


def on_attempt(attempt, first):
    """Each retry doubles what a job asks for."""
    return int(first) * 2 ** (attempt - 1)


def memory(base, per_input_mb=0):
    return lambda wildcards, input, attempt: on_attempt(
        attempt, base + per_input_mb * input.size_mb
    )


def minutes(base):
    return lambda wildcards, attempt: on_attempt(attempt, base)


# Data


def pool_settings(wildcards, output):
    v = variant(wildcards)
    real = v.output == "values"
    return json.dumps(
        {"data": v.data, "real": real, "seed": v.settings.seed, "checksum": v.pool.checksum}
    )


def draw_settings(wildcards, output):
    v = variant(wildcards)
    return json.dumps({"seed": v.settings.seed, "gaussian": v.data.get("gaussian")})


def learner_settings(wildcards, output):
    return json.dumps(variant(wildcards).learner)


def pool_of(v):
    return [] if "gaussian" in v.data else [f"results/pools/{v.pool.key}.npz"]


# Training


def training_inputs(wildcards):
    """Not ancient(): with that, Snakemake 9.27 skips all that follows an interrupted input job."""
    v, block = variant(wildcards), f"n{wildcards.n}/s{wildcards.supersamples}"
    return {
        "supersamples": f"results/supersamples/{v.draw_key}/{block}.npz",
        "masks": f"results/masks/{v.draw_key}/{block}_r{wildcards.runs}.npz",
        "weights": [f"results/weights/{v.weights_key}.safetensors"] if v.weights_key else [],
    }


def training_settings(wildcards, output):
    return json.dumps(variant(wildcards).training)


def experiment_name(wildcards, output):
    return variant(wildcards).name


def training_gpus(wildcards):
    return int(PLAN.config.device != "cpu" and uses_trainer(variant(wildcards).learner))


def training_memory(wildcards, attempt):
    megabytes = cost.training_megabytes(
        variant(wildcards), int(wildcards.n), training_gpus(wildcards)
    )
    return on_attempt(attempt, megabytes)


def training_minutes(wildcards, attempt):
    runs = len(span(wildcards.supersamples)) * len(span(wildcards.runs))
    first = cost.training_minutes(
        variant(wildcards), int(wildcards.n), runs, training_gpus(wildcards)
    )
    return on_attempt(attempt, first)


# Tables and figures


def as_json(values):
    return [json.dumps(value) for value in values]


def points(wildcards):
    return PLAN.points[wildcards.experiment]


def last_point(wildcards):
    """At the largest n and, in a sweep, the last value."""
    return points(wildcards)[-1]


def last_point_title(wildcards):
    where = ", ".join(f"{key} = {value}" for key, value in last_point(wildcards).position.items())
    return f"{wildcards.experiment}, {where}"


def picture_pool(wildcards):
    v = last_point(wildcards).variant
    if len(v.pool.shape) not in (2, 3):
        raise FcmiError(f"{v.name} has no images. Its table is results/leaks/{v.name}.csv")
    return pool_of(v)


def planned(wildcards):
    return PLAN.figures[wildcards.figure]


def figure_points(wildcards):
    return [] if wildcards.figure in THEORY else planned(wildcards).points


def layout(wildcards):
    return (
        THEORY[wildcards.figure]["layout"]
        if wildcards.figure in THEORY
        else planned(wildcards).layout
    )


def caption(wildcards):
    """For the report, with all punctuation escaped: reStructuredText would read it as markup."""
    text = "{title}. {note} {warning}".format_map({"warning": ""} | layout(wildcards))
    return re.sub(r"([^A-Za-z0-9 ])", r"\\\1", " ".join(text.split()))


# Audit


def about_figure(wildcards):
    name = wildcards.figure
    stages = (
        ["compute_theory"] if name in THEORY else ["merge_runs", "estimate_bounds", "select_series"]
    )
    about = {
        "figure": name,
        "preset": PLAN.config.preset,
        "reduced": name not in THEORY and planned(wildcards).reduced,
        "declaration": THEORY.get(name) or planned(wildcards).figure.plain(),
        "code": {stage: code(f"{stage}.py")(wildcards) for stage in [*stages, "draw_figure"]},
        "snakemake": snakemake.__version__,
        "runs": [p.run_folder for p in figure_points(wildcards)],
    }
    return json.dumps(about)


def planned_points(wildcards):
    """Guesses are for a GPU only if the config insists on one."""
    gpu = PLAN.config.device == "cuda"
    return as_json(
        {
            "experiment": name,
            "name": p.name,
            "folder": p.run_folder,
            "supersamples": p.supersamples,
            "masks": p.variant.settings.masks,
            "seconds": cost.seconds_per_run(p.variant, p.n, gpu),
        }
        for name, own in PLAN.points.items()
        for p in own
    )


def graph_target(wildcards):
    return f"figures/{wildcards.figure}.pdf" if "figure" in wildcards.keys() else "all_figures"


def workflow_fingerprint(wildcards):
    """Changes with the rules, or with the files that the figures call for."""
    rules = [path.read_text() for path in sorted((ROOT / "rules").glob("*.smk"))]
    return digest(
        [rules, ALL_FIGURES, [p.run_files() for own in PLAN.points.values() for p in own]]
    )


def reproduced_file(wildcards):
    if PLAN.config.preset != "paper":
        raise FcmiError("results/reproduction needs --configfile config/reproduction.yaml")
    return f"figures/{wildcards.file}"
