"""Write a figure's provenance."""

import json
from pathlib import Path

from fcmi.files import write_text
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.provenance import Origin, provenance


def main(origin: Origin, files: list[Path], stores: list[Path], output: Path) -> None:
    write_text(output, json.dumps(provenance(origin, files, stores), indent=2) + "\n")


run(main)
