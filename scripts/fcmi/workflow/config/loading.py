"""Lay the user's config over a preset, and check the result."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from fcmi.data.settings import DATA_KINDS
from fcmi.errors import FcmiError
from fcmi.records import Json
from fcmi.training.kinds import KINDS, LEARNER_KINDS
from fcmi.training.kinds.neural import TorchSettings
from fcmi.validation import validated
from fcmi.workflow.config.schema import Config

FOR_EVERY_EXPERIMENT = ("seed", "masks", "supersamples", "masks_per_job")
KINDS_UNDER = {"data": DATA_KINDS, "learner": LEARNER_KINDS}


def read_yaml(path: str | Path) -> Any:
    """Unlike Snakemake's reader, this one refuses a repeated key."""
    try:
        return YAML(typ="safe").load(Path(path))
    except YAMLError as error:
        raise FcmiError(f"{path}: {' '.join(str(error).split()[:60])}") from error


@cache
def read_preset(folder: Path, preset: str) -> Json:
    """The figures and experiments of a preset. `quick` is a set of changes to `paper`."""
    if preset == "paper":
        return read_yaml(folder / "figures.yaml") | read_yaml(folder / "presets/paper.yaml")
    return merged(read_preset(folder, "paper"), read_yaml(folder / f"presets/{preset}.yaml"))


def load_config(folder: Path, given: Json, files: Iterable[str] = ()) -> Config:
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
        for name in config["experiments"]:
            base = preset["experiments"].get(name, {}) | shared
            changes = own.get("experiments", {}).get(name, {})
            experiments[name] = merged(base, changes)
            if isinstance(experiments[name], dict) and "learner" in experiments[name]:
                learner = experiments[name]["learner"]
                experiments[name]["learner"] = with_precision(learner, top.precision)
        config["experiments"] = experiments
    return validated(Config, config)


def merged(base: Any, changes: Any, under: str = "") -> Any:
    """Mappings merge key by key, unless `changes` picks another kind of data or learner."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    choice = KINDS_UNDER.get(under)
    if choice and choice.key_among(changes) not in (None, choice.key_among(base)):
        # Other data for the same experiment is still embedded by the same model.
        is_embedded = "embed" in base and "gaussian" not in changes
        return {"embed": base["embed"]} | changes if is_embedded else changes
    return base | {key: merged(base.get(key), value, key) for key, value in changes.items()}


def with_precision(learner: Any, precision: str | None) -> Any:
    """The config's general `precision` is for each torch learner that has none of its own."""
    kind = LEARNER_KINDS.key_among(learner) if isinstance(learner, dict) else None
    is_torch = kind is not None and issubclass(KINDS[kind], TorchSettings)
    return {"precision": precision} | learner if precision and is_torch else learner
