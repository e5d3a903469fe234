"""Run one job of the workflow: `run_job.py --settings FILE jobs/MODULE.py:FUNCTION --NAME VALUE...`

The function is in fcmi/workflow/jobs/. Each of its arguments comes from the flag of that name, or
else from the settings file, which holds the rule's params.
"""

import argparse
import atexit
import gc
import importlib
import json
import sys
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from fcmi.base.errors import exit_on_error
from fcmi.base.records import rebuilt
from fcmi.workflow import paths
from fcmi.workflow.receipts import Receipt, checksums_of
from fcmi.workflow.superseded import is_usable, set_aside


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--settings", type=Path, required=True)
    parser.add_argument("function")
    for flag in filter(lambda word: word.startswith("--"), arguments[3:]):
        parser.add_argument(flag, nargs="*")
    flags = vars(parser.parse_args(arguments))
    settings = json.loads(flags.pop("settings").read_bytes())
    given = {"params": settings["params"]} | settings["params"] | settings["private"]
    output = flags.get("output", [""])[0]
    is_draw = output.startswith(paths.DRAWS)  # It is quickly made again, and its inputs may be new.
    if given.get("keep") or (paths.is_keyed(output) and not is_draw and is_usable(Path(output))):
        return
    if not is_draw:
        _set_aside_foreign_outputs(output, settings["outputs"])
    dependencies = _call(flags.pop("function"), given, flags) or {}
    if files := settings["files"]:
        checksums = checksums_of(files)
        Receipt(params=given["params"], checksums=checksums, dependencies=dependencies).write(
            output
        )


def _set_aside_foreign_outputs(first: str, others: list[str]) -> None:
    """Set aside the outputs that exist, unless a receipt says that a job has made them."""
    if first and not Receipt.path(first).exists():
        found = [Path(file) for file in (first, *others) if Path(file).exists()]
        for file in found:
            print(f"{file} is damaged, or no job made it: moved to {paths.SUPERSEDED}")
        set_aside(found)


def _call(reference: str, given: dict[str, Any], flags: dict[str, list[str]]) -> Any:
    file, _, name = reference.partition(":")
    if (
        file == "jobs/figures.py"
    ):  # seaborn would take a second to load SciPy, which no figure uses.
        sys.modules["scipy"] = None  # type: ignore[assignment]
    function = getattr(importlib.import_module(f"fcmi.workflow.jobs.{Path(file).stem}"), name)
    types = get_type_hints(function, include_extras=True)
    del types["return"]
    for flag, words in flags.items():
        one = (int(words[0]) if types[flag] is int else words[0]) if words else None
        given[flag] = words if get_origin(types[flag]) is list else one
    return function(**{name: rebuilt(kind, given[name]) for name, kind in types.items()})


if __name__ == "__main__":
    # Most of a small job is importing libraries, and a third of that is collecting no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with exit_on_error():
        main(sys.argv[1:])
