"""One invocation of Snakemake: its plan, and all that the rules ask which the plan cannot tell."""

import gc
import os
import sys
import time
from collections.abc import Callable
from functools import cache
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from snakemake.io import ancient

from fcmi.base.errors import FcmiError, naming_missing_packages
from fcmi.workflow import paths
from fcmi.workflow.cluster.resources import Cluster
from fcmi.workflow.commands import Commands, DeclaredRule
from fcmi.workflow.engine import Engine, Wildcards, correct_slurms_states, with_cached_signature
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.loading import as_written, read_yaml
from fcmi.workflow.plan.plan import Plan
from fcmi.workflow.plan.points import TrainedPoint, trained
from fcmi.workflow.receipts import Receipt
from fcmi.workflow.staleness import Staleness
from fcmi.workflow.superseded import files_of_old_points, set_aside

MOST_REASONS = 3


class WorkflowRun:
    def __init__(self, root: Path, config: dict[str, Any], rules: Any, engine: Engine) -> None:
        """`root` holds the Snakefile. `config` and `rules` are its globals of those names."""
        self.engine = engine
        if not all(os.access(f, os.W_OK) for f in (".", ".snakemake") if os.path.lexists(f)):
            sys.exit(f"error: {Path.cwd()} is read-only. Name another folder with --directory")
        try:
            with naming_missing_packages():
                # A `module` statement with a config skips the Snakefile's `configfile`.
                given = read_yaml(root / "config/config.yaml") | config
                self.config = as_written(given, engine.config_files, engine.config_arguments)
                self.plan = Plan(root / "config", self.config, PlanCache(saves=engine.is_main))
        except (FcmiError, OSError) as error:
            sys.exit(f"Config error: {error}")
        self.cluster = Cluster(self.plan.config, engine)
        self._rule = cache(lambda name: DeclaredRule(getattr(rules, name)))
        self.runner = Commands(self._rule, root / "scripts/run_job.py", engine.uses_conda).runner
        self._staleness = Staleness(engine)
        self._done_before: list[tuple[DeclaredRule, Wildcards]] = []
        self.stamp = str(time.time_ns()) if engine.is_main else r"\d+"
        """It is in the name of each replay's output, so that no earlier replay stands for it."""
        self._replays: dict[tuple[str, int], list[str]] = {}
        self._is_kept: dict[str, bool] = {}
        self._experiments: set[str] = set()
        """Those that have a store in the DAG."""
        if engine.is_main:
            if self.plan.config.progress_bar:
                engine.show_progress_bar()
            self.cluster.limit_local_gpus()
            correct_slurms_states()
        gc.freeze()  # So that each collection need not visit all the libraries again.

    def changes(self, name: str) -> Callable[[Wildcards], list[str]]:
        """A rule's input `changed`, whose files name the changes that Snakemake cannot see."""

        def inputs(wildcards: Wildcards) -> list[str]:
            if not self.engine.is_main:
                return []
            rule = self._rule(name)
            outputs = rule.outputs(wildcards)
            if name == "store":
                (point,) = trained([self.plan.point(wildcards.experiment, wildcards.point)])
                self._note_experiment(point.experiment)
                if self.is_kept(point):
                    return []
            if not Receipt.path(outputs[0]).exists():
                if not any(map(os.path.exists, outputs)):
                    return self._replay_before(wildcards) if name == "train" else []
                if data := self.plan.data_files & {Path(file).resolve() for file in outputs}:
                    sys.exit(f"error: {data.pop()} is an experiment's data and an output. Move it")
            if not paths.is_keyed(outputs[0]):
                self._done_before.append((rule, wildcards))
            reasons = [*islice(self._staleness.reasons(rule, wildcards), MOST_REASONS)]
            replay = self._replay_before(wildcards) if reasons and name == "train" else []
            return self._staleness.inputs_for(reasons, rule, wildcards) + replay

        return with_cached_signature(inputs)

    def _replay_before(self, wildcards: Wildcards) -> list[str]:
        """What a training job waits for if new runs of its point are to join stored ones."""
        if (which := (wildcards.experiment, int(wildcards.n))) not in self._replays:
            (point,) = trained([self.plan.point(*which)])
            is_checked = point.variant.needs_form and not self.engine.is_touching
            self._replays[which] = self._replay_of(point, "join") if is_checked else []
        return self._replays[which]

    def replays_to_verify(self, wildcards: Wildcards) -> list[str]:
        points = {point.run_folder: point for point in reversed(self.plan.trained_points)}
        return sorted(file for p in points.values() for file in self._replay_of(p, "verify"))

    def _replay_of(self, point: TrainedPoint, purpose: str) -> list[str]:
        block = point.stored_block(only_if_joined=purpose == "join")
        place = {"experiment": point.variant.label, "n": point.n, "supersamples": block}
        return [paths.REPLAY.format(purpose=purpose, stamp=self.stamp, **place)] if block else []

    def data_files(self, wildcards: Wildcards) -> list[str]:
        """A pool's inputs. Once it exists, neither their age nor a copy's name matters."""
        files = [*filter(paths.is_literal, self.plan.variant(wildcards.key).data_files)]
        pool = paths.POOL.format(key=wildcards.key)
        if not Path(pool).exists():
            return files
        earlier = [f for f in self.engine.recorded_inputs(pool) if not f.startswith(paths.REASONS)]
        return ancient(earlier if earlier and all(Path(f).exists() for f in earlier) else files)

    def is_kept(self, point: TrainedPoint) -> bool:
        """Whether a store is current but came without its runs. It then needs no input."""
        if point.store not in self._is_kept:
            wildcards = SimpleNamespace(experiment=point.experiment, point=point.name)
            found = point, self.plan.markers(point), self._rule("store").params(wildcards)
            self._is_kept[point.store] = self._staleness.is_current_without_runs(*found)
        return self._is_kept[point.store]

    def _note_experiment(self, name: str) -> None:
        if name in self.plan.built_in and not self.plan.built_in & self._experiments:
            preset = self.plan.config.preset
            hint = "" if preset == "paper" else " (reduced runs; preset=paper is the full scale)"
            self.engine.logger.info(f"Preset: {preset}{hint}")
        self._experiments.add(name)

    def section(self, title: str) -> Callable[[Wildcards], str]:
        """A category of the report. Snakemake asks for it before it embeds any file."""

        def checked(wildcards: Wildcards) -> str:
            staleness = Staleness(self.engine)  # Jobs may have run since the first look.
            while self._done_before:
                rule, job = self._done_before.pop()
                if reason := next(staleness.reasons(rule, job), None):
                    sys.exit(
                        f"error: {rule.outputs(job)[0]} no longer matches the config, the data or "
                        f"the code ({reason}). Run the same command without --report first"
                    )
            return title

        return checked

    def set_old_points_aside(self) -> None:
        """Move the stores and tables of the points that the DAG's experiments no longer have."""
        for experiment in sorted(self._experiments):
            points = {point.name for point in self.plan.points[experiment]}
            if old := files_of_old_points(experiment, points):
                set_aside(old)
                names = ", ".join(file.name for file in old)
                self.engine.logger.info(
                    f"No longer part of {experiment}, so moved to {paths.SUPERSEDED}: {names}"
                )
