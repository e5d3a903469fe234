"""What the rules ask of the plan: from a job's wildcards to its inputs, arguments and resources."""

import re
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

from fcmi.data.settings import DrawSettings, Embedding, GaussianData, OwnData, PoolSettings
from fcmi.errors import FcmiError
from fcmi.files import digest
from fcmi.learners.base import LearnerSettings
from fcmi.plots.settings import Layout, Selection
from fcmi.records import Json
from fcmi.runs.sources import UserCode
from fcmi.workflow import cluster, paths
from fcmi.workflow.arrangement import described, varying
from fcmi.workflow.engine import Wildcards
from fcmi.workflow.figures import PlannedFigure, sizes_of
from fcmi.workflow.jobs.tracing import PlannedRuns
from fcmi.workflow.jobs.training import PlannedTraining
from fcmi.workflow.paths import Curves, span
from fcmi.workflow.plan import Plan
from fcmi.workflow.points import Point, TrainedPoint, trained
from fcmi.workflow.variants import Variant, pool_settings


def wildcard(name: str) -> Callable[[Wildcards], str]:
    """The lookup that gives one wildcard's value."""
    return lambda wildcards: wildcards[name]


class KeyedJobs:
    """The jobs whose outputs lie under a key: pools, weights, draws and runs."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def variant(self, wildcards: Wildcards) -> Variant:
        return self.plan.variant(wildcards.key)

    def n(self, wildcards: Wildcards) -> int:
        return int(wildcards.n)

    def pool_settings(self, wildcards: Wildcards) -> PoolSettings:
        variant = self.variant(wildcards)
        data, seed = variant.source, variant.settings.seed
        assert not isinstance(data, GaussianData)
        settings = pool_settings(data, variant.settings.loss.returns, seed)
        return replace(settings, checksum=variant.pool.checksum)

    def pool_files(self, wildcards: Wildcards) -> list[str]:
        return self.variant(wildcards).pool_files()

    def features_files(self, wildcards: Wildcards) -> list[str]:
        return self.variant(wildcards).features_files()

    def model_folder(self, wildcards: Wildcards) -> str:
        return paths.MODEL.format(key=self.variant(wildcards).model_key)

    def embedding(self, wildcards: Wildcards) -> Embedding | None:
        return self.variant(wildcards).embedding

    def may_use_gpu(self, wildcards: Wildcards) -> bool:
        return self.plan.config.device != "cpu"

    def embedding_minutes(self, wildcards: Wildcards) -> int:
        return cluster.embedding_minutes(self.variant(wildcards), self.may_use_gpu(wildcards))

    def learner(self, wildcards: Wildcards) -> LearnerSettings:
        return self.variant(wildcards).settings.learner

    def draw_settings(self, wildcards: Wildcards) -> DrawSettings:
        return self.variant(wildcards).draw

    def training_inputs(self, wildcards: Wildcards) -> dict[str, str | list[str]]:
        """None may be ancient(), or Snakemake 9.27 skips all that follows an interrupted job."""
        variant = self.variant(wildcards)
        block = dict(wildcards.items()) | {"key": variant.training.draw}
        return {
            "supersamples": paths.SUPERSAMPLES.format(**block),
            "masks": paths.MASKS.format(**block),
            "weights": variant.weights_files(),
        }

    def planned_training(self, wildcards: Wildcards) -> PlannedTraining:
        variant = self.variant(wildcards)
        return PlannedTraining(
            experiment=variant.name,
            training=variant.training,
            code=variant.code.fingerprint,
            labels=variant.pool.labels,
            has_own_loss=wildcards.key not in self.plan.keys_with_built_in_loss,
            is_embedded=bool(variant.embedding),
        )

    def trains_on_gpu(self, wildcards: Wildcards) -> bool:
        return self.may_use_gpu(wildcards) and self.variant(wildcards).settings.learner.uses_gpu

    def training_memory(self, wildcards: Wildcards, attempt: int) -> int:
        variant, gpu = self.variant(wildcards), self.trains_on_gpu(wildcards)
        return cluster.on_attempt(
            attempt, cluster.training_megabytes(variant, int(wildcards.n), gpu)
        )

    def training_minutes(self, wildcards: Wildcards) -> int:
        variant, gpu = self.variant(wildcards), self.trains_on_gpu(wildcards)
        runs = len(span(wildcards.supersamples)) * len(span(wildcards.runs))
        return cluster.training_minutes(variant, int(wildcards.n), runs, gpu)


class ExperimentJobs:
    """The jobs of one experiment: its stores, tables and diagnostics."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def point(self, wildcards: Wildcards) -> Point:
        """The point that the wildcards name or, if they name none, the last."""
        if not wildcards.get("point"):
            return self.last_point(wildcards)
        return self.plan.point(wildcards.experiment, wildcards.point)

    def trained_point(self, wildcards: Wildcards) -> TrainedPoint:
        return trained([self.point(wildcards)])[0]

    def points(self, wildcards: Wildcards) -> list[Point]:
        return self.plan.points[wildcards.experiment]

    def curves(self, wildcards: Wildcards) -> Curves:
        if wildcards.key not in self.plan.requests:
            raise FcmiError(f"no figure has curves with the key {wildcards.key}")
        return self.plan.requests[wildcards.key]

    def stores_of_curves(self, wildcards: Wildcards) -> list[str]:
        points = [self.plan.point(wildcards.experiment, p) for p in self.curves(wildcards).points]
        for point in points:
            point.check_bounded()
        return [point.store for point in points]

    def own_code(self, wildcards: Wildcards) -> str:
        """The fingerprint of the own bounds that a job computes: its curves', or else all."""
        own = self.curves(wildcards).own if wildcards.get("key") else self.plan.config.bounds
        return UserCode.of_functions(own.values()).fingerprint

    def of_each_point(self, pattern: str) -> Callable[[Wildcards], list[str]]:
        return lambda wildcards: [
            point.file(pattern, estimate=wildcards.get("estimate"))
            for point in self.points(wildcards)
        ]

    def store(self, wildcards: Wildcards) -> str:
        return self.point(wildcards).store

    def bounded_store(self, wildcards: Wildcards) -> str:
        self.point(wildcards).check_bounded()
        return self.point(wildcards).store

    def bounded_stores(self, wildcards: Wildcards) -> list[str]:
        for point in self.points(wildcards):
            point.check_bounded()
        return [point.store for point in self.points(wildcards)]

    def scored_store(self, wildcards: Wildcards) -> str:
        self.point(wildcards).check_scored()
        return self.point(wildcards).store

    def position(self, wildcards: Wildcards) -> Json:
        return self.point(wildcards).position

    def last_point(self, wildcards: Wildcards) -> Point:
        """The point at the largest n and, in a sweep, the last value."""
        return self.points(wildcards)[-1]

    def features(self, wildcards: Wildcards) -> list[str]:
        points = trained([self.last_point(wildcards)])
        if not (files := [file for point in points for file in point.variant.features_files()]):
            raise FcmiError(f"the data of {wildcards.experiment} has no `embed`")
        return files

    def positions(self, wildcards: Wildcards) -> list[Json]:
        return [point.position for point in self.points(wildcards)]

    def pool_files(self, wildcards: Wildcards) -> list[str]:
        """Those of the point that the wildcards name or, if they name none, of each."""
        points = [self.point(wildcards)] if wildcards.get("point") else self.points(wildcards)
        return [file for point in trained(points) for file in point.variant.pool_files()]

    def sources_of_column(self, wildcards: Wildcards) -> list[OwnData]:
        if wildcards.by == "label":
            return []
        sources = [point.variant.source for point in trained(self.points(wildcards))]
        own = [source for source in sources if isinstance(source, OwnData)]
        if own != sources:
            raise FcmiError(
                f"the data of {wildcards.experiment} has no column {wildcards.by!r}, as it is not "
                "from a file of yours. Its subgroups can be by `label`"
            )
        return own

    def files_with_column(self, wildcards: Wildcards) -> list[str]:
        """No key holds a column that is not a feature, so the job must watch its file."""
        files = {str(source.file) for source in self.sources_of_column(wildcards)}
        return sorted(files | ({wildcards.by} if wildcards.by.endswith(".npy") else set()))

    def point_names(self, wildcards: Wildcards) -> list[str]:
        """A name for each point in a legend, which says what sets it apart from the others."""
        points = self.points(wildcards)
        names = varying(points) or ["n"]
        return [described(point, names, points) for point in points]

    def roc_layout(self, wildcards: Wildcards) -> Layout:
        note = " ".join(sizes_of(self.points(wildcards), with_n=False))
        if not self.last_point(wildcards).has_scores:
            note += " From losses, not scores, which understates the risk."
        return Layout(title=wildcards.experiment, x_label="", note=note)

    def title(self, wildcards: Wildcards) -> str:
        position = self.point(wildcards).position
        return ", ".join([wildcards.experiment, *(f"{k} = {v}" for k, v in position.items())])

    def picture_pool(self, wildcards: Wildcards) -> list[str]:
        point = self.last_point(wildcards)
        if not isinstance(point, TrainedPoint) or len(point.variant.pool.shape) not in (2, 3):
            raise FcmiError(
                f"{point.experiment} has no images. Its table is {point.file(paths.LEAKS)}"
            )
        return point.variant.pool_files()


