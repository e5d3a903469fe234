"""Write a figure's provenance."""

import json
from pathlib import Path

from fcmi.entry import Json, run
from fcmi.files import write_text
from fcmi.provenance import provenance


def main(about: Json, files: list[Path], stores: list[Path], output: Path) -> None:
    write_text(output, json.dumps(provenance(about, files, stores), indent=2) + "\n")


run(main)
