"""Where everything lies under results/. Rules take these patterns, and the plan fills them in."""

import re
from collections.abc import Iterable
from pathlib import Path

from fcmi.files import digest
from fcmi.records import Record

RESULTS = Path("results")

# Under a key, which is a digest of all that decides the content.
POOL = "results/pools/{key}.npz"
WEIGHTS = "results/weights/{key}.safetensors"
MODEL = "results/models/{key}"
FEATURES = "results/features/{key}.npz"
SUPERSAMPLE_FOLDER = "results/supersamples/{key}/n{n}"
SUPERSAMPLES = SUPERSAMPLE_FOLDER + "/pairs_s{supersamples}.npz"
MASKS = "results/masks/{key}/n{n}/s{supersamples}_r{runs}.npz"
ALL_RUNS = Path("results/runs")
RUN_FOLDER = "results/runs/{key}/n{n}"
MARKER = RUN_FOLDER + "/s{supersamples}_r{runs}.done"
"""A training job's output. It names the run file, which Snakemake thus never deletes."""
BENCHMARK = "results/benchmarks/{key}/n{n}/s{supersamples}_r{runs}.tsv"

# Under a name. An `estimate` is `bounds`, for the plug-in, or `corrected`.
EMBEDDED = "results/embedded/{experiment}.npz"
STORE = "results/stores/{experiment}/{point}.nc"
POINT_TABLE = "results/{estimate}/{experiment}/{point}.csv"
POINT_TEXT = "results/{estimate}/{experiment}/{point}.txt"
TABLE = "results/{estimate}/{experiment}.csv"
CURVES = "results/curves/{experiment}/{key}.csv"
"""The few estimates that a figure shows. The key stands for the list of them."""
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
POINT_REPORT = "results/reports/{experiment}/{point}.html"
REPORT = "results/reports/{experiment}.html"
REPRODUCED = "results/reproduction/{file}"

RECEIPT = "results/recipes/{output}.json"
SUPERSEDED = Path("results/superseded")

# These hold no result, so they lie with Snakemake's own files. Even a dry run writes these.
FINDING = ".snakemake/fcmi/findings/{key}.json"
ARGUMENT = ".snakemake/fcmi/arguments/{key}.json"
OUTDATED = ".snakemake/fcmi/outdated"
"""Written anew by each invocation, so any job that has it as an input is redone."""

OF_A_POINT = (
    STORE,
    POINT_TABLE,
    POINT_TEXT,
    STUDY_ROW,
    AUDIT_ROW,
    AUDIT_TEXT,
    AUDIT_EXAMPLES,
    AUDIT_ROC,
    POINT_REPORT,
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
    patterns = (POOL, WEIGHTS, MODEL, FEATURES, SUPERSAMPLES, MASKS, MARKER)
    return file.startswith(tuple(pattern.partition("{")[0] for pattern in patterns))


def existing(pattern: str, **wildcards: str) -> list[Path]:
    """The files that fit a pattern. Its wildcards may be globs."""
    return sorted(Path().glob(pattern.format(**wildcards)))


class Division(Record):
    """How the runs of one store are divided among jobs, and so among files.

    A job is given this in place of the files' names, which could be too many for a command line.
    """

    run_key: str
    draw_key: str
    n: int
    supersamples: int
    supersamples_per_job: int
    masks: int
    masks_per_job: int

    def supersample_files(self) -> list[str]:
        return [
            SUPERSAMPLES.format(key=self.draw_key, n=self.n, supersamples=supersamples)
            for supersamples in _spans(self.supersamples, self.supersamples_per_job)
        ]

    def markers(self) -> list[str]:
        return [
            MARKER.format(key=self.run_key, n=self.n, supersamples=supersamples, runs=runs)
            for supersamples in _spans(self.supersamples, self.supersamples_per_job)
            for runs in _spans(self.masks, self.masks_per_job)
        ]


class Curves(Record):
    """What one job estimates of a few stores, for the figures that show just that."""

    experiment: str
    points: tuple[str, ...]
    results: tuple[tuple[str, ...], ...]
    """The quantity, scope and estimator of each."""
    own: dict[str, str]
    """The user's own bound that they are of, if any, with the name of its function."""
    every_epoch: bool

    @property
    def key(self) -> str:
        return digest(self.plain())


def _spans(count: int, size: int) -> list[str]:
    return [f"{start}-{min(start + size, count) - 1}" for start in range(0, count, size)]


def span(text: str) -> range:
    """The numbers that a wildcard such as `3-5` stands for: 3, 4 and 5."""
    first, last = map(int, text.split("-"))
    return range(first, last + 1)
