"""Read the user's config, lay it over a preset, and check the result."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.scalarstring import PlainScalarString, ScalarString

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json, with_keys_restored
from fcmi.base.validation import validated
from fcmi.data.settings import DATA_KINDS
from fcmi.learners import KINDS, LEARNER_KINDS
from fcmi.learners.torch import TorchSettings
from fcmi.workflow.plan.config import Config

FOR_EVERY_EXPERIMENT = ("seed", "masks", "supersamples", "masks_per_job")
KINDS_UNDER = {"data": DATA_KINDS, "learner": LEARNER_KINDS}
UNTYPED = ("params", "values", "where")
"""The keys under which any type may stand, so that only quotes tell text from a number."""
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
CONSTANTS = {"true": True, "True": True, "false": False, "False": False, "null": None, "None": None}


def read_yaml(path: str | Path, reader: YAML | None = None) -> Any:
    """Read a YAML file. Unlike Snakemake's reader, this one refuses a repeated key."""
    try:
        return (reader or YAML(typ="safe")).load(Path(path))
    except YAMLError as error:
        raise FcmiError(f"{path}: {' '.join(str(error).split()[:60])}") from error


def as_written(config: Json, files: Iterable[str] = (), arguments: Iterable[str] = ()) -> Json:
    """Snakemake's `config`, in which what was written without quotes has its own type.

    Snakemake hands over `1e-3`, and every nested value of `--config`, as text. So the `files` and
    the `KEY=VALUE` arguments are read again, in rising order of priority, to see what was quoted.
    """
    reader = YAML()
    reader.preserve_quotes = True
    sources = [read_yaml(file, reader) for file in files]
    for key, _, value in (argument.partition("=") for argument in arguments):
        with suppress(YAMLError):  # Then Snakemake took it for text.
            sources.append({key: reader.load(value)})
    parts = [part for source in sources for part in _parts_like(config, source)]
    return _typed(with_keys_restored(config), parts, is_untyped=False)


def _parts_like(config: Json, source: Any) -> list[Any]:
    """`source`, or the part of it that a `module` statement has passed on as the config."""
    if not isinstance(source, dict) or source.keys() <= config.keys():
        return [source]
    return [source, *(part for within in source.values() for part in _parts_like(config, within))]


def _typed(value: Any, sources: list[Any], is_untyped: bool) -> Any:
    """`value` with its unquoted scalars read. The last of `sources` is how it was written."""
    if isinstance(value, dict):
        typed = {}
        pairs = [pair for source in sources if isinstance(source, dict) for pair in source.items()]
        for key, item in value.items():
            own = [pair for pair in pairs if pair[0] == key or str(pair[0]) == key]
            is_number = is_untyped and own and type(own[-1][0]) is int
            within = _typed(item, [pair[1] for pair in own], is_untyped or key in UNTYPED)
            typed[own[-1][0] if is_number else key] = within
        return typed
    if not sources:
        return value
    source = sources[-1]
    if isinstance(value, list) and isinstance(source, list) and len(value) == len(source):
        return [_typed(item, [own], is_untyped) for item, own in zip(value, source, strict=True)]
    if type(value) is int and isinstance(source, str) and ":" in source:
        return str(source)  # Snakemake's reader takes 1:00:00 for a number in base 60.
    is_quoted = isinstance(source, ScalarString | TaggedScalar)
    if not (is_untyped and isinstance(value, str)) or (
        is_quoted and not isinstance(source, PlainScalarString)
    ):
        return value
    if NUMBER.fullmatch(value):
        return int(value) if value.lstrip("+-").isdigit() else float(value)
    return CONSTANTS.get(value, value)


@cache
def read_preset(folder: Path, preset: str) -> Json:
    """The figures and experiments of a preset. `quick` is a set of changes to `paper`."""
    if preset == "paper":
        return read_yaml(folder / "figures.yaml") | read_yaml(folder / "presets/paper.yaml")
    return merged(read_preset(folder, "paper"), read_yaml(folder / f"presets/{preset}.yaml"))


def load_config(folder: Path, given: Json) -> Config:
    """The checked config. An experiment's key beats that at the top, which beats the preset."""
    given = {key: value for key, value in given.items() if key != "user"}
    if unknown := [key for key in given if key not in Config.__dataclass_fields__]:
        raise FcmiError(f"{unknown[0]}: unknown key. Settings for your own rules go under `user`")
    top = validated(Config, {k: v for k, v in given.items() if k not in ("experiments", "figures")})
    preset = read_preset(folder, top.preset)
    own = {key: value for key, value in given.items() if value is not None}
    config = merged(preset, own)
    if isinstance(config["experiments"], dict):
        shared = {key: value for key, value in top.plain().items() if key in FOR_EVERY_EXPERIMENT}
        experiments = {}
        for name in config["experiments"]:
            base = preset["experiments"].get(name, {}) | shared
            if top.precision and "precision" in base.get("learner", {}):
                base = merged(base, {"learner": {"precision": top.precision}})
            changes = own.get("experiments", {}).get(name, {})
            is_stored = isinstance(changes, dict) and "stores" in changes
            experiments[name] = changes if is_stored else merged(base, changes)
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
