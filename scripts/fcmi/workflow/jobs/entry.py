"""Turn an entry script's `main` into a command line, with one flag for each parameter."""

import argparse
import atexit
import gc
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from types import NoneType
from typing import Any, get_args, get_origin

from fcmi.errors import exit_on_error
from fcmi.records import Json, Record
from fcmi.workflow.jobs.recipes import Recipe


def span(text: str) -> range:
    """`3-5` is 3, 4 and 5."""
    first, last = map(int, text.split("-"))
    return range(first, last + 1)


def run(main: Callable[..., None]) -> None:
    """A record is given as JSON. With --recipe, the finished outputs are noted as made by it."""
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(main)))
    parser.add_argument("--recipe", type=Path)
    for name, parameter in inspect.signature(main).parameters.items():
        parser.add_argument("--" + name.replace("_", "-"), **_flag(parameter.annotation))
    arguments = vars(parser.parse_args())
    # Most of a small job is importing libraries, and a third of that is collecting no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with exit_on_error():
        recipe = Recipe.read(file) if (file := arguments.pop("recipe")) else None
        main(**arguments)
        if recipe:
            recipe.note_as_followed()


def _flag(annotation: Any) -> dict[str, Any]:
    """A list takes any number of values. What may be None may lack its value, or be left out."""
    if get_origin(annotation) is list:
        return {"type": _reader(get_args(annotation)[0]), "nargs": "*", "required": True}
    if NoneType in get_args(annotation):
        return {"type": _reader(get_args(annotation)[0]), "nargs": "?"}
    return {"type": _reader(annotation), "required": True}


def _reader(kind: Any) -> Callable[[str], Any]:
    if kind == Json:
        return json.loads
    if issubclass(kind, Record):
        return lambda text: kind.of(json.loads(text))
    return span if kind is range else kind
