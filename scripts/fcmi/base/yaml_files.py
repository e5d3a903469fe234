"""Read YAML strictly, and give each value that was written without quotes its own type."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.scalarstring import PlainScalarString, ScalarString

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json, with_keys_restored

UNTYPED = ("params", "fit_params", "values", "where")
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
