"""One invocation of Snakemake: its plan, the command of each job, and which jobs are redone."""

import json
import re
import sys
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from fcmi.data.settings import OwnData
from fcmi.data.sources import files_of
from fcmi.errors import FcmiError, naming_missing_packages
from fcmi.files import atomic, digest, file_checksum, write_text
from fcmi.pretrained.embedding import lacks_version
from fcmi.pretrained.weights import fetched_commit
from fcmi.records import Json, as_plain
from fcmi.workflow import paths
from fcmi.workflow.cache import Findings
from fcmi.workflow.cluster import Cluster
from fcmi.workflow.engine import Engine, Rule, Wildcards
from fcmi.workflow.loading import as_written
from fcmi.workflow.plan import Plan
from fcmi.workflow.points import Point, TrainedPoint, trained
from fcmi.workflow.recipes import Recipe
from fcmi.workflow.staleness import Staleness
from fcmi.workflow.variants import Variant

LONGEST_WORD = 100_000
"""Linux refuses a command that has an argument of more than 128 KiB."""


@dataclass(frozen=True)
class JobParam:
    """A rule's param `job`, which gives the command that calls a function of jobs/.

    The function gets the rule's named inputs and outputs under their names, any other outputs as
    `output`, and `arguments`. Each of those is a value, or a function of the wildcards.
    """

    program: list[str]
    function: str
    arguments: Json
    watch: Callable[[Wildcards], Any] | None
    """Gives something that the function is not told, but whose change redoes the job."""
    findings: Findings

    def __call__(self, wildcards: Wildcards, input: Any, output: Any) -> list[str]:
        files = {"output": list(output)} if output and not output.keys() else dict(output.items())
        files |= {name: value for name, value in input.items() if name != "outdated"}
        given = {k: v if isinstance(v, str) else [*map(str, v)] for k, v in files.items()}
        recipe = self.recipe(wildcards, [f for f in input if f != paths.OUTDATED], list(output))
        values = self._values(wildcards)
        in_files = {
            k: _saved(json.dumps(v)) for k, v in values.items() if isinstance(v, dict | list)
        }
        given |= {name: value for name, value in values.items() if name not in in_files}
        call = {"arguments": given, "in_files": in_files, "recipe": as_plain(recipe)}
        # Snakemake would take <results> in a user's text for one of its path variables.
        text = json.dumps(call).replace("<", r"\u003c").replace(">", r"\u003e")
        words = [text[start:][:LONGEST_WORD] for start in range(0, len(text), LONGEST_WORD)]
        return [*self.program, self.function, *words]

    def recipe(self, wildcards: Wildcards, inputs: list[str], outputs: list[str]) -> Recipe | None:
        """The job's recipe, or None if it has no output that lies under a name."""
        if all(map(paths.is_keyed, outputs)):
            return None
        code = self.findings.code(self.function.partition(".")[0])
        method = [
            self.function,
            code,
            self._values(wildcards),
            self.watch and self.watch(wildcards),
        ]
        return Recipe.of_job(method, inputs, outputs)

    def _values(self, wildcards: Wildcards) -> Json:
        return as_plain({k: v(wildcards) if callable(v) else v for k, v in self.arguments.items()})


@cache
def _saved(text: str) -> str:
    """The file that holds a job's argument. Settings may be private, and commands are logged."""
    path = Path(paths.ARGUMENT.format(key=digest(text)))
    if not (path.is_file() and path.read_text(encoding="utf-8") == text):
        with atomic(path) as temporary:
            temporary.touch(0o600)
            temporary.write_text(text, encoding="utf-8")
    return str(path)


