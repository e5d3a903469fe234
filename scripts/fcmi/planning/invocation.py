"""One invocation of Snakemake: its plan, and what the rules need from the running workflow."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError
from fcmi.planning.cluster import Cluster
from fcmi.planning.code import code_fingerprint
from fcmi.planning.display import show_a_bar
from fcmi.planning.lookups import Wildcards
from fcmi.planning.plan import Plan
from fcmi.planning.recipes import Recipe
from fcmi.planning.upkeep import (
    SUPERSEDED,
    prepare_results,
    set_old_points_aside,
    stands_without_its_runs,
)


class Invocation:
    def __init__(self, root: Path, workflow: Any, rules: Any, logger: Any) -> None:
        """`root` holds the Snakefile. The others are Snakemake's globals of the same names."""
        self.root, self.workflow, self.rules, self.logger = root, workflow, rules, logger
        methods = {method.name for method in workflow.deployment_settings.deployment_method}
        self.python = "python" if "CONDA" in methods else sys.executable
        try:
            self.plan = Plan(root / "config", workflow.config, workflow.configfiles)
        except (FcmiError, OSError) as error:
            sys.exit(f"Config error: {error}")
        self.cluster = Cluster(self.plan.config, workflow)
        if workflow.is_main_process:  # Every cluster job parses the Snakefile too.
            self._announce()
            if self.plan.config.progress_bar:
                show_a_bar(logger)
            self.cluster.limit_local_gpus()
            prepare_results(self.plan.all_points)

    def _announce(self) -> None:
        preset = self.plan.config.preset
        hint = "" if preset == "paper" else " (reduced runs; preset=paper is the full scale)"
        self.logger.info(f"Preset: {preset}{hint}")
        for warning in sorted({p.variant.adoption.warning for p in self.plan.all_points} - {""}):
            self.logger.warning(f"Warning: {warning}")

    def program(self, script: str, python: str | None = None) -> Callable[..., list[str]]:
        """A param that holds the start of a job's command."""

        def command(wildcards: Wildcards, input: Any, output: Any) -> list[str]:
            recipe = ["--recipe", input.recipe] if input.get("recipe") else []
            return [python or self.python, str(self.root / "scripts" / script), *recipe]

        return command

    def code(self, script: str) -> Callable[[Wildcards], str]:
        """A param that changes when `script`, or what it imports, does something else."""
        return lambda wildcards: code_fingerprint(self.root / "scripts" / script)

    def recipe(self, rule: str) -> Callable[[Wildcards], str]:
        """An input that has the rule's job redone if its outputs were made in another way."""

        def file(wildcards: Wildcards) -> str:
            recipe = Recipe.of_job(getattr(self.rules, rule), wildcards)
            if self.workflow.is_main_process:
                recipe.write(redo=not (recipe.was_followed() or self._vouched(rule, wildcards)))
                if rule == "store":
                    self._tidy(wildcards.experiment)
            return recipe.file

        return file

    def _vouched(self, rule: str, wildcards: Wildcards) -> bool:
        return rule == "store" and stands_without_its_runs(
            self.plan.point(wildcards.experiment, wildcards.point)
        )

    def _tidy(self, experiment: str) -> None:
        if self.workflow.executor_plugin is None or self.workflow.dryrun:
            return
        if moved := set_old_points_aside(experiment, self.plan.points[experiment]):
            names = ", ".join(file.name for file in moved)
            self.logger.info(f"No longer part of {experiment}, so moved to {SUPERSEDED}: {names}")
