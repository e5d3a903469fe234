"""All that fcmi asks of a running Snakemake beyond its documented directives.

None of it is a promise of Snakemake's, so tests/workflow/test_engine.py names each part.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from snakemake.common import NOTHING_TO_BE_DONE_MSG
from snakemake.resources import Resources

Wildcards = Any


@dataclass(frozen=True)
class Unwatched:
    """A param whose change reruns nothing: a path, a device, or a setting that a key stands for.

    Snakemake leaves a param out of its comparison if the function takes `input`.
    """

    of_job: Callable[[Wildcards, Any], Any]

    def __call__(self, wildcards: Wildcards, input: Any) -> Any:
        return self.of_job(wildcards, input)


def unwatched(lookup: Callable[[Wildcards], Any]) -> Unwatched:
    return Unwatched(lambda wildcards, input: lookup(wildcards))


@dataclass(frozen=True)
class DeclaredJob:
    command: str
    inputs: list[str]
    outputs: list[str]
    watched_params: list[Any]


@dataclass(frozen=True)
class Engine:
    """The fields are the Snakefile's globals of the same names."""

    workflow: Any
    rules: Any
    logger: logging.Logger

    @property
    def config(self) -> dict[str, Any]:
        return self.workflow.config

    @property
    def config_files(self) -> list[str]:
        return self.workflow.configfiles

    @property
    def uses_conda(self) -> bool:
        methods = self.workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def is_main(self) -> bool:
        """Whether the user started this process. Every cluster job parses the Snakefile too."""
        return self.workflow.is_main_process

    @property
    def is_cluster_job(self) -> bool:
        return self.workflow.remote_exec

    @property
    def is_dry_run(self) -> bool:
        return self.workflow.output_settings.dryrun

    @property
    def will_run_jobs(self) -> bool:
        """Known only once the Snakefile is parsed. Not so for a report, a graph or a deletion."""
        return self.workflow.executor_plugin is not None and not self.workflow.dryrun

    @property
    def runs_jobs_here(self) -> bool:
        return self.is_main and self.workflow.local_exec

    def has_limit(self, resource: str) -> bool:
        return resource in self.workflow.global_resources

    def set_limit(self, resource: str, amount: int) -> None:
        self.workflow.register_resource(resource, amount)

    def default_resource(self, name: str) -> Any:
        """From a profile or --default-resources, where it is held as an expression of the job."""
        defaults = Resources.from_mapping(self.workflow.resource_settings.default_resources or {})
        if name not in defaults:
            return None
        resource = defaults[name]
        if resource.is_evaluable():
            job: dict[str, Any] = {"input": [], "attempt": 1, "threads": 1, "rulename": ""}
            resource = resource.evaluate({}, **job, async_run=None)
        return resource.value

    def declared_job(self, name: str, wildcards: Mapping[str, str], less: str) -> DeclaredJob:
        """A job of the rule `name`, whose inputs must all be named, without the input `less`."""
        rule = getattr(self.rules, name)
        inputs = [item for key, item in rule.input.items() if key != less]
        return DeclaredJob(
            command=rule.rule.shellcmd,
            inputs=_files(inputs, wildcards),
            outputs=_files(rule.output, wildcards),
            watched_params=[
                param(wildcards) if callable(param) else param
                for param in rule.params
                if not isinstance(param, Unwatched)
            ],
        )


def _files(item: Any, wildcards: Mapping[str, str]) -> list[str]:
    """The names that an input or output of a rule stands for in one job."""
    if isinstance(item, str):
        return [str.format(item, **dict(wildcards.items()))]
    if isinstance(item, list):
        return [file for part in item for file in _files(part, wildcards)]
    found = item(wildcards)
    return [str(file) for file in ([found] if isinstance(found, str) else found)]


def jobs_done(record: logging.LogRecord) -> tuple[int, int] | None:
    """How many of how many, if the record reports progress."""
    if hasattr(record, "done") and hasattr(record, "total"):
        return record.done, record.total
    return None


def is_last_word(record: logging.LogRecord) -> bool:
    """Whether it says that there was nothing to do, or where the log is."""
    return record.msg is NOTHING_TO_BE_DONE_MSG or record.funcName == "logfile_hint"
