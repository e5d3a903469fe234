"""What the rules ask of the plan: from a job's wildcards to its inputs, params and resources.

Snakemake reruns a job when a param changes, unless the param's function takes `output`. So those
that must rerun nothing take it: paths, devices, and settings that a key in the path stands for.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fcmi.data.settings import GaussianData, PoolSettings
from fcmi.errors import FcmiError
from fcmi.files import digest
from fcmi.planning import cost
from fcmi.planning.code import code_fingerprint
from fcmi.planning.entry import span
from fcmi.planning.figures import PlannedFigure
from fcmi.planning.plan import Plan
from fcmi.planning.points import Point, Variant
from fcmi.planning.provenance import About
from fcmi.planning.status import PlannedRuns, Status
from fcmi.plotting.settings import Layout
from fcmi.records import as_json
from fcmi.runs.settings import BlockSettings

Wildcards = Any


def one_of(names: Iterable[str]) -> str:
    """A wildcard's constraint."""
    return "|".join(map(re.escape, names))


class KeyedJobs:
    """The jobs whose outputs lie under a key: pools, weights, draws and runs."""

    def __init__(self, plan: Plan, is_cluster_job: bool) -> None:
        self.plan, self.is_cluster_job = plan, is_cluster_job

    def variant(self, wildcards: Wildcards) -> Variant:
        return self.plan.variant(wildcards.key)

    def location(self, wildcards: Wildcards, output: Any) -> str:
        return self.plan.config.location.to_json()

    def pool_settings(self, wildcards: Wildcards, output: Any) -> str:
        variant = self.variant(wildcards)
        data, seed = variant.source, variant.settings.seed
        assert not isinstance(data, GaussianData)
        checksum = variant.pool.checksum
        return PoolSettings(data=data, real=variant.real, seed=seed, checksum=checksum).to_json()

    def pool_files(self, wildcards: Wildcards) -> list[str]:
        return self.variant(wildcards).pool_files()

    def inputs_to_draw(self, wildcards: Wildcards) -> list[str]:
        variant = self.variant(wildcards)
        return [*variant.pool_files(), *variant.features_files()]

    def model_folder(self, wildcards: Wildcards) -> str:
        return f"results/models/{self.variant(wildcards).model_key}"

    def embedding(self, wildcards: Wildcards, output: Any) -> str:
        embedding = self.variant(wildcards).embedding
        assert embedding
        return embedding.to_json()

    def may_use_gpu(self, wildcards: Wildcards) -> bool:
        return self.plan.config.device != "cpu"

    def embedding_minutes(self, wildcards: Wildcards) -> int:
        return cost.embedding_minutes(self.variant(wildcards), self.may_use_gpu(wildcards))

    def learner_settings(self, wildcards: Wildcards, output: Any) -> str:
        return self.variant(wildcards).settings.learner.to_json()

    def draw_settings(self, wildcards: Wildcards, output: Any) -> str:
        return self.variant(wildcards).draw.to_json()

    def training_inputs(self, wildcards: Wildcards) -> dict[str, str | list[str]]:
        """Not ancient(): with that, Snakemake 9.27 skips all that follows an interrupted job."""
        variant = self.variant(wildcards)
        block = f"{variant.draw_key}/n{wildcards.n}/s{wildcards.supersamples}"
        return {
            "supersamples": f"results/supersamples/{block}.npz",
            "masks": f"results/masks/{block}_r{wildcards.runs}.npz",
            "weights": variant.weights_files(),
        }

    def training_settings(self, wildcards: Wildcards, output: Any) -> str:
        variant = self.variant(wildcards)
        return BlockSettings(
            training=variant.training,
            user_files=variant.files.fingerprint,
            labels_to_inspect=None if variant.corrections else variant.pool.labels,
        ).to_json()

    def placement(self, wildcards: Wildcards, output: Any) -> str:
        config = self.plan.config
        requeue = (
            self.is_cluster_job and bool(config.slurm.max_runtime) and "SLURM_JOB_ID" in os.environ
        )
        return replace(config.placement, requeue=requeue).to_json()

    def experiment(self, wildcards: Wildcards, output: Any) -> str:
        return self.variant(wildcards).name

    def trains_on_gpu(self, wildcards: Wildcards) -> bool:
        return self.may_use_gpu(wildcards) and self.variant(wildcards).settings.learner.uses_gpu

    def training_memory(self, wildcards: Wildcards, attempt: int) -> int:
        variant, gpu = self.variant(wildcards), self.trains_on_gpu(wildcards)
        return cost.on_attempt(attempt, cost.training_megabytes(variant, int(wildcards.n), gpu))

    def training_minutes(self, wildcards: Wildcards) -> int:
        variant, gpu = self.variant(wildcards), self.trains_on_gpu(wildcards)
        runs = len(span(wildcards.supersamples)) * len(span(wildcards.runs))
        return cost.training_minutes(variant, int(wildcards.n), runs, gpu)


