"""Turn an entry script's `main` into a command line, with one flag for each parameter."""

import argparse
import atexit
import gc
import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args, get_origin

from fcmi.errors import exit_on_error
from fcmi.planning.recipes import Recipe
from fcmi.records import Json, Record


def span(text: str) -> range:
    """`3-5` is 3, 4 and 5."""
    first, last = map(int, text.split("-"))
    return range(first, last + 1)


def run(main: Callable[..., None]) -> None:
    """A record is given as JSON. With --recipe, the finished outputs are noted as made by it."""
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(main)))
    parser.add_argument("--recipe", type=Path)
    for name, parameter in inspect.signature(main).parameters.items():
        many = get_origin(parameter.annotation) is list
        kind = get_args(parameter.annotation)[0] if many else parameter.annotation
        flag = "--" + name.replace("_", "-")
        parser.add_argument(flag, type=_reader(kind), nargs="*" if many else None, required=True)
    arguments = vars(parser.parse_args())
    # Most of a small job is importing libraries, and a third of that is collecting no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with exit_on_error():
        recipe = Recipe.read(file) if (file := arguments.pop("recipe")) else None
        main(**arguments)
        if recipe:
            recipe.note_as_followed()


def _reader(kind: Any) -> Callable[[str], Any]:
    if kind == Json:
        return json.loads
    if issubclass(kind, Record):
        return lambda text: kind.of(json.loads(text))
    return span if kind is range else kind
