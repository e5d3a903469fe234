"""Write a figure's numbers, followed by any that are `given` in a file of the user's."""

from pathlib import Path

import pandas as pd

from fcmi.base.records import Json
from fcmi.data.curves import read_curves
from fcmi.plots.series import are_numbers, plotted_numbers, value_text
from fcmi.plots.settings import GIVEN, Selection
from fcmi.results import from_audit_row, from_bounds, read_csv, with_leading, write_csv


def main(
    estimates: list[Path],
    audits: list[Path],
    given: Path | None,
    labels: list[Json],
    selection: Selection,
    output: Path,
) -> None:
    """`labels` tell the stores apart. `audits` is empty, or has a file for each store."""
    parts = [*map(from_bounds, by_point(estimates, labels, selection))]
    for file, own in zip(audits, labels, strict=bool(audits)):
        parts.append(with_leading(own, from_audit_row(read_csv(file).iloc[0])))
    chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
    table = pd.concat(parts)
    numbers = plotted_numbers(table, *chosen, selection.hue, selection.intervals, selection.by)
    if selection.hue_has_epoch:
        numbers["hue"] = numbers["hue"] + ", epoch = " + numbers["epoch"].map(value_text)
    if given:
        curves = read_curves(str(given), selection.figure, are_numbers(numbers["x"]))
        curves["series"] = GIVEN + curves["series"]
        if are_numbers(curves["x"]) and not are_numbers(numbers["x"]):
            curves["x"] = curves["x"].map(value_text)
        numbers = pd.concat([numbers, curves.reindex(columns=numbers.columns)])
    write_csv(numbers, output)


def by_point(files: list[Path], labels: list[Json], selection: Selection) -> list[pd.DataFrame]:
    """The rows of each store in all the files, led by its `labels`."""
    if not files:
        return []
    table = pd.concat(map(read_csv, files)).set_index("point")
    rows = (table.loc[[point]].reset_index(drop=True) for point in selection.points)
    return [*map(with_leading, labels, rows)]
