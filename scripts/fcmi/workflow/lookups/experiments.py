"""The jobs of one experiment: its stores, tables and diagnostics."""

from fcmi.errors import FcmiError
from fcmi.records import as_json
from fcmi.workflow import paths
from fcmi.workflow.engine import Wildcards
from fcmi.workflow.planning.plan import Plan
from fcmi.workflow.planning.points import Point


class ExperimentJobs:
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
            table = paths.LEAKS.format(experiment=variant.name)
            raise FcmiError(f"{variant.name} has no images. Its table is {table}")
        return variant.pool_files()
