"""What a rule declares for one job, and the command that hands it to scripts/run_job.py."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from fcmi.base.files import atomic, digest
from fcmi.base.records import Json, as_plain
from fcmi.workflow import paths
from fcmi.workflow.engine import Wildcards, with_cached_signature

ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": 10**9,
    "MALLOC_TRIM_THRESHOLD_": 2 * 10**9,
    "MALLOC_TOP_PAD_": 10**8,
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
"""glibc then keeps a network's freed activations, and need not fault them in at each step."""


class DeclaredRule:
    """A rule as the Snakefile's `rules` shows it, evaluated for the wildcards of one job."""

    def __init__(self, rule: Any) -> None:
        self._outputs = [*map(str, rule.output)]
        self._inputs = [item for name, item in rule.input.items() if name != "changed"]
        named = dict(rule.params.items())
        self.code: list[str] = [*rule.params][: len(rule.params) - len(named)]
        """Its params without a name, which are the fingerprints of fcmi's source files."""
        # Nor does Snakemake compare a param that is derived from the job's files.
        self._params = {
            name: with_cached_signature(param) if callable(param) else param
            for name, param in named.items()
            if not (callable(param) and len(inspect.signature(param).parameters) > 1)
        }

    def outputs(self, wildcards: Wildcards) -> list[str]:
        values = dict(wildcards.items())
        return [pattern.format_map(values) for pattern in self._outputs]

    def inputs(self, wildcards: Wildcards) -> list[str]:
        return [*_files(self._inputs, wildcards)]

    def params(self, wildcards: Wildcards) -> Json:
        return _evaluated(self._params, wildcards)

    def recorded(self, params: Json) -> Json:
        """The params as a receipt holds them, with a key for each source file."""
        return params | ({"fcmi": dict(f.split() for f in self.code)} if self.code else {})


def _evaluated(given: Json, wildcards: Wildcards) -> Json:
    return {name: each(wildcards) if callable(each) else each for name, each in given.items()}


def _files(item: Any, wildcards: Wildcards) -> Iterable[str]:
    if isinstance(item, list):
        return [file for part in item for file in _files(part, wildcards)]
    if isinstance(item, str):
        return [str(item).format_map(dict(wildcards.items()))]
    found = item(wildcards)
    return map(str, [found] if isinstance(found, str) else found)


def files_to_record(inputs: Iterable[str], outputs: list[str]) -> list[str]:
    """The files that a job's receipt lists. The params of a store stand for its many inputs."""
    if not outputs or outputs[0].startswith((*paths.KEYED, "results/trained/", paths.REASONS)):
        return []
    left_out = ("results/trained/", "results/supersamples/", paths.REASONS)
    return [*outputs, *(file for file in inputs if not file.startswith(left_out))]


class Program(tuple[str, ...]):
    """The first words of a command. A report prints each param, and must show no absolute path."""

    def __repr__(self) -> str:
        return "scripts/run_job.py"


@dataclass(frozen=True)
class Commands:
    rule: Callable[[str], DeclaredRule]
    script: Path
    uses_conda: bool

    def runner(
        self, rule: str, in_own_env: bool = True, is_torch: Any = None, **private: Any
    ) -> Callable[..., Program]:
        """A rule's param `run`: Python, scripts/run_job.py and the file with the job's settings.

        That file holds the rule's params and `private`, whose values may be functions of the
        wildcards too. Those are never shown or compared, so they must decide no result, or be
        covered by a key or a param. Where `is_torch` of the wildcards is true, the job is started
        with the options of `ALLOCATOR`.
        """
        python = "python" if self.uses_conda and in_own_env else _short(Path(sys.executable))
        start = python, _short(self.script), "--settings"
        last: list[Any] = [None, None]

        def run(wildcards: Wildcards, input: Any, output: Any) -> Program:
            declared = self.rule(rule)
            call = {
                "params": declared.recorded(declared.params(wildcards)),
                "private": _evaluated(private, wildcards),
                "files": files_to_record(input, [*output]),
                "outputs": [] if not output or paths.is_marker(output[0]) else [*output][1:],
            }
            if call != last[0]:  # The many blocks of one point have the same settings.
                settings = _saved(json.dumps(as_plain(call), indent=1))
                prefix = _allocator() if is_torch and is_torch(wildcards) else ()
                last[:] = call, Program([*prefix, *start, settings])
            return last[1]

        return with_cached_signature(run)


def _allocator() -> list[str]:
    """The start of a command that sets those of the options that the user has not."""
    return ["env", *(f"{k}={value}" for k, value in ALLOCATOR.items() if k not in os.environ)]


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
