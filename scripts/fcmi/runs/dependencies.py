"""What the user's code read as it ran, so that its results are reused only while that is unchanged.

A key holds what can be known before a run. The rest is found as a compiler finds a program's
headers: it is recorded during the run, with a checksum, and checked before the run is reused.

    file:PATH      The content of a file; of a Python file, its syntax tree
    folder:PATH    The names in a folder that was listed
    env:NAME       An environment variable
    module:NAME    The source that Python finds for one of the user's modules
    loaded:NAME    The code and values of a module that was in memory before the call
"""

import importlib
import os
import re
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path

from fcmi.base.errors import FcmiError, is_users
from fcmi.base.files import digest
from fcmi.learners.usercode import pinned
from fcmi.runs.identity import identity, match_their_files
from fcmi.runs.sources import checksum, imported_files, parsed

Dependencies = dict[str, str | None]
"""The checksum of each thing that was read, or None if it did not exist."""

KINDS = ("file:", "folder:", "env:", "module:", "loaded:")
UNKNOWN = "unknown"
"""In place of a checksum that could not be had. It matches nothing, so the run is never reused."""
PLACEMENT = re.compile(
    r"(SLURMD?|SRUN|SNAKEMAKE|PYTEST)_\w+|\w+_NUM_THREADS|(GOTO|VECLIB)_\w+|CUDA_VISIBLE_DEVICES"
    r"|HOSTNAME|PATH|(OLD)?PWD|SHLVL|_|TMP|TE?MP(DIR)?"
)
"""Variables that say where a job runs. Like the device, they do not make a run out of date."""


def changed(recorded: Dependencies) -> list[str]:
    """The dependencies that are no longer as they were recorded."""
    compared = (name for name in recorded if name.startswith(KINDS))
    return [
        name for name in compared if recorded[name] == UNKNOWN or recorded[name] != state_of(name)
    ]


def combined(parts: Iterable[Dependencies]) -> Dependencies:
    """The dependencies of several runs together. They must have read the same files."""
    together: Dependencies = {}
    for part in parts:
        for name, state in part.items():
            states = {together.setdefault(name, state), state}
            if len(states) > 1:
                if name.startswith(("file:", "module:")) and not states & {None, UNKNOWN}:
                    raise edited(name)
                together[name] = UNKNOWN
    return together


def state_of(name: str) -> str | None:
    """The present checksum of a dependency."""
    kind, _, subject = name.partition(":")
    try:
        if kind == "env":
            return digest(os.environ[subject]) if subject in os.environ else None
        if kind == "loaded":
            with pinned({}):
                return identity(importlib.import_module(subject))
        if kind == "module":
            loaded = {subject: sys.modules[subject]} if subject in sys.modules else {}
            file = module_files(subject, sys.path)[-1]
            return _content(file) if match_their_files(loaded, {}) else UNKNOWN
        if kind == "folder":
            names = (entry.name for entry in Path(subject).iterdir())
            return digest(sorted(n for n in names if not n.startswith((".", "__pycache__"))))
        return _content(subject)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except Exception:  # It may have run a module of the user's.
        return UNKNOWN


def _content(file: str | Path) -> str:
    if os.fspath(file).endswith(".py"):
        return parsed(Path(file), Path(file).read_bytes()).syntax
    return checksum(file)


def module_files(module: str, path: list[str]) -> list[Path]:
    """The user's files that importing `module` would run. It imports nothing."""
    top = module.partition(".")[0]
    specs = (
        finder.find_spec(top, path if finder is PathFinder else None)
        for finder in sys.meta_path
        if finder is PathFinder or "editable" in f"{finder!r}".lower()
    )
    spec = next(filter(None, specs), None) if top else None
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    files = imported_files([Path(place).parent for place in places], module)
    return [file for file in files if is_users(str(file))]


def edited(name: str) -> FcmiError:
    return FcmiError(f"{name.partition(':')[2]} changed while the learner trained. Run it again")
