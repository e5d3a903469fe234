"""Draw estimates against the number of masks, and the information of each pair."""

from pathlib import Path

from fcmi.plots.curves import draw_diagnostics
from fcmi.plots.series import default_curves, plotted_numbers
from fcmi.plots.settings import CORRECTED, Layout
from fcmi.results import read_csv, write_csv


def main(
    masks: Path, pairs: Path, style: list[str], title: str, output: list[Path], numbers: Path
) -> None:
    table = read_csv(masks)
    curves = default_curves(table)
    corrected = default_curves(table[table["estimator"] == "corrected"])[0]  # It has no gap.
    curves[2:] = [*({corrected} - set(curves)), CORRECTED + corrected, *curves[2:]]
    shown = plotted_numbers(table, numbers.stem, curves, "masks", None, floors=True)
    write_csv(shown, numbers)
    layout = Layout(title=title, x_label="Masks used", style=(*style,))
    draw_diagnostics(shown, read_csv(pairs), layout, output)
