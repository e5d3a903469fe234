"""The jobs of one experiment: its stores, tables and diagnostics."""

from collections.abc import Callable

from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError
from fcmi.plotting.settings import Layout
from fcmi.records import as_json
from fcmi.workflow import paths
from fcmi.workflow.engine import Wildcards
from fcmi.workflow.planning.arrangement import described, varying
from fcmi.workflow.planning.figures import sizes_of
from fcmi.workflow.planning.plan import Plan
from fcmi.workflow.planning.points import Point


class ExperimentJobs:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def point(self, wildcards: Wildcards) -> Point:
        return self.plan.point(wildcards.experiment, wildcards.point)

    def points(self, wildcards: Wildcards) -> list[Point]:
        return self.plan.points[wildcards.experiment]

    def of_each_point(self, pattern: str) -> Callable[[Wildcards], list[str]]:
        return lambda wildcards: [
            point.file(pattern, estimate=wildcards.get("estimate"))
            for point in self.points(wildcards)
        ]

    def bounded_store(self, wildcards: Wildcards) -> str:
        self.point(wildcards).check_bounded()
        return self.point(wildcards).store

    def bounded_stores(self, wildcards: Wildcards) -> list[str]:
        for point in self.points(wildcards):
            point.check_bounded()
        return [point.store for point in self.points(wildcards)]

    def position(self, wildcards: Wildcards) -> str:
        return as_json(self.point(wildcards).position)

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

    def _sources_of_column(self, wildcards: Wildcards) -> list[OwnData]:
        if wildcards.by == "label":
            return []
        sources = [point.variant.source for point in self.points(wildcards)]
        own = [source for source in sources if isinstance(source, OwnData)]
        if own != sources:
            raise FcmiError(
                f"the data of {wildcards.experiment} has no column {wildcards.by!r}, as it is not "
                "from a file of yours. Its subgroups can be by `label`"
            )
        return own

    def sources_of_column(self, wildcards: Wildcards) -> list[str]:
        return [source.to_json() for source in self._sources_of_column(wildcards)]

    def files_with_column(self, wildcards: Wildcards) -> list[str]:
        """No key holds a column that is not a feature, so the job must watch its file."""
        files = {str(source.file) for source in self._sources_of_column(wildcards)}
        return sorted(files | ({wildcards.by} if wildcards.by.endswith(".npy") else set()))

    def point_names(self, wildcards: Wildcards) -> list[str]:
        """For a legend: what sets each point apart from the others."""
        points = self.points(wildcards)
        names = varying(points) or ["n"]
        return [as_json({"hue": described(point, names, points)}) for point in points]

    def roc_layout(self, wildcards: Wildcards) -> str:
        note = " ".join(sizes_of(self.points(wildcards), with_n=False))
        settings = self.last_point(wildcards).variant.settings
        if settings.loss.is_bounded and not settings.scores:
            note += " From losses, not scores, which understates the risk."
        return Layout(title=wildcards.experiment, x_label="", y_label="", note=note).to_json()

    def last_point_title(self, wildcards: Wildcards) -> str:
        position = self.last_point(wildcards).position
        title = ", ".join([wildcards.experiment, *(f"{k} = {v}" for k, v in position.items())])
        return as_json({"title": title})

    def picture_pool(self, wildcards: Wildcards) -> list[str]:
        variant = self.last_point(wildcards).variant
        if len(variant.pool.shape) not in (2, 3):
            table = paths.LEAKS.format(experiment=variant.name)
            raise FcmiError(f"{variant.name} has no images. Its table is {table}")
        return variant.pool_files()
