"""Draw the masks of a block of runs."""

from pathlib import Path

from fcmi.data.sampling import draw_masks
from fcmi.data.settings import DrawSettings
from fcmi.files import write_arrays
from fcmi.workflow.jobs.entry import run


def main(settings: DrawSettings, n: int, supersamples: range, runs: range, output: Path) -> None:
    masks = [draw_masks(n, settings.seed, number, runs) for number in supersamples]
    write_arrays(output, supersample=supersamples, run=runs, mask=masks)


run(main)
