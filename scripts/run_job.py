"""Run one job of the workflow: `run_job.py MODULE.FUNCTION JSON...`.

The function is in fcmi/workflow/jobs/. The JSON, which may come in several pieces, holds its
arguments, or the files that hold them, and the job's recipe. Each argument is rebuilt as its
annotation says.
"""

import atexit
import gc
import importlib
import json
import sys
from pathlib import Path
from typing import Any, get_origin, get_type_hints

from fcmi.errors import exit_on_error
from fcmi.records import rebuilt
from fcmi.workflow.recipes import Recipe


def main(name: str, *pieces: str) -> None:
    call = json.loads("".join(pieces))
    module, _, name = name.partition(".")
    function = getattr(importlib.import_module(f"fcmi.workflow.jobs.{module}"), name)
    types = get_type_hints(function, include_extras=True)
    given = call["arguments"] | {
        k: json.loads(Path(v).read_bytes()) for k, v in call["in_files"].items()
    }
    dependencies = function(**{k: _argument(types[k], v) for k, v in given.items()})
    if call["recipe"]:
        Recipe.of(call["recipe"]).write_receipt(dependencies or {})


def _argument(annotation: Any, value: Any) -> Any:
    """Snakemake lists the files of an input, even where a function takes at most one."""
    if isinstance(value, list) and get_origin(annotation) is not list:
        value = value[0] if value else None
    return rebuilt(annotation, value)


if __name__ == "__main__":
    # Most of a small job is importing libraries, and a third of that is collecting no garbage.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    with exit_on_error():
        main(*sys.argv[1:])
