"""A figure's panels: which numbers each one shows, where it lies, and the axes that they share."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from statistics import median_low
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from fcmi.base.outputs import MEASURE
from fcmi.plots.axes import wrapped
from fcmi.plots.series import in_order, value_text
from fcmi.plots.settings import AUDIT_CURVES, CURVE, FLOOR, GIVEN, Layout

ERRORS, ATTACK, ZOOM = "errors", "attack", "zoom"
MOST_COLUMNS = 4
"""A `column` with more values, and no `row`, goes on in further lines."""
CHARACTERS_AN_INCH = 14


@dataclass(frozen=True)
class Panel:
    numbers: pd.DataFrame
    unit: str
    """`ERRORS`, `ATTACK`, `ZOOM` or a measure. Panels of one unit share their vertical axis."""
    place: tuple[int, int]
    title: str = ""


def panels_of(numbers: pd.DataFrame, layout: Layout, curves: Mapping[str, str]) -> list[Panel]:
    """The panels in reading order. `curves` has the text of each curve.

    Units lie side by side or, in a grid, one below the other.
    """
    units = _by_unit(numbers, layout)
    if not layout.panels:
        return [Panel(part, unit, (0, k)) for k, (unit, part) in enumerate(units.items())]
    rows, columns = (_subsets(numbers, key, layout.panels, curves) for key in ("row", "column"))
    lines = -(-len(columns) // MOST_COLUMNS) if len(rows) == 1 else 1
    width, found = -(-len(columns) // lines), []
    for (r, (row, in_row)), (c, (column, in_column)) in product(*map(enumerate, (rows, columns))):
        title = "\n".join(filter(None, [row, column]))
        parts = {unit: part[(in_row & in_column)[part.index]] for unit, part in units.items()}
        parts = {unit: part for unit, part in parts.items() if part["value"].notna().any()}
        for k, (unit, part) in enumerate(parts.items()):
            level = k if CURVE in layout.panels.values() else [*units].index(unit)
            found.append((part, unit, (r + c // width, level), c % width, "" if k else title))
    levels = sorted({level for _, _, level, _, _ in found})
    panels = [Panel(p, unit, (levels.index(at), c), title) for p, unit, at, c, title in found]
    return sorted(panels, key=lambda panel: panel.place)


def _by_unit(numbers: pd.DataFrame, layout: Layout) -> dict[str, pd.DataFrame]:
    """A `y_label` of the user's keeps the attack in the panel of the errors."""
    curve = numbers["series"].str.removeprefix(FLOOR)
    unit = curve.where(curve.str.startswith(MEASURE), ERRORS)
    unit = unit.mask(curve.isin(AUDIT_CURVES) & (layout.y_label is None), ATTACK)
    found = {name: numbers[unit == name] for name in sorted(unit.unique(), key=ERRORS.__ne__)}
    return found | ({ZOOM: numbers[curve.isin(layout.zoom)]} if layout.zoom else {})


def _subsets(
    numbers: pd.DataFrame, key: str, settings: Mapping[str, str], curves: Mapping[str, str]
) -> list[tuple[str, pd.Series]]:
    """The title and the rows of each value of `row` or `column`. Given curves are in them all."""
    curve = numbers["series"].str.removeprefix(FLOOR)
    if key not in settings:
        return [("", curve.notna())]
    if settings[key] == CURVE:
        return [(text, curve == name) for name, text in curves.items()]
    is_given, name = curve.str.startswith(GIVEN), settings[key]
    return [
        (f"{name} = " * bool(name) + value_text(value), is_given | (numbers[key] == value))
        for value in in_order(numbers.loc[~is_given, key])
    ]


def share_axes(axes: list[Axes], panels: list[Panel]) -> None:
    """Give a grid's panels the same limits and their titles, and label only the outer axes."""
    at = {panel.place: panel for panel in panels}
    rows, columns = shape_of_grid(panels)
    figure: Any = axes[0].figure
    room = max(int(CHARACTERS_AN_INCH * (figure.get_figwidth() - 0.5) / columns), 8)
    heights: dict[str, list[float]] = {}
    for ax, panel in zip(axes, panels, strict=True):
        ax.margins(x=0.09)
        heights.setdefault(panel.unit, []).extend(ax.get_ylim())
    ends = [end for ax in axes for end in ax.get_xlim()]
    last_line = [place for place in at if place[0] == rows - 1]
    for ax, panel in zip(axes, panels, strict=True):
        row, column = panel.place
        ax.set_xlim(min(ends), max(ends))
        ax.set_ylim(min(heights[panel.unit]), max(heights[panel.unit]))
        ax.set_title("\n".join(wrapped(line, room) for line in panel.title.splitlines()))
        is_inner = (row + 1, column) in at
        ax.tick_params(labelbottom=not is_inner)
        if is_inner or (len(ax.get_xlabel()) > room and panel.place != median_low(last_line)):
            ax.set_xlabel("")
        if (left := at.get((row, column - 1))) and left.unit == panel.unit:
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)


def shape_of_grid(panels: list[Panel]) -> tuple[int, int]:
    rows, columns = zip(*(panel.place for panel in panels), strict=True)
    return 1 + max(rows), 1 + max(columns)
