"""One invocation of Snakemake: its plan, and what every rule needs from it."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError, naming_missing_packages
from fcmi.workflow import paths, upkeep
from fcmi.workflow.engine import Engine, Unwatched, Wildcards
from fcmi.workflow.jobs.recipes import Recipe
from fcmi.workflow.lookups.cluster import Cluster
from fcmi.workflow.notes import write_note
from fcmi.workflow.planning.findings import Findings
from fcmi.workflow.planning.plan import Plan
from fcmi.workflow.planning.stores import stands_without_its_runs
from fcmi.workflow.progress import show_a_bar


class Invocation:
    def __init__(self, root: Path, engine: Engine) -> None:
        """`root` holds the Snakefile."""
        self.root, self.engine = root, engine
        self.python = "python" if engine.uses_conda else sys.executable
        findings = Findings(keep=_keep_if_possible if engine.is_main else None)
        try:
            with naming_missing_packages():
                self.plan = Plan(root / "config", engine.config, engine.config_files, findings)
        except (FcmiError, OSError) as error:
            sys.exit(f"Config error: {error}")
        self.cluster = Cluster(self.plan.config, engine)
        self._is_prepared = False
        self._tidied: set[str] = set()
        if engine.is_main:
            self._announce()
            if self.plan.config.progress_bar:
                show_a_bar(engine.logger)
            self.cluster.limit_local_gpus()

    def _announce(self) -> None:
        preset = self.plan.config.preset
        hint = "" if preset == "paper" else " (reduced runs; preset=paper is the full scale)"
        self.engine.logger.info(f"Preset: {preset}{hint}")
        for warning in sorted({variant.adoption.warning for variant in self.plan.variants} - {""}):
            self.engine.logger.warning(f"Warning: {warning}")

    def program(
        self, script: str, python: str | None = None, flags: Sequence[str] = ()
    ) -> Unwatched:
        """A param that holds the start of a job's command.

        It ends in a flag for the job's recipe, and for each input in `flags` that the job has.
        """

        def command(wildcards: Wildcards, input: Any) -> list[str]:
            given = [
                f"--{name}={input.get(name)}" for name in ("recipe", *flags) if input.get(name)
            ]
            return [python or self.python, str(self.root / "scripts" / script), *given]

        return Unwatched(command)

    def code(self, script: str) -> Callable[[Wildcards], str]:
        """A param that changes when `script`, or what it imports, does something else."""
        return lambda wildcards: self.plan.code(script)

    def recipe(self, rule: str) -> Callable[[Wildcards], str]:
        """An input that has the rule's job redone if its outputs were made in another way."""

        def file(wildcards: Wildcards) -> str:
            job = self.engine.declared_job(rule, wildcards, less="recipe")
            recipe = Recipe.of_job([job.command, job.watched_params], job.inputs, job.outputs)
            if self.engine.is_main:
                self._prepare_results()
                if rule == "store":
                    self._tidy(wildcards.experiment)
                recipe.write(redo=not (recipe.was_followed() or self._vouched(rule, wildcards)))
            return recipe.file

        return file

    def _vouched(self, rule: str, wildcards: Wildcards) -> bool:
        return rule == "store" and stands_without_its_runs(
            self.plan.point(wildcards.experiment, wildcards.point)
        )

    def _prepare_results(self) -> None:
        """Once, when the first result is asked for: Snakemake has then looked at no input yet."""
        if self._is_prepared or self.engine.is_dry_run:
            return
        self._is_prepared = True
        upkeep.protect_runs(self.plan.all_points)
        if self.engine.will_run_jobs:
            upkeep.claim_runs(self.plan.variants)
            upkeep.drop_damaged_files(self.plan.variants)

    def _tidy(self, experiment: str) -> None:
        if experiment in self._tidied or not self.engine.will_run_jobs:
            return
        self._tidied.add(experiment)
        if moved := upkeep.set_old_points_aside(experiment, self.plan.points[experiment]):
            names = ", ".join(file.name for file in moved)
            self.engine.logger.info(
                f"No longer part of {experiment}, so moved to {paths.SUPERSEDED}: {names}"
            )


def _keep_if_possible(file: Path, finding: Any) -> None:
    with suppress(FcmiError):  # It only saves time.
        write_note(file, finding)
