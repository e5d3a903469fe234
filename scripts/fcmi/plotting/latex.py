"""A bounds table for a paper."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd
from tabulate import tabulate

from fcmi.arguments import type_checked
from fcmi.plotting.names import label
from fcmi.plotting.series import chosen_axis, curve_rows, default_curves


@type_checked
def latex(
    table: pd.DataFrame,
    x: str | None = None,
    curves: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
    digits: int = 3,
) -> str:
    """A LaTeX tabular with a column for each curve, and its 95% intervals. It needs booktabs.

    Args:
        table: From `fcmi.bounds` or `fcmi.convergence`, or several such with a column for x.
        x: That column, which gives the rows. By default n, masks or epoch, if there is one.
        curves: As for `fcmi.plot`.
        names: Headings in place of the usual ones, by curve. They are set as plain text.
        digits: After the point, from 0 to 15.
    """
    x, places = chosen_axis(table, x, ("low", "high")), int(min(max(digits, 0), 15))
    curves = curves or default_curves(table)

    def cell(row: pd.Series) -> str:
        value, low, high = (f"{row[name]:.{places}f}" for name in ("value", "low", "high"))
        if pd.isna(row["value"]):
            return ""
        return value if pd.isna(row["low"]) else f"{value} ({low}, {high})"

    columns = [curve_rows(table if x else table.assign(n=0), curve, x or "n") for curve in curves]
    cells = pd.concat([rows.set_index("x").apply(cell, axis=1) for rows in columns], axis=1)
    headings = [label(curve, curves, names or {}) for curve in curves]
    body = cells.fillna("").to_numpy().tolist()
    if x:
        headings.insert(0, x)
        # A row that began with [ or * would be taken for an argument of the line break before it.
        body = [
            [re.sub(r"^(?=[\[*])", "\0", str(position)), *row]
            for position, row in zip(cells.index, body, strict=True)
        ]
    text = tabulate(body, headings, "latex_booktabs", disable_numparse=True)
    return text.replace("\0", "{}").replace("|", r"\textbar{}") + "\n"
