"""Lay the user's config over a preset, and check the result."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from fcmi.errors import FcmiError
from fcmi.planning.schema import DATA_KINDS, Config
from fcmi.training.learners import LEARNERS, uses_trainer

FOR_EVERY_EXPERIMENT = ("seed", "masks", "supersamples", "masks_per_job")
Model = TypeVar("Model", bound=BaseModel)


def read_yaml(path: str | Path) -> Any:
    """Unlike Snakemake's reader, this one refuses a repeated key."""
    try:
        return YAML(typ="safe").load(Path(path))
    except YAMLError as error:
        raise FcmiError(f"{path}: {' '.join(str(error).split()[:60])}") from error


@cache
def read_preset(folder: Path, preset: str) -> dict[str, Any]:
    """The figures and experiments of a preset. `quick` is a set of changes to `paper`."""
    if preset == "paper":
        return read_yaml(folder / "figures.yaml") | read_yaml(folder / "presets/paper.yaml")
    return merged(read_preset(folder, "paper"), read_yaml(folder / f"presets/{preset}.yaml"))


def load_config(folder: Path, given: dict[str, Any], files: Iterable[str] = ()) -> Config:
    """An experiment's own key beats the same key at the top, which beats the preset."""
    for file in files:
        read_yaml(file)
    top = validated(Config, {k: v for k, v in given.items() if k not in ("experiments", "figures")})
    preset = read_preset(folder, top.preset)
    own = {key: value for key, value in given.items() if value is not None}
    config = merged(preset, own)
    if isinstance(config["experiments"], dict):
        shared = {key: value for key, value in top.plain().items() if key in FOR_EVERY_EXPERIMENT}
        experiments = {}
        for name, experiment in config["experiments"].items():
            base = preset["experiments"].get(name, {}) | shared
            learner = experiment.get("learner") if isinstance(experiment, dict) else None
            changes = own.get("experiments", {}).get(name, {})
            experiments[name] = merged(base, changes)
            if top.precision and isinstance(learner, dict) and uses_trainer(learner):
                experiments[name]["learner"] = {"precision": top.precision} | learner
        config["experiments"] = experiments
    return validated(Config, config)


def merged(base: Any, changes: Any) -> Any:
    """Mappings merge key by key, unless `changes` picks another kind of data or learner."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    kinds = {*DATA_KINDS, *LEARNERS}
    if kinds & changes.keys() and kinds & changes.keys() != kinds & base.keys():
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def validated(model: type[Model], values: Any, *where: str) -> Model:
    """Build `model`, or raise an error that names each faulty key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise FcmiError("; ".join(_describe(fault, where) for fault in error.errors())) from None


def _describe(fault: Any, where: tuple[str, ...]) -> str:
    key = ".".join(
        str(p) for p in (*where, *fault["loc"]) if isinstance(p, str) and p[:1] not in "<["
    )
    if fault["type"] == "extra_forbidden":
        return f"{key}: unknown key"
    if fault["type"] in ("missing", "value_error"):
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}"
    return f"{key}: {fault['msg']}, not {str(fault['input'])[:80]}"
