"""Merge run files into a store."""

from pathlib import Path

from fcmi.runs.description import Description
from fcmi.runs.division import Division
from fcmi.runs.draws import read_supersamples
from fcmi.runs.merge import build_store
from fcmi.runs.runfiles import read_runs
from fcmi.runs.userfiles import UserFiles
from fcmi.store import write_store
from fcmi.workflow.jobs.entry import run


def main(division: Division, description: Description, output: Path) -> None:
    data = read_supersamples([*map(Path, division.supersample_files())])
    blocks = (read_runs(Path(file)) for file in division.run_files())
    with UserFiles.of_code(description.loss.function).in_force(print):
        write_store(build_store(blocks, data, description), output)


run(main)
