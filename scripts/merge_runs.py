"""Merge run files into a store."""

from pathlib import Path

import numpy as np

from fcmi.data.supersamples import Supersamples
from fcmi.planning.entry import run
from fcmi.runs.description import Description
from fcmi.runs.merge import build_store
from fcmi.runs.runfiles import read_runs
from fcmi.store import write_store


def main(runs: list[Path], supersamples: list[Path], about: Description, output: Path) -> None:
    records = np.concatenate([read_runs(path) for path in runs])
    write_store(build_store(records, Supersamples.read(*supersamples, inputs=False), about), output)


run(main)
