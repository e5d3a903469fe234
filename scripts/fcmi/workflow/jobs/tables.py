"""The jobs that join tables, or pick from them the numbers that a figure shows."""

from pathlib import Path

import pandas as pd

from fcmi.base.files import write_text
from fcmi.base.records import Json
from fcmi.plots.series import (
    are_numbers,
    beside_published,
    latex_of_figure,
    pareto_front,
    plotted_numbers,
    value_text,
)
from fcmi.plots.settings import GIVEN, Selection, Table
from fcmi.results import from_audit_row, from_bounds, read_csv, with_leading, write_csv


def join(tables: list[Path], output: Path) -> None:
    """Put tables one below the other, with each cell exactly as it was written."""
    parts = [pd.read_csv(table, dtype=str, keep_default_na=False) for table in tables]
    write_text(output, pd.concat(parts).to_csv(index=False, lineterminator="\n"))


def series(
    estimates: list[Path],
    audits: list[Path],
    given: Path | None,
    labels: list[Json],
    selection: Selection,
    output: Path,
) -> None:
    """Write a figure's numbers, followed by any that are `given` in a file of the user's.

    `labels` tell the stores apart. `audits` is empty, or has a file for each.
    """
    parts = [*map(from_bounds, _by_point(estimates, labels, selection))]
    for file, own in zip(audits, labels, strict=bool(audits)):
        parts.append(with_leading(own, from_audit_row(read_csv(file).iloc[0])))
    chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
    numbers = plotted_numbers(pd.concat(parts), *chosen, selection.hue, selection.intervals)
    if given:
        from fcmi.data.curves import read_curves

        curves = read_curves(str(given), selection.figure)
        curves["series"] = GIVEN + curves["series"]
        if are_numbers(curves["x"]) and not are_numbers(numbers["x"]):
            curves["x"] = curves["x"].map(value_text)
        numbers = pd.concat([numbers, curves.reindex(columns=numbers.columns)])
    write_csv(numbers, output)


def latex(numbers: Path, text: list[str], table: Table, output: Path) -> None:
    """Set a figure's numbers as a LaTeX table. The columns in `text` hold names."""
    write_text(output, latex_of_figure(read_csv(numbers, tuple(text)), table))


def trade_off(rows: list[Path], labels: list[Json], columns: Json, output: Path) -> None:
    """Take a trade-off's numbers from the rows of its stores."""
    tables = [read_csv(file).loc[:, "n":] for file in rows]  # `labels` replace the earlier columns.
    table = pd.concat(map(with_leading, labels, tables), ignore_index=True)
    write_csv(table.assign(unbeaten=pareto_front(table, columns["y"], columns["x"])), output)


def comparison(
    estimates: list[Path], published: Path, labels: list[Json], selection: Selection, output: Path
) -> None:
    """Set a figure's numbers beside the published ones."""
    chosen = selection.figure, selection.x, selection.n
    table = pd.concat(_by_point(estimates, labels, selection))
    both = beside_published(table, read_csv(published), *chosen)
    write_csv(both.assign(reduced=selection.reduced), output)


def _by_point(files: list[Path], labels: list[Json], selection: Selection) -> list[pd.DataFrame]:
    """The rows of each store in all the files, led by its `labels`."""
    if not files:
        return []
    table = pd.concat(map(read_csv, files)).set_index("point")
    rows = (table.loc[[point]].reset_index(drop=True) for point in selection.points)
    return [*map(with_leading, labels, rows)]