class ExperimentJobs:
    """The jobs of one experiment: its stores, tables and diagnostics."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def point(self, wildcards: Wildcards) -> Point:
        return self.plan.point(wildcards.experiment, wildcards.point)

    def points(self, wildcards: Wildcards) -> list[Point]:
        return self.plan.points[wildcards.experiment]

    def last_point(self, wildcards: Wildcards) -> Point:
        """At the largest n and, in a sweep, the last value."""
        return self.points(wildcards)[-1]

    def features(self, wildcards: Wildcards) -> list[str]:
        if not (files := self.last_point(wildcards).variant.features_files()):
            raise FcmiError(f"the data of {wildcards.experiment} has no `embed`")
        return files

    def own_bounds(self, wildcards: Wildcards) -> str:
        return as_json({"functions": self.plan.config.bounds, "code": self.plan.own_bounds_code})

    def positions(self, wildcards: Wildcards) -> list[str]:
        return [as_json(point.position) for point in self.points(wildcards)]

    def pool_files(self, wildcards: Wildcards) -> list[str]:
        return [file for point in self.points(wildcards) for file in point.variant.pool_files()]

    def last_point_title(self, wildcards: Wildcards) -> str:
        position = self.last_point(wildcards).position
        title = ", ".join([wildcards.experiment, *(f"{k} = {v}" for k, v in position.items())])
        return as_json({"title": title})

    def picture_pool(self, wildcards: Wildcards) -> list[str]:
        variant = self.last_point(wildcards).variant
        if len(variant.pool.shape) not in (2, 3):
            raise FcmiError(
                f"{variant.name} has no images. Its table is results/leaks/{variant.name}.csv"
            )
        return variant.pool_files()


class FigureJobs:
    """The jobs of one figure, and the audit of them all."""

    def __init__(self, plan: Plan, root: Path) -> None:
        self.plan, self.root = plan, root

    def planned(self, wildcards: Wildcards) -> PlannedFigure:
        return self.plan.figures[wildcards.figure]

    def table(self, wildcards: Wildcards) -> str:
        return self.planned(wildcards).table("bounds")

    def selection(self, wildcards: Wildcards) -> str:
        return self.planned(wildcards).selection.to_json()

    def points(self, wildcards: Wildcards) -> list[Point]:
        return [] if wildcards.figure in self.plan.theory else self.planned(wildcards).points

    def layout(self, wildcards: Wildcards) -> Layout:
        return (self.plan.theory.get(wildcards.figure) or self.planned(wildcards)).layout

    def caption(self, wildcards: Wildcards) -> str:
        """For the report, with punctuation escaped: reStructuredText would read it as markup."""
        layout = self.layout(wildcards)
        text = " ".join(f"{layout.title}. {layout.note} {layout.warning}".split())
        return re.sub(r"([^A-Za-z0-9 ])", r"\\\1", text)

    def about(self, wildcards: Wildcards) -> str:
        theory = self.plan.theory.get(wildcards.figure)
        stages = (
            ["compute_theory"] if theory else ["merge_runs", "estimate_bounds", "select_series"]
        )
        scripts = {stage: self.root / f"scripts/{stage}.py" for stage in [*stages, "draw_figure"]}
        return About(
            figure=wildcards.figure,
            preset=self.plan.config.preset,
            reduced=not theory and self.planned(wildcards).reduced,
            declaration=(theory or self.planned(wildcards).figure).plain(),
            code={stage: code_fingerprint(script) for stage, script in scripts.items()},
            snakemake=version("snakemake"),
            runs=tuple(point.run_folder for point in self.points(wildcards)),
        ).to_json()

    def status(self, own_only: bool) -> str:
        """Guesses are for a GPU only if the config insists on one."""
        plan, gpu = self.plan, self.plan.config.device == "cuda"
        shown = [
            PlannedRuns(
                experiment=point.variant.name,
                point=point.name,
                folder=point.run_folder,
                supersamples=point.supersamples,
                masks=point.variant.settings.masks,
                seconds=cost.seconds_per_run(point.variant, point.n, gpu),
            )
            for point in plan.all_points
            if not (own_only and point.variant.name in plan.built_in)
        ]
        used = {point.run_folder for point in plan.all_points}
        return Status(shown=tuple(shown), used_folders=tuple(sorted(used))).to_json()

    def graph_target(self, wildcards: Wildcards) -> str:
        figure = wildcards.get("figure")
        return f"figures/{figure}.pdf" if figure else "all_figures"

    def workflow_fingerprint(self, wildcards: Wildcards) -> str:
        """Changes with the rules, or with the files that the figures call for."""
        rules = [path.read_text() for path in sorted((self.root / "rules").glob("*.smk"))]
        return digest([rules, self.plan.all_figures, [p.run_files() for p in self.plan.all_points]])

    def reproduced_file(self, wildcards: Wildcards) -> str:
        if self.plan.config.preset != "paper":
            raise FcmiError("results/reproduction needs --configfile config/reproduction.yaml")
        return self.plan.reproduced_files.get(wildcards.file, f"figures/{wildcards.file}")
