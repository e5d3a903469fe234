"""All that fcmi asks of a running Snakemake beyond its documented directives.

None of it is a promise of Snakemake's, so tests/workflow/test_engine.py names each part.
"""

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from snakemake.io import apply_wildcards
from snakemake.resources import Resources
from snakemake_interface_logger_plugins.common import LogEvent
from tqdm import tqdm

Wildcards = Any
REDIRECTED_EVERY_SECONDS = 30


@dataclass(frozen=True)
class Engine:
    """The fields are the Snakefile's globals of the same names."""

    workflow: Any
    logger: logging.Logger

    @property
    def config(self) -> dict[str, Any]:
        return self.workflow.config

    @property
    def config_files(self) -> list[str]:
        """The config's files, in rising order of priority."""
        given = list(self.workflow.config_settings.configfiles)
        return [file for file in self.workflow.configfiles if file not in given] + given

    @property
    def config_arguments(self) -> list[str]:
        """Each `KEY=VALUE` of `--config`, as it was typed."""
        return list(self.workflow.config_settings.config_args or ())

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
    def will_run_jobs(self) -> bool:
        """False for a dry run, a report, a graph or a deletion. It is known only after parsing."""
        return self.workflow.executor_plugin is not None and not self.workflow.dryrun

    @property
    def runs_jobs_here(self) -> bool:
        return self.is_main and self.workflow.local_exec

    def has_limit(self, resource: str) -> bool:
        return resource in self.workflow.global_resources

    def set_limit(self, resource: str, amount: int) -> None:
        self.workflow.register_resource(resource, amount)

    def default_resource(self, name: str) -> Any:
        """The value that a profile or --default-resources gives a resource, or None."""
        defaults = Resources.from_mapping(self.workflow.resource_settings.default_resources or {})
        if name not in defaults:
            return None
        resource = defaults[name]
        if resource.is_evaluable():
            job: dict[str, Any] = {"input": [], "attempt": 1, "threads": 1, "rulename": ""}
            resource = resource.evaluate({}, **job, async_run=None)
        return resource.value

    def rules_with(self, param: str) -> Iterator["Rule"]:
        """The rules that have a param of this name."""
        return (Rule(rule) for rule in self.workflow.rules if rule.params.get(param))

    def show_progress_bar(self) -> None:
        """Show one bar in place of Snakemake's paragraph for each job."""
        for handler in self.logger.handlers:
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                handler.addFilter(_ProgressBar())


class Rule:
    """A rule as it was declared, before any input is added."""

    def __init__(self, rule: Any) -> None:
        self._rule, self._inputs = rule, list(rule.input)
        self.name: str = rule.name
        self.params = rule.params

    def inputs(self, wildcards: Wildcards) -> list[str]:
        return _files(self._inputs, wildcards)

    def outputs(self, wildcards: Wildcards) -> list[str]:
        return _files(list(self._rule.output), wildcards)

    def add_input(self, name: str, lookup: Callable[[Wildcards], str]) -> None:
        self._rule.set_input(**{name: lookup})


def _files(item: Any, wildcards: Mapping[str, str]) -> list[str]:
    """The names that an input or output of a rule stands for in one job."""
    if isinstance(item, list):
        return [file for part in item for file in _files(part, wildcards)]
    if isinstance(item, str):
        return [apply_wildcards(str(item), dict(wildcards.items()))]
    found = item(wildcards)
    return [str(file) for file in ([found] if isinstance(found, str) else found)]


class _ProgressBar(logging.Filter):
    """A console's filter that lets through only warnings, errors and the last words."""

    def __init__(self) -> None:
        super().__init__()
        self.bar: tqdm[Any] | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if getattr(record, "event", None) == LogEvent.PROGRESS:
            self._show(vars(record)["done"], vars(record)["total"])
        is_last = str(record.msg).startswith(("Nothing to be done", "Complete log"))
        if is_last or record.levelno >= logging.WARNING:
            if self.bar:
                self.bar.clear()
            return True
        return False

    def _show(self, done: int, total: int) -> None:
        if self.bar is None:
            self.bar = tqdm(
                total=total,
                smoothing=0,
                mininterval=0.1 if sys.stderr.isatty() else REDIRECTED_EVERY_SECONDS,
                bar_format="{bar} {n} of {total} jobs, {elapsed} so far, about {remaining} left",
            )
        self.bar.update(done - self.bar.n)
        if done == total:
            self.bar.close()
            self.bar = None