class Invocation:
    """What the rules need beside the lookups. Only the user's own process changes any file."""

    def __init__(self, root: Path, engine: Engine) -> None:
        """`root` holds the Snakefile."""
        self.root, self.engine = root, engine
        try:
            with naming_missing_packages():
                self.config = as_written(
                    engine.config, engine.config_files, engine.config_arguments
                )
                self.plan = Plan(root / "config", self.config, Findings(saves=engine.is_main))
        except (FcmiError, OSError) as error:
            sys.exit(f"Config error: {error}")
        self.cluster = Cluster(self.plan.config, engine)
        self._staleness = Staleness()
        self._asked_for: dict[Recipe, TrainedPoint | None] = {}
        self._is_checked = self._is_prepared = self._has_named_preset = False
        self._tidied: set[str] = set()
        if engine.is_main:
            if self.plan.config.progress_bar:
                engine.show_progress_bar()
            self.cluster.limit_local_gpus()
            write_text(paths.OUTDATED, str(time.time()))

    def job(
        self, function: str, python: str | None = None, watch: Any = None, **arguments: Any
    ) -> JobParam:
        """The param `job` of a rule that calls `function`, such as "estimates.bounds"."""
        python = python or ("python" if self.engine.uses_conda else sys.executable)
        program = [python, str(self.root / "scripts/run_job.py")]
        return JobParam(program, function, arguments, watch, self.plan.findings)

    def redo_outdated_jobs(self) -> None:
        """Give each rule one more input, which is newer than the outputs that are out of date."""
        for rule in self.engine.rules_with("job"):
            rule.add_input("outdated", partial(self._outdated_input, rule))

    def section(self, title: str) -> Callable[[Wildcards], str]:
        """A category of the report. Snakemake asks for it before it embeds any file."""

        def checked(wildcards: Wildcards) -> str:
            if not self._is_checked:
                self._refuse_outdated_results()
                self._is_checked = True
            return title

        return checked

    def _outdated_input(self, rule: Rule, wildcards: Wildcards) -> str:
        is_outdated = self.engine.is_main and self._is_outdated(rule, wildcards)
        return paths.OUTDATED if is_outdated else ancient(paths.OUTDATED)

    def _is_outdated(self, rule: Rule, wildcards: Wildcards) -> bool:
        if self.engine.will_run_jobs and not rule.name.startswith("plan"):
            self._tidy(wildcards.experiment if rule.name == "store" else None)
        outputs = rule.outputs(wildcards)
        if rule.name == "train":
            has_own_loss = wildcards.key not in self.plan.keys_with_built_in_loss
            return self._staleness.of_runs(Path(outputs[0]), has_own_loss)
        if not (recipe := rule.params.job.recipe(wildcards, rule.inputs(wildcards), outputs)):
            return False
        is_store = rule.name == "store"
        point = (
            trained([self.plan.point(wildcards.experiment, wildcards.point)])[0]
            if is_store
            else None
        )
        if point and point.experiment in self.plan.built_in:
            self._name_the_preset()
        self._asked_for[recipe] = point
        is_stale = _is_stale(self._staleness, recipe, point)
        if is_stale and self.engine.will_run_jobs and not recipe.receipt.exists():
            self._keep([Path(file) for file in outputs if Path(file).is_file()])
        return is_stale

    def _name_the_preset(self) -> None:
        if not self._has_named_preset:
            self._has_named_preset, preset = True, self.plan.config.preset
            hint = "" if preset == "paper" else " (reduced runs; preset=paper is the full scale)"
            self.engine.logger.info(f"Preset: {preset}{hint}")

    def _keep(self, files: list[Path]) -> None:
        """Set aside the files that a job would replace, and that no job is known to have made."""
        sources = (variant.source for variant in self.plan.variants)
        data = {
            f.resolve() for s in sources if files and isinstance(s, OwnData) for f in files_of(s)
        }
        for file in files:
            if file.resolve() in data:
                sys.exit(f"error: {file} is an experiment's data, and a job's output too. Move it")
            self.engine.logger.warning(
                f"No job is known to have made {file}: moved to {paths.SUPERSEDED}"
            )
        _set_aside(files)

    def _refuse_outdated_results(self) -> None:
        staleness = Staleness()  # Jobs may have run since the first look.
        for recipe, point in self._asked_for.items():
            was_made = recipe.receipt.exists() or Path(recipe.outputs[0]).exists()
            if was_made and _is_stale(staleness, recipe, point):
                sys.exit(
                    f"error: {recipe.outputs[0]} no longer matches the config, the data or the "
                    "code. Run the same command without --report first"
                )

    def _tidy(self, experiment: str | None) -> None:
        """Called for each job of the DAG, so first of all before Snakemake looks at any input."""
        if not self._is_prepared:
            self._is_prepared = True
            _clear_unusable_files(self.plan.variants)
        if experiment and experiment not in self._tidied:
            self._tidied.add(experiment)
            if old := _files_of_old_points(experiment, self.plan.points[experiment]):
                _set_aside(old)
                names = ", ".join(file.name for file in old)
                self.engine.logger.info(
                    f"No longer part of {experiment}, so moved to {paths.SUPERSEDED}: {names}"
                )


def _is_stale(staleness: Staleness, recipe: Recipe, point: TrainedPoint | None) -> bool:
    return staleness.of_store(recipe, point) if point else staleness.of_outputs(recipe)


def _clear_unusable_files(variants: list[Variant]) -> None:
    """Of the files that a rule makes without training, remove those that must be made again."""
    features = {Path(file) for variant in variants for file in variant.features_files()}
    archives = features | {Path(file) for variant in variants for file in variant.pool_files()}
    for key, pattern in product(
        {v.training.draw for v in variants}, (paths.SUPERSAMPLES, paths.MASKS)
    ):
        archives |= {*paths.existing(pattern, key=key, n="*", supersamples="*", runs="*")}
    for archive in archives:
        if archive.is_file() and not zipfile.is_zipfile(archive):
            archive.unlink()
    for weights in {Path(file) for variant in variants for file in variant.weights_files()}:
        with suppress(FileNotFoundError):
            try:
                fetched_commit(weights)
            except FcmiError:
                weights.unlink()
    models = {Path(paths.MODEL.format(key=v.model_key)) for v in variants if v.embedding}
    _set_aside([path for path in features | models if lacks_version(path)])


def _files_of_old_points(experiment: str, points: list[Point]) -> list[Path]:
    """The stores and tables of points that the experiment no longer has."""
    names = {point.name for point in points}
    found = {
        file
        for pattern, estimate in product(paths.OF_A_POINT, paths.ESTIMATES)
        for file in paths.existing(pattern, estimate=estimate, experiment=experiment, point="n*")
    }
    return sorted(
        f for f in found if re.fullmatch(paths.POINT_NAME, f.stem) and f.stem not in names
    )


def _set_aside(files: list[Path]) -> None:
    for file in files:
        place = paths.SUPERSEDED / file.as_posix().removeprefix(f"{paths.RESULTS}/")
        if place.is_file():
            place = place.with_stem(f"{place.stem}.{file_checksum(file)[:8]}")
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)
