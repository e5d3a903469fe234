"""Rough time and memory of a job, for cluster requests and for the plan."""

from collections.abc import Callable
from math import prod

from fcmi.workflow.planning.points import Variant

START_MINUTES = 10
SAFETY_FACTOR = 3
EMBEDDING_SECONDS_A_ROW = {"cpu": 0.1, "gpu": 0.005}


def seconds_per_run(variant: Variant, n: int, gpu: bool) -> float:
    return variant.settings.learner.cost(variant.problem, n, gpu).seconds


def training_minutes(variant: Variant, n: int, runs: int, gpu: bool) -> int:
    return START_MINUTES + int(SAFETY_FACTOR * runs * seconds_per_run(variant, n, gpu) / 60)


def training_megabytes(variant: Variant, n: int, gpu: bool) -> int:
    """The libraries, a few float copies of the supersample, and what the learner needs."""
    data = 2 * n * prod(variant.problem.shape) * 16 / 1e6
    own = variant.settings.learner.cost(variant.problem, n, gpu).megabytes
    return int((4000 if gpu else 2000) + data + own)


def on_attempt(attempt: int, first: float) -> int:
    """Each retry doubles what a job asks for."""
    return int(first) * 2 ** (attempt - 1)


def memory(base: int, per_input_mb: int = 0) -> Callable[..., int]:
    """A rule's `mem_mb`."""
    return lambda wildcards, input, attempt: on_attempt(
        attempt, base + per_input_mb * input.size_mb
    )


def embedding_minutes(variant: Variant, gpu: bool) -> int:
    seconds = (variant.pool.size or 0) * EMBEDDING_SECONDS_A_ROW["gpu" if gpu else "cpu"]
    return START_MINUTES + int(SAFETY_FACTOR * seconds / 60)
