"""All that fcmi asks of a running Snakemake beyond its documented directives.

It only reads, apart from the limit on GPU jobs, the progress bar and three repairs. None of it is
a promise of Snakemake's, so tests/workflow/test_engine.py names each part.
"""

import inspect
import logging
import sys
from dataclasses import dataclass
from typing import Any

from snakemake.persistence import ParamsChange
from snakemake.resources import Resources
from snakemake.scheduling.job_scheduler import JobScheduler

from fcmi.base.progress import JobsBar
from fcmi.slurm import JobStates, pass_on_sigterm

Wildcards = Any

# Snakemake 9.27's `--list-changes params` lists each file that it compared, changed or not.
ParamsChange.__iter__ = lambda change: iter(change.files if change else ())


def correct_slurms_states() -> None:
    """Put `JobStates` between SLURM and its plugin, which has no setting for what that does."""
    if plugin := sys.modules.get("snakemake_executor_plugin_slurm"):
        query, check = plugin.query_job_status, plugin.Executor.check_active_jobs
        states, active = JobStates(), list[str]()

        def noting_ids(executor: Any, jobs: list[Any]) -> Any:
            active[:] = [job.external_jobid for job in jobs]
            return check(executor, jobs)

        async def corrected(command: str, logger: Any) -> tuple[Any, Any]:
            listed, seconds = await query(command, logger)
            found = states.corrected(listed, active, name=command.split()[-1])
            return found, None if found is None else seconds or 0.0

        vars(plugin)["query_job_status"], plugin.Executor.check_active_jobs = corrected, noting_ids


def pass_sigterm_to_jobs() -> None:
    """By default SLURM signals only a job's Snakemake, which would wait for the training to end."""
    wait_for_jobs = JobScheduler.exit_gracefully

    def handler(*arguments: Any) -> None:
        pass_on_sigterm("run_job.py")
        wait_for_jobs(*arguments)

    JobScheduler.exit_gracefully = handler


def with_cached_signature(function: Any) -> Any:
    """Store a function's signature on it, as Snakemake asks for that several times for each job."""
    function.__signature__ = inspect.signature(function)
    return function


@dataclass(frozen=True)
class Engine:
    """The fields are the Snakefile's globals of the same names."""

    workflow: Any
    logger: logging.Logger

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
    def forces_all(self) -> bool:
        return self.workflow.dag_settings.forceall

    @property
    def uses_storage(self) -> bool:
        """Whether jobs get their files from a storage plugin, and not from a shared folder."""
        storage = self.workflow.storage_settings
        is_shared = {"INPUT_OUTPUT", "PERSISTENCE"} <= {use.name for use in storage.shared_fs_usage}
        return storage.default_storage_provider is not None or not is_shared

    def cache_signatures(self) -> None:
        for rule in self.workflow.rules:
            for function in filter(inspect.isfunction, [*rule.input, *rule.params]):
                with_cached_signature(function)

    def is_output(self, file: str) -> bool:
        return any(rule.is_producer(file) for rule in self.workflow.rules)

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

    def show_progress_bar(self) -> None:
        """Show one bar in place of Snakemake's paragraph for each job."""
        for handler in self.logger.handlers:
            if getattr(handler, "stream", None) in (sys.stdout, sys.stderr):
                handler.addFilter(JobsBar())
