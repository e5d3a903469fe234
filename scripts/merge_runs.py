"""Merge run files into a store."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.merge import merge_files
from fcmi.store import write_store


def main(runs: list[Path], supersamples: list[Path], settings: Json, output: Path) -> None:
    write_store(merge_files(runs, supersamples, settings), output)


run(main)
