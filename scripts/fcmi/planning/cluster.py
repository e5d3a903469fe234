"""What each job asks of SLURM, or of the machine's own GPUs."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from fcmi.planning.cost import on_attempt
from fcmi.planning.schema import Config
from fcmi.runs.devices import drivers_gpus

GPU_PLACES = "gpu_places"


class Cluster:
    """Its methods give the `resources` of rules."""

    def __init__(self, config: Config, workflow: Any) -> None:
        self.config, self.slurm, self.workflow = config, config.slurm, workflow

    @cached_property
    def _has_local_gpus(self) -> bool:
        """If so, Snakemake knows their places, and starts no job that would wait for one."""
        is_local = self.workflow.is_main_process and self.workflow.local_exec
        return bool(is_local and GPU_PLACES in self.workflow.global_resources)

    def limit_local_gpus(self) -> None:
        gpus = drivers_gpus() if self.config.device != "cpu" else []
        if gpus and GPU_PLACES not in self.workflow.global_resources:
            self.workflow.register_resource(GPU_PLACES, len(gpus) * self.config.jobs_per_gpu)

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
        defaults, resources = self.workflow.resource_settings._parsed_default_resources, {}
        for key in ("partition", "account"):
            name, values = (
                f"slurm_{key}",
                [getattr(q, key) for q in (self.slurm.gpu, self.slurm.cpu)],
            )
            if any(values):
                default = _constant(defaults[name]) if name in defaults else None
                resources[name] = _either(wants_gpu, *(value or default for value in values))
        return resources


def _either(wants_gpu: Callable[[Any], bool], if_so: Any, otherwise: Any) -> Callable[[Any], Any]:
    return lambda wildcards: if_so if wants_gpu(wildcards) else otherwise


def _constant(resource: Any) -> Any:
    """The value of a default resource, which Snakemake holds as an expression of the job."""
    return (
        resource.evaluate({}, input=[], attempt=1, threads=1, rulename="", async_run=None).value
        if resource.is_evaluable()
        else resource.value
    )
