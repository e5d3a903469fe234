"""The plan: a checked config, and the look-ups that the rules make in it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError
from fcmi.planning.config import load_config
from fcmi.planning.figures import plan_figures
from fcmi.planning.points import Point, Variant, points_of


class Plan:
    def __init__(self, folder: Path, given: dict[str, Any], files: Iterable[str] = ()) -> None:
        """`folder` holds the presets; `given` is Snakemake's config, read from `files`."""
        self.config = load_config(folder, given, files)
        self.points = {name: points_of(name, e) for name, e in self.config.experiments.items()}
        self.figures = plan_figures(self.config, self.points, folder)
        self._by_key: dict[str | None, Variant] = {}
        for points in reversed(self.points.values()):
            for variant in (point.variant for point in points):
                keys = (variant.pool.key, variant.draw_key, variant.weights_key, variant.run_key)
                self._by_key |= dict.fromkeys(keys, variant)

    def variant(self, key: str) -> Variant:
        """An experiment that uses the pool, draw, weights or runs with this key."""
        if key not in self._by_key:
            raise FcmiError(
                f"no experiment has the key {key}: did its settings, data or code change?"
            )
        return self._by_key[key]

    def point(self, experiment: str, name: str) -> Point:
        points = {point.name: point for point in self.points[experiment]}
        if name not in points:
            raise FcmiError(f"experiments.{experiment}.n gives {', '.join(points)}, but not {name}")
        return points[name]
