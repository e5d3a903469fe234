"""Write a figure's provenance."""

import json
from pathlib import Path

from fcmi.files import write_text
from fcmi.planning.entry import run
from fcmi.planning.provenance import About, provenance


def main(about: About, files: list[Path], stores: list[Path], output: Path) -> None:
    write_text(output, json.dumps(provenance(about, files, stores), indent=2) + "\n")


run(main)