class FigureJobs:
    """The jobs of one figure, and those that describe the whole workflow."""

    def __init__(self, plan: Plan, root: Path) -> None:
        self.plan, self.root = plan, root

    def planned(self, wildcards: Wildcards) -> PlannedFigure:
        return self.plan.figures[wildcards.figure]

    def estimates(self, wildcards: Wildcards) -> list[str]:
        return self.planned(wildcards).estimates(self.planned(wildcards).curves)

    def estimates_to_compare(self, wildcards: Wildcards) -> list[str]:
        return self.planned(wildcards).estimates(self.plan.published[wildcards.figure])

    def run_folders(self, wildcards: Wildcards) -> list[str | None]:
        points = self.points(wildcards)
        return [p.run_folder if isinstance(p, TrainedPoint) else None for p in points]

    def selection(self, wildcards: Wildcards) -> Selection:
        return self.planned(wildcards).selection

    def labels(self, wildcards: Wildcards) -> list[Json]:
        return self.planned(wildcards).arrangement.labels

    def trade_off(self, wildcards: Wildcards) -> Json | None:
        """The columns that a trade-off shows, or None for any other figure."""
        if wildcards.figure not in self.plan.trade_offs:
            return None
        planned = self.planned(wildcards)
        hue = planned.arrangement.hue
        written = [name for name in varying(planned.points) if name not in hue]
        return {"y": planned.figure.trade_off, "hue": "hue" if hue else None, "label": written}

    def text_columns(self, wildcards: Wildcards) -> list[str]:
        """The columns of a figure's numbers that hold names, even if they look like numbers."""
        if wildcards.figure in self.plan.theory:
            return []
        arrangement = self.planned(wildcards).arrangement
        texts = {k for row in arrangement.labels for k, v in row.items() if isinstance(v, str)}
        return sorted(texts | ({"x"} if arrangement.x in texts else set()))

    def points(self, wildcards: Wildcards) -> list[Point]:
        return [] if wildcards.figure in self.plan.theory else self.planned(wildcards).points

    def layout(self, wildcards: Wildcards) -> Layout:
        return (self.plan.theory.get(wildcards.figure) or self.planned(wildcards)).layout

    def caption(self, wildcards: Wildcards) -> str:
        """The report's caption, with punctuation escaped so that it is not read as markup."""
        layout = self.layout(wildcards)
        text = " ".join(f"{layout.title}. {layout.note} {layout.warning}".split())
        return re.sub(r"([^A-Za-z0-9 ])", r"\\\1", text)

    def origin(self, wildcards: Wildcards) -> Json:
        """What the plan knows of a figure, for its provenance."""
        theory = self.plan.theory.get(wildcards.figure)
        stages = ["estimates", "figures"] if theory else ["store", "estimates", "figures"]
        is_built_in = any(p.experiment in self.plan.built_in for p in self.points(wildcards))
        return {
            "figure": wildcards.figure,
            **({"preset": self.plan.config.preset} if is_built_in or theory else {}),
            "reduced": not theory and self.planned(wildcards).reduced,
            "declaration": theory.plain() if theory else self.planned(wildcards).declaration,
            "code": {stage: self.plan.findings.code(stage) for stage in stages},
            "snakemake": version("snakemake"),
        }

    def planned_runs(self, wildcards: Wildcards) -> list[PlannedRuns]:
        """The rows of `plan`. Its guesses are for a GPU only if the config insists on one."""
        plan, gpu = self.plan, self.plan.config.device == "cuda"
        return [
            PlannedRuns(
                experiment=point.variant.name,
                point=point.name,
                folder=point.run_folder,
                supersamples=point.supersamples,
                masks=point.variant.settings.masks,
                needs_form=point.variant.needs_form,
                seconds=cluster.seconds_per_run(point.variant, point.n, gpu),
            )
            for point in plan.trained_points
        ]

    def own_planned_runs(self, wildcards: Wildcards) -> list[PlannedRuns]:
        return [r for r in self.planned_runs(wildcards) if r.experiment not in self.plan.built_in]

    def used_folders(self, wildcards: Wildcards) -> list[str]:
        """The run folders of all points, and of their siblings, whose runs may serve them."""
        return sorted(
            {
                paths.RUN_FOLDER.format(key=training.key, n=point.n)
                for point in self.plan.trained_points
                for training in (point.variant.training, *point.variant.training.siblings())
            }
        )

    def graph_target(self, wildcards: Wildcards) -> str:
        figure = wildcards.get("figure")
        return f"figures/{figure}.pdf" if figure else "all_figures"

    def workflow_fingerprint(self, wildcards: Wildcards) -> str:
        """A digest that changes with the rules, or with the files that the figures call for."""
        rules = [path.read_text() for path in sorted((self.root / "rules").glob("*.smk"))]
        return digest(
            [rules, self.plan.all_figures, [p.division.plain() for p in self.plan.trained_points]]
        )

    def reproduced_file(self, wildcards: Wildcards) -> str:
        if self.plan.config.preset != "paper":
            raise FcmiError("the reproduction needs --configfile config/reproduction.yaml")
        return self.plan.reproduced_files.get(wildcards.file, f"figures/{wildcards.file}")
