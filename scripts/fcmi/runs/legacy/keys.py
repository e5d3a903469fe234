"""How fcmi 1.0 keyed its parts and a user's code. Today's keys are those wherever that is safe."""

from collections.abc import Sequence
from pathlib import Path

from fcmi.files import digest
from fcmi.runs.fingerprint import Source, sources_of

FIRST_REVISION = {
    "selection": "c7d9fe4226ca013c",
    "draws": "e6aee6487c44b11c",
    "network": "7e9a8312af65121f",
    "module": "7e9a8312af65121f",
    "estimator": "6d5f884c651e6e32",
    "function": "403f998f44e2d78f",
    "linear": "b4ddc81b38b0f5b5",
}
"""The name of each part in a key. A later part is named by its own name."""


class FirstReading:
    """What fcmi 1.0 made of the file or module `source`, whose whole code is `found`."""

    def __init__(self, source: str, root: Path, found: dict[Path, Source]) -> None:
        entries = [Path(source).resolve()] if source.endswith(".py") else _files([root], source)
        seen = sources_of(entries, [root], _files)
        self.hash = digest(sorted(code.syntax for code in seen.values())) if seen else None
        self.missed = {file for file, code in found.items() if not (file in seen or code.is_empty)}
        # The hash leaves out the files' names, which is safe only with a single helper.
        self.is_safe = not self.missed and len(seen) <= 2


def _files(folders: Sequence[Path], module: str) -> list[Path]:
    """It resolved an import to one file at most, and any folder hid a module."""
    paths = [folder.joinpath(*module.split(".")) for folder in folders]
    files = [path / "__init__.py" if path.is_dir() else path.with_suffix(".py") for path in paths]
    return list(filter(Path.is_file, files))
