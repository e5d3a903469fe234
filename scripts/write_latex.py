"""Write a figure's curves as a LaTeX table."""

from pathlib import Path

from fcmi.files import write_text
from fcmi.plotting.latex import latex
from fcmi.plotting.settings import Selection
from fcmi.plotting.values import readable
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.tables import table_of_curves


def main(
    plug_in: list[Path],
    corrected: list[Path],
    audits: list[Path],
    labels: list[Json],
    selection: Selection,
    output: Path,
) -> None:
    table = table_of_curves(plug_in, corrected, audits, labels)
    x = selection.x
    if selection.hue:  # A row for each colour and x.
        rows = table[selection.hue].map(readable) + ", " + table[x].map(readable)
        table = table.drop(columns=selection.hue).assign(**{f"series, {x}": rows})
        x = f"series, {x}"
    write_text(output, latex(table, x, selection.curves, selection.names))


run(main)
