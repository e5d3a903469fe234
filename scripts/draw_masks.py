"""Draw the masks of a block of runs."""

from pathlib import Path

from fcmi.entry import Json, run
from fcmi.files import write_arrays
from fcmi.sampling import draw_masks


def main(settings: Json, n: int, supersamples: range, runs: range, output: Path) -> None:
    masks = [draw_masks(n, settings["seed"], number, runs) for number in supersamples]
    write_arrays(output, supersample=supersamples, run=runs, mask=masks)


run(main)
