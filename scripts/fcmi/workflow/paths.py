"""The paths that the plan and the jobs must know. The rules spell out their own."""

import re
from collections.abc import Iterable
from pathlib import Path

from fcmi.base.files import digest
from fcmi.base.records import Record

# Under a key, which is a digest of all that decides the content.
POOL = "results/pools/{key}.npz"
WEIGHTS = "results/weights/{key}.safetensors"
MODEL = "results/models/{key}"
FEATURES = "results/features/{key}.npz"
SUPERSAMPLES = "results/supersamples/{key}/n{n}/pairs_s{supersamples}.npz"
MASKS = "results/masks/{key}/n{n}/s{supersamples}_r{runs}.npz"
ALL_RUNS = Path("results/runs")
RUN_FOLDER = "results/runs/{key}/n{n}"
TURNS = "results/runs/{key}/n{n}/last_replayed.json"

# Under a name.
MARKER = "results/trained/{experiment}/n{n}/s{supersamples}_r{runs}.done"
"""A training job's output. It names the run file, which Snakemake thus never deletes."""
STORE = "results/stores/{experiment}/{point}.nc"
CURVES = "results/curves/{experiment}/{key}.csv"
AUDIT_ROW = "results/audits/{experiment}/{point}.csv"
SET_ASIDE = Path("results/set_aside")

# These hold no result, so they lie with Snakemake's own files. Even a dry run writes these.
PLAN_CACHE = ".snakemake/fcmi/plan_cache/{key}.json"
SETTINGS = ".snakemake/fcmi/settings/{key}.json"
READS = ".snakemake/fcmi/reads/{subject}"
# Each has a folder of its own: Snakemake lists a folder once, and would miss a file written later.
STAMP = ".snakemake/fcmi/stamps/{name}/stamp.txt"
CHECK = ".snakemake/fcmi/checks/{experiment}/{point}.json"
REPLAY = ".snakemake/fcmi/replays/{purpose}/{experiment}/n{n}/replay.json"


def one_of(names: Iterable[str]) -> str:
    """A wildcard's constraint. With no names, nothing fits it."""
    return "|".join(map(re.escape, names)) or "(?!)"


def is_literal(file: str) -> bool:
    """Whether it can be an input: Snakemake would find no wildcard or path variable in it."""
    return not {"{", "}", "<"} & {*file}


class Curves(Record):
    """What one job estimates of a few stores, for the figures that show just that."""

    experiment: str
    points: tuple[str, ...]
    results: tuple[tuple[str, ...], ...]
    """The quantity, scope and estimator of each."""
    own: dict[str, str]
    """The user's own bound that they are of, if any, with the name of its function."""
    every_epoch: bool
    epochs: tuple[int, ...] | None = None
    """The only epochs to estimate. Without these or `every_epoch`, it is the last."""

    @property
    def key(self) -> str:
        return digest(self.plain())


def spans(count: int, size: int) -> list[str]:
    """The numbers below `count`, in blocks such as `0-2` and `3-5`."""
    return [f"{start}-{min(start + size, count) - 1}" for start in range(0, count, size)]


def span(text: str) -> range:
    """The numbers that a wildcard such as `3-5` stands for: 3, 4 and 5."""
    first, last = map(int, text.split("-"))
    return range(first, last + 1)
