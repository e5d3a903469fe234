"""How a rule hands its settings to scripts/run_job.py: in a file, which the command names."""

import json
import os
import sys
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from fcmi.base.files import atomic, digest
from fcmi.base.records import Json, as_plain
from fcmi.workflow import paths
from fcmi.workflow.engine import Wildcards

ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": 10**9,
    "MALLOC_TRIM_THRESHOLD_": 2 * 10**9,
    "MALLOC_TOP_PAD_": 10**8,
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
"""glibc then keeps a network's freed activations, and need not fault them in at each step."""


class JobSettings(dict[str, Any]):
    """The value of a rule's param `job`. Snakemake sees and compares only the public ones."""

    def __init__(self, public: Json, private: Json, program: list[str]) -> None:
        super().__init__(as_plain(public))
        self.private, self.program = private, program

    def __format__(self, spec: str) -> str:
        """Without any `<`, as Snakemake's report embeds the users' text in a script as it is."""
        return str(self).replace("<", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}")

    @cached_property
    def command(self) -> list[str]:
        """Python, scripts/run_job.py, and a file that holds the public and private settings."""
        unset = [f"{name}={value}" for name, value in ALLOCATOR.items() if name not in os.environ]
        file = _saved(json.dumps({**self, **as_plain(self.private)}, indent=1))
        # With a fixed hash seed, a set of strings has the same order in every job.
        prefix = ["env", "PYTHONHASHSEED=0", *(unset if self.private.get("uses_torch") else ())]
        return [*prefix, *self.program, "--settings", file]


def job_settings(
    script: Path, uses_conda: bool, private: Json | None = None, **public: Any
) -> Callable[[Wildcards], JobSettings]:
    """A param function for the arguments of a job. Each is a value or a function of the wildcards.

    Those in `private` are never shown, so they must decide no result, or be covered by a key.
    """
    program = ["python" if uses_conda else _short(Path(sys.executable)), _short(script)]
    last: list[Any] = [None, None]

    def settings(wildcards: Wildcards) -> JobSettings:
        values = [
            {name: each(wildcards) if callable(each) else each for name, each in given.items()}
            for given in (public, private or {})
        ]
        if values != last[0]:  # The many training jobs of one point have the same settings.
            last[:] = values, JobSettings(values[0], values[1], program)
        return last[1]

    return settings


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if Path.cwd() in path.parent.parents else path)


@cache
def _saved(text: str) -> str:
    """The file that holds a job's settings. Only its owner can read it."""
    path = Path(paths.SETTINGS.format(key=digest(text)))
    if not (path.is_file() and path.read_text(encoding="utf-8") == text):
        with atomic(path) as temporary:
            temporary.touch(0o600)
            temporary.write_text(text, encoding="utf-8")
    return str(path)
