"""Write the graph of rules or of jobs, in Graphviz's language."""

import json
import subprocess
import tempfile
from pathlib import Path

from fcmi.base.files import write_text
from fcmi.base.records import Json, as_plain
from fcmi.workflow.launch import snakemake_command


def main(kind: str, target: str, config: Json, output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "config.json")).write_text(json.dumps(as_plain(config)))
        flag = {"rules": "--rulegraph", "jobs": "--dag"}[kind]
        command = snakemake_command([target, flag, "dot", "--forceall", "--configfile", str(file)])
        write_text(output, subprocess.check_output(command, text=True))
