"""Whether what a job made earlier is out of date. Snakemake is then told to redo the job."""

import json
import math
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from fcmi.redaction import SECRET, redacted
from fcmi.runs.dependencies import Dependencies, Mentions, assumed_dependencies, changed, strings_in
from fcmi.runs.files import finished_runs
from fcmi.workflow.points import TrainedPoint
from fcmi.workflow.recipes import Marker, Recipe
from fcmi.workflow.variants import Variant


class Staleness:
    """One look at the results. Each of the user's files is read at most once for it."""

    def __init__(self) -> None:
        self._has_changed = cache(lambda name, state: bool(changed({name: state})))

    def of_runs(self, path: Path, has_own_loss: bool) -> bool:
        """Whether a training job's marker no longer holds. Snakemake sees to one that is absent."""
        if not (marker := Marker.read(path)):
            return path.exists()
        file = path.with_name(marker.file)
        is_whole = file.is_file() and file.stat().st_size == marker.size
        return not is_whole or marker.has_own_loss > has_own_loss or self._any(marker.dependencies)

    def of_outputs(self, recipe: Recipe) -> bool:
        """Whether a job's outputs were made in another way, or from what has since changed."""
        dependencies = recipe.recorded_dependencies()
        return dependencies is None or self._any(dependencies)

    def of_store(self, recipe: Recipe, point: TrainedPoint) -> bool:
        """The same for a store. One that came without its runs is judged by its own attributes."""
        return self.of_outputs(recipe) and not (self._is_current(point) and _lacks_runs(point))

    def _any(self, dependencies: Dependencies) -> bool:
        return any(self._has_changed(*pair) for pair in dependencies.items())

    def _is_current(self, point: TrainedPoint) -> bool:
        variant, description = point.variant, point.description
        weights = variant.settings.learner.pretrained()
        is_named_only = (weights and weights.is_local) or variant.settings.loss.function
        if is_named_only or not Path(point.store).is_file():
            return False  # A store records the paths of these files, and not their content.
        import netCDF4

        with suppress(OSError, KeyError, ValueError), netCDF4.Dataset(point.store) as store:
            sizes = [store.dimensions[name].size for name in ("supersample", "pair")]
            recorded = {name: store.getncattr(name) for name in store.ncattrs()}
            return (
                SECRET not in description.settings
                and redacted(json.loads(recorded["settings"])) == json.loads(description.settings)
                and recorded["code_fingerprint"] == description.code
                and variant.pool.checksum in (None, recorded["data_checksum"])
                and sizes == [point.supersamples, point.n]
                and (
                    not self._any(json.loads(recorded["dependencies"]))
                    if "dependencies" in recorded
                    else _holds_without_dependencies(variant, recorded, Path(point.store))
                )
            )
        return False


def _lacks_runs(point: TrainedPoint) -> bool:
    found = finished_runs(Path(point.run_folder), point.variant.needs_form)
    wanted = product(range(point.supersamples), range(point.variant.settings.masks))
    return any(position not in found for position in wanted)


def _holds_without_dependencies(variant: Variant, recorded: dict[str, Any], store: Path) -> bool:
    """Whether a store that does not say what its runs read can be taken for current.

    Its runs must be reusable by the rule of `RunFile.reusable`, in a form that was not guessed.
    Nothing that the user's code names may be newer than the store, or be a variable that is set.
    """
    if not variant.needs_form:
        return True
    form = json.loads(recorded.get("form", "{}"))
    is_mixed = len(json.loads(recorded["versions"])) > 1
    if not form or "after" in form or "remarks" in recorded or is_mixed:
        return False
    mentions = Mentions({*strings_in(variant.settings.learner.plain())})
    for name, state in assumed_dependencies(variant.code, mentions, math.inf).items():
        kind, _, subject = name.partition(":")
        if state if kind == "env" else Path(subject).stat().st_mtime > store.stat().st_mtime:
            return False
    return True
