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
        kind, flag = parameter.annotation, "--" + name.replace("_", "-")
        if get_origin(kind) is list:
            parser.add_argument(flag, type=get_args(kind)[0], nargs="*", required=True)
        else:
            parser.add_argument(flag, type=readers.get(kind, kind), required=True)
    with exit_on_error():
        main(**vars(parser.parse_args()))
