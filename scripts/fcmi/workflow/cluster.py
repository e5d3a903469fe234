"""The time, memory and GPU that each job asks of SLURM or of the user's own machine."""

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

from fcmi.runs.devices import drivers_gpus
from fcmi.workflow.config import Config
from fcmi.workflow.engine import Engine
from fcmi.workflow.variants import Variant

GPU_PLACES = "gpu_places"
START_MINUTES = 10
SAFETY_FACTOR, SLOWER_GPU = 3, 3
"""A job asks for so many times its expected time; and on a GPU, so many times that of an H100."""
EMBEDDING_SECONDS_A_ROW = {"cpu": 0.1, "gpu": 0.005}


def seconds_per_run(variant: Variant, n: int, gpu: bool) -> float:
    return variant.settings.learner.cost(variant.problem, n, gpu).seconds


def training_minutes(variant: Variant, n: int, runs: int, gpu: bool) -> int:
    seconds = runs * seconds_per_run(variant, n, gpu) * (SLOWER_GPU if gpu else 1)
    return START_MINUTES + int(SAFETY_FACTOR * seconds / 60)


def training_megabytes(variant: Variant, n: int, gpu: bool) -> int:
    """Memory for the libraries, a few float copies of the supersample, and the learner."""
    data = 2 * n * prod(variant.problem.shape) * 16 / 1e6
    own = variant.settings.learner.cost(variant.problem, n, gpu).megabytes
    return int((4000 if gpu else 2000) + data + own)


def on_attempt(attempt: int, first: float) -> int:
    """Each retry doubles what a job asks for."""
    return int(first) * 2 ** (attempt - 1)


def memory(base: int, per_input_mb: int = 0) -> Callable[..., int]:
    """A rule's `mem_mb`: `base`, and so much more for each MB of its inputs."""
    return lambda wildcards, input, attempt: on_attempt(
        attempt, base + per_input_mb * input.size_mb
    )


def embedding_minutes(variant: Variant, gpu: bool) -> int:
    seconds = (variant.pool.size or 0) * EMBEDDING_SECONDS_A_ROW["gpu" if gpu else "cpu"]
    return START_MINUTES + int(SAFETY_FACTOR * seconds / 60)


class Cluster:
    """Its methods give the `resources` of rules."""

    def __init__(self, config: Config, engine: Engine) -> None:
        self.config, self.slurm, self.engine = config, config.slurm, engine

    @cached_property
    def _has_local_gpus(self) -> bool:
        """Whether Snakemake counts the places on local GPUs, and starts no job without one."""
        return self.engine.runs_jobs_here and self.engine.has_limit(GPU_PLACES)

    @property
    def may_requeue(self) -> bool:
        """Whether this process is a cluster's job whose time the config caps."""
        return self.engine.is_cluster_job and bool(self.slurm.max_runtime)

    def limit_local_gpus(self) -> None:
        gpus = drivers_gpus() if self.config.device != "cpu" else []
        if gpus and not self.engine.has_limit(GPU_PLACES):
            self.engine.set_limit(GPU_PLACES, len(gpus) * self.config.jobs_per_gpu)

    def runtime(self, minutes: Callable[[Any], int] | int) -> Callable[..., int]:
        """A rule's `runtime`. Each retry doubles it, up to the config's `max_runtime`."""

        def asked(wildcards: Any, attempt: int) -> int:
            doubled = on_attempt(attempt, minutes(wildcards) if callable(minutes) else minutes)
            return min(doubled, self.slurm.max_runtime or doubled)

        return asked

    def for_cpu(self, minutes: int) -> dict[str, Any]:
        return {"runtime": self.runtime(minutes), **self._queue(lambda wildcards: False)}

    def for_either(
        self, wants_gpu: Callable[[Any], bool], minutes: Callable[[Any], int]
    ) -> dict[str, Any]:
        gpu = self.slurm.gpu
        resources = {"runtime": self.runtime(minutes), **self._queue(wants_gpu)}
        resources["gpu"] = lambda wildcards: int(wants_gpu(wildcards) and not gpu.gres)
        resources[GPU_PLACES] = lambda wildcards: (
            1 if wants_gpu(wildcards) and self._has_local_gpus else None
        )
        for name, value in (("gres", gpu.gres), ("gpu_model", gpu.model)):
            if value:
                resources[name] = _either(wants_gpu, value, None)
        return resources

    def _queue(self, wants_gpu: Callable[[Any], bool]) -> dict[str, Any]:
        """The partition and the account, from the config or else Snakemake's default resources."""
        resources = {}
        for key in ("partition", "account"):
            name = f"slurm_{key}"
            values = [getattr(queue, key) for queue in (self.slurm.gpu, self.slurm.cpu)]
            if any(values):
                default = self.engine.default_resource(name)
                resources[name] = _either(wants_gpu, *(value or default for value in values))
        return resources


def _either(wants_gpu: Callable[[Any], bool], if_so: Any, otherwise: Any) -> Callable[[Any], Any]:
    return lambda wildcards: if_so if wants_gpu(wildcards) else otherwise
