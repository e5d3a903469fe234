"""What each job asks of SLURM, or of the machine's own GPUs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from fcmi.runs.devices import drivers_gpus
from fcmi.workflow.config.schema import Config
from fcmi.workflow.engine import Engine
from fcmi.workflow.planning.cost import on_attempt

GPU_PLACES = "gpu_places"


class Cluster:
    """Its methods give the `resources` of rules."""

    def __init__(self, config: Config, engine: Engine) -> None:
        self.config, self.slurm, self.engine = config, config.slurm, engine

    @cached_property
    def _has_local_gpus(self) -> bool:
        """If so, Snakemake knows their places, and starts no job that would wait for one."""
        return self.engine.runs_jobs_here and self.engine.has_limit(GPU_PLACES)

    def limit_local_gpus(self) -> None:
        gpus = drivers_gpus() if self.config.device != "cpu" else []
        if gpus and not self.engine.has_limit(GPU_PLACES):
            self.engine.set_limit(GPU_PLACES, len(gpus) * self.config.jobs_per_gpu)

    def runtime(self, minutes: Callable[[Any], int] | int) -> Callable[..., int]:
        """Each retry doubles it, up to the cap."""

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
        """What the config leaves out comes from Snakemake's default resources."""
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
