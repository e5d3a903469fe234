"""Draw the masks of a block of runs."""

from pathlib import Path

from fcmi.base.files import write_arrays
from fcmi.data.sampling import draw_masks
from fcmi.workflow.paths import span


def main(seed: int, n: int, supersamples: str, runs: str, output: Path) -> None:
    drawn = [draw_masks(n, seed, number, span(runs)) for number in span(supersamples)]
    write_arrays(output, supersample=span(supersamples), run=span(runs), mask=drawn)
