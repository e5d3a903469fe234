"""Merge run files into a store."""

from pathlib import Path

from fcmi.data.supersamples import Supersamples
from fcmi.planning.entry import run
from fcmi.runs.description import Description
from fcmi.runs.merge import build_store
from fcmi.runs.runfiles import read_runs
from fcmi.runs.userfiles import UserFiles
from fcmi.store import write_store


def main(runs: list[Path], supersamples: list[Path], about: Description, output: Path) -> None:
    data = Supersamples.read_without_inputs(supersamples)
    with UserFiles.of_code(about.loss.function).in_force(print):
        write_store(build_store([read_runs(path) for path in runs], data, about), output)


run(main)
