"""The jobs that join tables, or pick from them the numbers that a figure shows."""

from pathlib import Path

import pandas as pd

from fcmi.files import write_text
from fcmi.plots.series import beside_published, latex, plotted_numbers, unbeaten, value_text
from fcmi.plots.settings import Selection
from fcmi.records import Json
from fcmi.results import from_audit_row, from_bounds, read_csv, with_leading, write_csv


def join(tables: list[Path], output: Path) -> None:
    """Put tables one below the other, with each cell exactly as it was written."""
    parts = [pd.read_csv(table, dtype=str, keep_default_na=False) for table in tables]
    write_text(output, pd.concat(parts).to_csv(index=False, lineterminator="\n"))


def series(
    estimates: list[Path],
    audits: list[Path],
    labels: list[Json],
    selection: Selection,
    output: Path,
) -> None:
    """Write a figure's numbers as CSV or, if `output` is a .tex file, as a LaTeX table.

    `labels` tell the stores apart. `audits` is empty, or has a file for each.
    """
    parts = [*map(from_bounds, _by_point(estimates, labels, selection))]
    for file, own in zip(audits, labels, strict=bool(audits)):
        parts.append(with_leading(own, from_audit_row(read_csv(file).iloc[0])))
    table = pd.concat(parts)
    if output.suffix == ".tex":
        write_text(output, _as_latex(table, selection))
    else:
        chosen = selection.figure, selection.curves, selection.x, selection.n, selection.floors
        write_csv(plotted_numbers(table, *chosen, selection.hue, selection.intervals), output)


def trade_off(rows: list[Path], labels: list[Json], columns: Json, output: Path) -> None:
    """Take a trade-off's numbers from the rows of its stores."""
    tables = [read_csv(file).loc[:, "n":] for file in rows]  # `labels` replace the earlier columns.
    table = pd.concat(map(with_leading, labels, tables), ignore_index=True)
    write_csv(table.assign(unbeaten=unbeaten(table, columns["y"])), output)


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


def _as_latex(table: pd.DataFrame, selection: Selection) -> str:
    x = selection.x
    if selection.hue:  # A row for each colour and x.
        rows = table[selection.hue].map(value_text) + ", " + table[x].map(value_text)
        table = table.drop(columns=selection.hue).assign(**{f"series, {x}": rows})
        x = f"series, {x}"
    return latex(table, x, selection.curves, selection.names, math=selection.math)
