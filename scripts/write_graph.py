"""Write the workflow's rule graph or job graph for some targets, in Graphviz's language."""

import json
import subprocess
import tempfile
from pathlib import Path

from fcmi.cli import snakemake_command
from fcmi.files import write_text
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run


def main(kind: str, target: str, config: Json, output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "config.json"
        file.write_text(json.dumps(config))
        flag = {"rules": "--rulegraph", "jobs": "--dag"}[kind]
        command = snakemake_command([target, flag, "dot", "--forceall", "--configfile", str(file)])
        graph = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    write_text(output, graph)


run(main)
