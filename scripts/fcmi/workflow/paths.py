"""Where everything lies under results/. Rules take these patterns, and the plan fills them in."""

import re
from collections.abc import Iterable
from pathlib import Path

RESULTS = Path("results")

# Under a key, which is a digest of all that decides the content.
POOL = "results/pools/{key}.npz"
WEIGHTS = "results/weights/{key}.safetensors"
MODEL = "results/models/{key}"
FEATURES = "results/features/{key}.npz"
SUPERSAMPLE_FOLDER = "results/supersamples/{key}/n{n}"
SUPERSAMPLES = SUPERSAMPLE_FOLDER + "/s{supersamples}.npz"
MASKS = "results/masks/{key}/n{n}/s{supersamples}_r{runs}.npz"
ALL_RUNS = Path("results/runs")
RUN_FOLDER = "results/runs/{key}/n{n}"
RUNS = RUN_FOLDER + "/s{supersamples}_r{runs}.npz"
BENCHMARK = "results/benchmarks/{key}/n{n}/s{supersamples}_r{runs}.tsv"

# Under a name. An `estimate` is `bounds`, for the plug-in, or `corrected`.
EMBEDDED = "results/embedded/{experiment}.npz"
STORE = "results/stores/{experiment}/{point}.nc"
POINT_TABLE = "results/{estimate}/{experiment}/{point}.csv"
POINT_TEXT = "results/{estimate}/{experiment}/{point}.txt"
TABLE = "results/{estimate}/{experiment}.csv"
CONVERGENCE = "results/diagnostics/{experiment}/masks.csv"
PAIRS = "results/diagnostics/{experiment}/pairs.csv"
LEAKS = "results/leaks/{experiment}.csv"
SUBGROUPS = "results/subgroups/{experiment}/{by}.csv"
STUDY_ROW = "results/studies/{experiment}/{point}.csv"
STUDY = "results/studies/{experiment}.csv"
AUDIT_ROW = "results/audits/{experiment}/{point}.csv"
AUDIT_TEXT = "results/audits/{experiment}/{point}.txt"
AUDIT_EXAMPLES = "results/audits/{experiment}/examples/{point}.csv"
AUDIT_ROC = "results/audits/{experiment}/roc/{point}.csv"
AUDIT = "results/audits/{experiment}.csv"
REPRODUCED = "results/reproduction/{file}"

RECIPE_NOTE = "results/recipes/{output}.json"
SUPERSEDED = Path("results/superseded")

# Kept only to save time, so they lie with Snakemake's own files. Even a dry run writes these.
FINDING = ".snakemake/fcmi/findings/{key}.json"
RECIPE = ".snakemake/fcmi/{digest}/recipe.json"
"""Each in a folder of its own, as Snakemake lists a folder only once."""

OF_A_POINT = (
    STORE,
    POINT_TABLE,
    POINT_TEXT,
    STUDY_ROW,
    AUDIT_ROW,
    AUDIT_TEXT,
    AUDIT_EXAMPLES,
    AUDIT_ROC,
)
ESTIMATES = ("bounds", "corrected")
POINT_NAME = r"n\d+(\.v\d+)*"


def one_of(names: Iterable[str]) -> str:
    """A wildcard's constraint. With no names, nothing fits it."""
    return "|".join(map(re.escape, names)) or "(?!)"


def log(name: str) -> str:
    return f"results/logs/{name}.log"


def is_keyed(file: str) -> bool:
    """Whether the file's name already says what it holds."""
    patterns = (POOL, WEIGHTS, MODEL, FEATURES, SUPERSAMPLES, MASKS, RUNS)
    return file.startswith(tuple(pattern.partition("{")[0] for pattern in patterns))


def existing(pattern: str, **wildcards: str) -> list[Path]:
    """The files that fit a pattern. Its wildcards may be globs."""
    return sorted(Path().glob(pattern.format(**wildcards)))
