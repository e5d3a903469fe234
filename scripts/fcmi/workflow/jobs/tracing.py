"""The jobs that trace results: provenance, and graphs of the DAG."""

import json
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fcmi import __version__
from fcmi.base.errors import FcmiError
from fcmi.base.files import atomic, file_checksum, write_text
from fcmi.base.headers import read_header
from fcmi.base.records import Json, as_plain
from fcmi.base.redaction import redacted, short_path
from fcmi.cli import snakemake_command

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "matplotlib", "scikit-learn")
TRACED: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("seed", "threads", "format_version"), int),
    **dict.fromkeys(("data_checksum", "code_fingerprint", "device"), str),
    **dict.fromkeys(("weights_commit", "embedding_commit"), str),
    **dict.fromkeys(("settings", "versions"), lambda text: redacted(json.loads(text))),
}
"""The attributes of a store that a provenance file repeats, each with its reader."""


def provenance(
    files: list[Path], stores: list[Path], origin: Json, runs: list[str | None], output: Path
) -> None:
    """Trace a figure to all that made it. `runs` has the run folder of each store, if any."""
    versions = {"fcmi": __version__, "python": platform.python_version()}
    traced = origin | {
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "sha256": {path.as_posix(): file_checksum(path) for path in files},
        "stores": [_of_store(*pair) for pair in zip(stores, runs, strict=True)],
    }
    write_text(output, json.dumps(traced, indent=2) + "\n")


def _of_store(path: Path, runs: str | None) -> Json:
    sizes, _, recorded = read_header(path)
    traced = {"path": short_path(path.as_posix()), "sha256": file_checksum(path), "runs": runs}
    found = {key: read(recorded[key]) for key, read in TRACED.items() if key in recorded}
    return traced | {"sizes": sizes} | found


def graph(kind: str, target: str, config: Json, output: Path) -> None:
    """Write the graph of rules or of jobs, in Graphviz's language."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "config.json"
        file.write_text(json.dumps(as_plain(config)))
        flag = {"rules": "--rulegraph", "jobs": "--dag"}[kind]
        command = snakemake_command([target, flag, "dot", "--forceall", "--configfile", str(file)])
        text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    write_text(output, text)


def graph_picture(graph: Path, output: Path) -> None:
    """Draw a graph with Graphviz."""
    if not shutil.which("dot"):
        raise FcmiError("install Graphviz, or ask for the .dot file")
    subprocess.run(["dot", f"-T{output.suffix[1:]}", graph, "-o", output], check=True)


def copy(source: Path, output: Path) -> None:
    """Copy a file to where users look for it."""
    shutil.copyfile(source, output)


def keep(copies: dict[str, str]) -> None:
    """Copy files to results/reproduction. The mapping gives the original of each."""
    for name, original in copies.items():
        with atomic(Path("results/reproduction", name)) as temporary:
            shutil.copyfile(original, temporary)
