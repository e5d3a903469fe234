"""Run one job of the workflow: `run_job.py --settings FILE jobs/MODULE.py --NAME VALUE...`

It calls `main` of that module of fcmi/workflow/jobs/. Each argument comes from the flag of its
name, or else from the settings file, which holds the rule's param `job`.
"""

import argparse
import atexit
import gc
import importlib
import json
import sys
from pathlib import Path
from typing import get_origin, get_type_hints

from fcmi.base.errors import exit_on_error
from fcmi.base.records import rebuilt


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--settings", type=Path, required=True)
    parser.add_argument("module", type=Path)
    for flag in filter(lambda word: word.startswith("--"), arguments[3:]):
        parser.add_argument(flag, nargs="*")
    flags = vars(parser.parse_args(arguments))
    given = json.loads(flags.pop("settings").read_bytes())
    job = importlib.import_module(f"fcmi.workflow.jobs.{flags.pop('module').stem}").main
    types = get_type_hints(job, include_extras=True)
    del types["return"]
    for flag, words in flags.items():
        one = (int(words[0]) if types[flag] is int else words[0]) if words else None
        given[flag] = words if get_origin(types[flag]) is list else one
    job(**{name: rebuilt(kind, given[name]) for name, kind in types.items()})


if __name__ == "__main__":
    # Most of a small job is importing libraries, and a third of that is collecting no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with exit_on_error():
        main(sys.argv[1:])
