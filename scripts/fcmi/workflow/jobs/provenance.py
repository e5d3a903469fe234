"""Trace a figure to all that made it."""

import json
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fcmi import __version__
from fcmi.base.files import file_checksum, write_text
from fcmi.base.headers import read_header
from fcmi.base.outputs import MEASURE_PREFIX
from fcmi.base.records import Json
from fcmi.base.redaction import redacted, short_path

LIBRARIES = ("numpy", "scipy", "pandas", "xarray", "matplotlib", "scikit-learn")
TRACED: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("seed", "threads", "format_version"), int),
    **dict.fromkeys(("data_checksum", "code_fingerprint", "device"), str),
    **dict.fromkeys(("weights_commit", "embedding_commit"), str),
    **dict.fromkeys(("settings", "versions"), lambda text: redacted(json.loads(text))),
}
"""The attributes of a store that a provenance file repeats, each with its reader."""


def main(
    files: list[Path], stores: list[Path], origin: Json, runs: list[str | None], output: Path
) -> None:
    """`runs` has the run folder of each store, if any."""
    versions = {"fcmi": __version__, "python": platform.python_version()}
    traced = origin | {
        "versions": versions | {name: version(name) for name in LIBRARIES},
        "sha256": {path.as_posix(): file_checksum(path) for path in files},
        "stores": [_of_store(*pair) for pair in zip(stores, runs, strict=True)],
    }
    write_text(output, json.dumps(traced, indent=2) + "\n")


def _of_store(path: Path, runs: str | None) -> Json:
    sizes, variables, recorded = read_header(path)
    traced = {"path": short_path(path.as_posix()), "sha256": file_checksum(path), "runs": runs}
    found = {key: read(recorded[key]) for key, read in TRACED.items() if key in recorded}
    return traced | {"sizes": sizes} | found | _own_code(found, variables, recorded)


def _own_code(found: Json, variables: set[str], recorded: Json) -> Json:
    """A store's own loss and its measures, each with its code and the fingerprint of that.

    The measures in a function's `Outputs` come from the code of that function.
    """
    settings = found.get("settings", {})
    learner, loss = (settings.get(key) for key in ("learner", "loss"))
    learner, loss = (part if isinstance(part, dict) else {} for part in (learner, loss))
    fingerprints = json.loads(recorded.get("measure_fingerprints", "{}"))
    names = sorted(
        k.removeprefix(MEASURE_PREFIX) for k in variables if k.startswith(MEASURE_PREFIX)
    )
    of_function = recorded.get("code_fingerprint") if "function" in learner else None
    measures = {
        name: {
            "code": learner.get("measures", {}).get(name, learner.get("function")),
            "fingerprint": fingerprints.get(name, of_function),
        }
        for name in names
    }
    own_loss = {"code": loss.get("function"), "fingerprint": recorded.get("loss_fingerprint")}
    return ({"loss": own_loss} if own_loss["code"] else {}) | (
        {"measures": measures} if names else {}
    )
