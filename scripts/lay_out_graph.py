"""Draw a graph with Graphviz."""

import shutil
import subprocess
from pathlib import Path

from fcmi.errors import FcmiError
from fcmi.workflow.jobs.entry import run


def main(graph: Path, output: Path) -> None:
    if not shutil.which("dot"):
        raise FcmiError("install Graphviz, or ask for the .dot file")
    subprocess.run(["dot", f"-T{output.suffix[1:]}", graph, "-o", output], check=True)


run(main)
