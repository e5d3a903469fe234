"""Turn an entry script's `main` into a command line, with one flag for each parameter."""

import argparse
import inspect
import json
from collections.abc import Callable
from typing import Any, get_args, get_origin

from fcmi.errors import exit_on_error

Json = dict[str, Any]


def span(text: str) -> range:
    """`3-5` is 3, 4 and 5."""
    first, last = map(int, text.split("-"))
    return range(first, last + 1)


def run(main: Callable[..., None]) -> None:
    readers: dict[Any, Any] = {Json: json.loads, range: span}
    parser = argparse.ArgumentParser(description=inspect.getdoc(inspect.getmodule(main)))
    for name, parameter in inspect.signature(main).parameters.items():
        many = get_origin(parameter.annotation) is list
        kind = get_args(parameter.annotation)[0] if many else parameter.annotation
        flag = "--" + name.replace("_", "-")
        parser.add_argument(
            flag, type=readers.get(kind, kind), nargs="*" if many else None, required=True
        )
    with exit_on_error():
        main(**vars(parser.parse_args()))
