"""Curves with bands and floors, as in every figure of the papers, and a store's diagnostics."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator

from fcmi.base.outputs import MEASURE
from fcmi.base.validation import type_checked
from fcmi.plots.axes import (
    AUC_OF_CHANCE,
    CHANCE,
    has_name_axis,
    set_math,
    use_log_x,
    use_log_y,
    x_positions,
)
from fcmi.plots.legends import add_legend, add_legend_entry, finish, hue_name, legend_text
from fcmi.plots.palettes import RED, curve_styles, recoloured, unused_styles
from fcmi.plots.panels import ERRORS, ZOOM, panels_of, shape_of_grid, share_axes
from fcmi.plots.series import (
    are_numbers,
    as_results,
    curve_labels,
    default_axis,
    default_curves,
    first_few,
    in_order,
    plotted_numbers,
    value_text,
)
from fcmi.plots.settings import (
    AUDIT_CURVES,
    CURVE,
    FLOOR,
    GIVEN,
    Layout,
    axis_label,
    curve_label,
    error_label,
)
from fcmi.plots.style import saved_figure
from fcmi.results import BELOW_THE_GAP

FLOOR_LINE: dict[str, Any] = {"linestyle": ":", "linewidth": 1.2, "alpha": 0.7}
FLOOR_MARK: dict[str, Any] = {"linestyle": "", "marker": "_", "markersize": 9, "alpha": 0.7}
NO_LINE: dict[str, Any] = {"linestyle": ""}
FLOOR_OF_BAR: dict[str, Any] = {"color": "k", "marker": "D", "markerfacecolor": "white", **NO_LINE}
AT_FLOOR_MARK: dict[str, Any] = {"color": "k", "marker": "x", "markersize": 7, **NO_LINE}
DIAGONAL = "Equal to the gap"
FLOOR_KEY, AT_ITS_FLOOR = "Floor (shuffled masks)", "At its floor"
PUBLISHED_POINT: dict[str, Any] = {"linestyle": "", "markersize": 8, "markerfacecolor": "none"}
DASHES = ("-", "--", "-.", (0, (8, 2)), (0, (5, 1, 1, 1, 1, 1)), (0, (2, 3)))
FILLS = ("full", "none", "left", "bottom", "right", "top")
"""Where a hue takes the colours and the markers, dashes and fills tell the curves apart."""
HATCHES = ("", "//", "..", "xx", "\\\\", "oo")
"""Hatches tell the hues of bars apart when a figure is printed in grey."""
TICKS_A_PANEL = 4
PICTURES, PICTURES_A_ROW = 24, 8


@type_checked
def plot(
    table: pd.DataFrame,
    x: str | None = None,
    curves: Sequence[str] | None = None,
    ax: Axes | None = None,
    floors: bool = True,
    names: Mapping[str, str] | None = None,
    *,
    hue: str | None = None,
    intervals: bool = False,
    math: bool = False,
) -> Axes:
    """Draw a bounds table on `ax`, or on the current axis.

    Args:
        table: From `fcmi.bounds` or `fcmi.convergence`, or several such with a column for x.
        x: That column. By default n, masks or epoch; with none, one bar for each curve. With
            "gap", each store and epoch is a point against its own gap, beside the diagonal.
        curves: Names such as "gap", "fast_rate:pooled" and "measure:norm". By default the gap,
            f-CMI (e-CMI where that does not apply) and the bound to quote.
        ax: The axis to draw on.
        floors: Whether to draw the shuffled-mask floors.
        names: For the legend, by curve, in place of the usual ones.
        hue: A column, such as the learner, each of whose values gets a colour.
        intervals: Whether bands and bars are 95% intervals, not one standard deviation.
        math: Whether `$...$` in names and labels is mathematics.

    Returns:
        The axis. Each point needs exactly one row of the table, and a warning names any that has no
        value. A further call on the same axis takes new colours.

    Example:
        >>> ax = fcmi.plot(fcmi.convergence(store, only=["gap", "fcmi"]), curves=["gap", "fcmi"])
        >>> ax.figure.savefig("masks.png")
    """
    loss = table.attrs.get("loss", "")
    spread = ["low", "high"] if intervals else ["std"]
    table = as_results(
        table, [hue, *spread, "floor" if floors else None, None if x == "gap" else x]
    )
    x = x or default_axis(table.drop(columns=hue) if hue in ("n", "masks") else table)
    against_gap = x == "gap" and x not in table
    curves = curves or [c for c in default_curves(table) if not (against_gap and c == "gap")]
    numbers = plotted_numbers(table, "", curves, x, None, floors, hue, intervals)
    ax, names = ax or plt.gca(), dict(names or {})
    if x:
        layout = Layout(title="", x_label=x, names=names, hue_label=hue or "")
        _draw_curves(ax, numbers, replace(layout, against_gap=against_gap))
    else:
        _draw_bars(ax, numbers, curves, names, hue or "")
    if against_gap and not all(curve.startswith(MEASURE) for curve in curves):
        _draw_diagonal(ax, numbers["x"])
    (ax.set_ylabel if x else ax.set_xlabel)(
        _y_label(numbers, curve_labels(numbers, curves, names), loss)
    )
    if numbers[spread[0]].notna().any():
        meaning = "95% interval" if intervals else "\N{PLUS-MINUS SIGN} one standard deviation"
        add_legend_entry(ax, meaning, color="0.3", alpha=0.25, linewidth=6)
    if ax.get_legend_handles_labels()[0]:
        add_legend(ax, math, **{"fontsize": "small"} if hue else {})
    else:
        set_math(ax, math)
    if lacking := _without_value(numbers, x):
        warnings.warn(lacking, stacklevel=3)
    return ax


def draw_figure(numbers: pd.DataFrame, layout: Layout, paths: Sequence[Path]) -> None:
    """Save the curves of `plotted_numbers` or `beside_published`, in each path's format."""
    numbers = numbers.reset_index(drop=True)
    curves = [name for name in numbers["series"].unique() if not name.startswith(FLOOR)]
    labels = curve_labels(numbers, curves, layout.names or {})
    panels = panels_of(numbers, layout, labels)
    rows, columns = shape_of_grid(panels)
    size = _usual_size(numbers, layout, labels, rows, columns)
    with saved_figure(paths, size, layout) as (figure, colors):
        grid = figure.add_gridspec(rows, columns)
        axes = [figure.add_subplot(grid[panel.place]) for panel in panels]
        for ax, panel in zip(axes, panels, strict=True):
            _draw_curves(ax, panel.numbers, layout, numbers, colors)
            is_labelled = layout.y_label is not None and panel.unit in (panels[0].unit, ZOOM)
            label = _y_label(panel.numbers, labels, layout.loss_label)
            ax.set_ylabel(str(layout.y_label) if is_labelled else label)
            if layout.log_x:
                ax.set_xscale("log")
            if layout.log_y:
                ax.set_yscale("log")
            if layout.against_gap and panel.unit in (ERRORS, ZOOM):
                _draw_diagonal(ax, numbers["x"])
        if layout.panels:
            share_axes(axes, panels)
        for ax, panel in zip(axes, panels, strict=True):
            if layout.log_x:
                use_log_x(ax, None if layout.against_gap else numbers["x"].unique())
            if layout.x_limits:
                ax.set_xlim(*layout.x_limits)
            if layout.log_y:
                use_log_y(ax)
            if layout.y_limits and panel.unit == panels[0].unit:
                ax.set_ylim(*layout.y_limits)
        x = "gap" if layout.against_gap else layout.x_label
        lacking = "" if "published" in numbers else _without_value(numbers, x)
        finish(
            figure, layout, f"{lacking} {_off_the_axis(numbers, layout)}{_below_the_gap(numbers)}"
        )


def _usual_size(
    numbers: pd.DataFrame, layout: Layout, labels: Mapping[str, str], rows: int, columns: int
) -> tuple[float, float]:
    """In inches: room for the panels, for the legend, and for slanted names."""
    hues = numbers["hue"].nunique() if "hue" in numbers else 0
    keys = hues + (0 if _has_a_panel_each(layout) else numbers["series"].nunique())
    longest = 0 if are_numbers(numbers["x"]) else numbers["x"].map(value_text).str.len().max()
    across = 2 if max(map(len, labels.values())) < 30 * columns else 1
    room_for_text = 0.18 * keys / across + 0.03 * min(longest, 50)
    if layout.panels:
        return max(0.8 + 2.1 * columns, 4.5), 1.3 + 1.8 * rows + room_for_text
    return 1.4 + 3.6 * columns, 3.5 + room_for_text


def _has_a_panel_each(layout: Layout) -> bool:
    return CURVE in (layout.panels or {}).values()


def _y_label(numbers: pd.DataFrame, labels: Mapping[str, str], loss: str) -> str:
    curves = numbers["series"].unique()
    if len(curves) == 1 and curves[0].startswith(MEASURE):
        return labels[curves[0]]
    return "Membership attack" if set(curves) <= AUDIT_CURVES.keys() else error_label(loss)


def _draw_diagonal(ax: Axes, gaps: pd.Series) -> None:
    """The line on which a bound equals the gap. It has points enough for one logarithmic axis."""
    is_log = "log" in (ax.get_xscale(), ax.get_yscale())
    if not (shown := gaps[gaps > 0] if is_log else gaps.dropna()).empty:
        spaced = np.geomspace if is_log else np.linspace
        line = spaced(0.9 * shown.min() if is_log else min(shown.min(), 0), 1.05 * shown.max())
        ax.plot(line, line, **CHANCE)
        add_legend_entry(ax, DIAGONAL, **CHANCE)


def _draw_curves(
    ax: Axes,
    numbers: pd.DataFrame,
    layout: Layout,
    whole: pd.DataFrame | None = None,
    colors: Any = None,
) -> None:
    """Draw a line for each curve and hue in `numbers`.

    They are some of the `whole` figure's numbers, which fix the colours and the places along x.
    """
    whole, has_panel = numbers if whole is None else whole, _has_a_panel_each(layout)
    order = [name for name in whole["series"].unique() if not name.startswith(FLOOR)]
    texts = curve_labels(whole, order, layout.names or {})
    hues = (
        in_order(whole.loc[~whole["series"].str.startswith(GIVEN), "hue"]) if "hue" in whole else []
    )
    # With hues, fcmi's curves differ by their dashes. Every other curve has a colour of its own.
    dashed = [name for name in order if hues and not name.startswith(GIVEN)]
    coloured = [name for name in order if name not in dashed]
    usual = unused_styles(ax, len(hues) + len(coloured)) if hues else curve_styles(ax, coloured)
    styles = recoloured(usual, [*map(value_text, hues), *coloured], colors)
    numbers = _with_spread(numbers).assign(x=x_positions(ax, whole["x"], layout.even))
    is_crowded = layout.panels and not (layout.even or has_name_axis(ax))
    if layout.against_gap or (is_crowded and whole["x"].nunique() > TICKS_A_PANEL):
        ax.xaxis.set_major_locator(AutoLocator())
    numbers = numbers.sort_values("x", kind="stable")
    lines = [
        (name, numbers[numbers["hue"] == hue], style | _dashed(0 if has_panel else index))
        for (hue, style), (index, name) in product(
            zip(hues, styles, strict=False), enumerate(dashed)
        )
    ]
    for index, name in enumerate(coloured, start=len(hues)):
        if (numbers["series"] == name).any():  # It may be in another panel.
            # Dashes tell apart the scopes and estimators of one bound, and mark a user's numbers.
            look = _dashed(1 if name.startswith(GIVEN) else usual[:index].count(usual[index]))
            look |= {} if has_panel else {"label": legend_text(texts[name])}
            lines.append((name, numbers, styles[index] | look))
    is_joined = not (has_name_axis(ax) or layout.against_gap)
    for place, (name, own, style) in enumerate(lines):
        if has_name_axis(ax):  # Side by side, so that their bars do not hide one another.
            own = own.assign(
                x=own["x"] + min(0.1, 0.7 / len(lines)) * (place - (len(lines) - 1) / 2)
            )
        rows, floor = (own[own["series"] == series] for series in (name, FLOOR + name))
        if "published" in rows:
            mark = {key: style[key] for key in ("color", "marker")}
            ax.plot(rows["x"], rows["published"], **mark, **PUBLISHED_POINT)
        _draw_curve(ax, rows.dropna(subset="value"), floor, style, is_joined)
        _mark_at_floor(ax, rows["x"], rows["value"], rows)
    unjoined = {} if is_joined else NO_LINE
    for hue, look in zip(hues, styles, strict=False):
        ax.plot([], [], label=hue_name(layout.hue_label, hue), **look | unjoined)
    for index, name in enumerate(() if has_panel else dashed):
        look = _dashed(index) | unjoined
        add_legend_entry(ax, texts[name], marker="" if is_joined else "d", **look)
    if (numbers["series"] == "audit:auc").any():
        ax.axhline(0.5, **CHANCE)
        add_legend_entry(ax, AUC_OF_CHANCE, **CHANCE)
    if numbers["series"].str.startswith(FLOOR).any():
        add_legend_entry(ax, FLOOR_KEY, color="0.3", **FLOOR_LINE if is_joined else FLOOR_MARK)
    if _at_floor(numbers).any():
        add_legend_entry(ax, AT_ITS_FLOOR, **AT_FLOOR_MARK)
    if "published" in numbers:
        add_legend_entry(ax, "Published", color="0.3", marker="o", **PUBLISHED_POINT)
    ax.set(xlabel=axis_label(layout.x_label), ylabel="Error")
    is_measure = numbers["series"].str.startswith(MEASURE).all()  # Its 0 need mean nothing.
    if numbers["value"].min() >= 0 and not is_measure:  # A set limit would hold on a log scale.
        ax.lines[0].sticky_edges.y.append(0)
        ax.update_datalim([(0, 0)], updatex=False)
        ax.autoscale_view()


def _at_floor(rows: pd.DataFrame) -> np.ndarray:
    return rows.reindex(columns=["at_floor"])["at_floor"].isin([True, "True"]).to_numpy()


def _mark_at_floor(ax: Axes, x: Any, y: Any, rows: pd.DataFrame) -> None:
    if (marked := _at_floor(rows)).any():
        ax.scatter(np.asarray(x)[marked], np.asarray(y)[marked], 49, "k", marker="x", zorder=3)


def _dashed(curve: int) -> dict[str, Any]:
    return {"linestyle": DASHES[curve % len(DASHES)], "fillstyle": FILLS[curve % len(FILLS)]}


def _with_spread(numbers: pd.DataFrame) -> pd.DataFrame:
    """Add `lower` and `upper`: the interval if it was asked for, or one standard deviation."""
    if "low" in numbers and "published" not in numbers:
        return numbers.assign(lower=numbers["low"], upper=numbers["high"])
    value, least = numbers["value"], 0 if numbers["value"].min() >= 0 else -np.inf
    return numbers.assign(lower=(value - numbers["std"]).clip(least), upper=value + numbers["std"])


def _draw_curve(
    ax: Axes, rows: pd.DataFrame, floor: pd.DataFrame, style: dict[str, Any], is_joined: bool
) -> None:
    x, value, lower, upper = (rows[c].to_numpy(float) for c in ("x", "value", "lower", "upper"))
    ax.plot(x, value, **style | ({} if is_joined else NO_LINE))
    if is_joined:
        ax.fill_between(x, lower, upper, color=style["color"], alpha=0.15, linewidth=0)
    # A band needs two points side by side.
    has_spread = np.pad(np.isfinite(lower), 1)
    alone = has_spread[1:-1] & ~(is_joined & (has_spread[:-2] | has_spread[2:]))
    if alone.any():
        ax.vlines(x[alone], lower[alone], upper[alone], style["color"], alpha=0.4, linewidth=2.5)
    is_line = is_joined and len(floor) > 1
    look = FLOOR_LINE if is_line else FLOOR_MARK
    if is_line and style.get("fillstyle", "full") != "full":  # Its colour alone does not name it.
        look = look | {"marker": style["marker"], "fillstyle": style["fillstyle"], "markersize": 3}
    ax.plot(floor["x"], floor["value"], color=style["color"], **look)


def _draw_bars(
    ax: Axes, numbers: pd.DataFrame, curves: Sequence[str], names: Mapping[str, str], hue_label: str
) -> None:
    """A bar for each curve and hue, below any that `ax` holds."""
    numbers = _with_spread(numbers if "hue" in numbers else numbers.assign(hue=0))
    texts = curve_labels(numbers, curves, names)
    hues, numbers = in_order(numbers["hue"]), numbers.set_index(["hue", "series"])
    earlier = [text.get_text() for text in ax.get_yticklabels()] if ax.containers else []
    styles = unused_styles(ax, len(hues)) if hue_label else curve_styles(ax, curves)
    ticks, height = len(earlier) + np.arange(len(curves)), 0.8 / len(hues)
    for index, hue in enumerate(hues):
        y, own = ticks + height * (index - (len(hues) - 1) / 2), numbers.loc[hue]
        rows, floors = own.reindex(curves), own["value"].reindex([FLOOR + c for c in curves])
        if hue_label:
            style = {"color": styles[index]["color"], "label": hue_name(hue_label, hue)}
            style |= {"hatch": HATCHES[index % len(HATCHES)], "edgecolor": "white"}
        else:
            style = {"color": [look["color"] for look in styles]}
        ax.barh(y, rows["value"], height, alpha=0.8, **style)
        ax.hlines(y, rows["lower"], rows["upper"], "0.15", alpha=0.5, linewidth=2.5)
        if floors.notna().any():
            ax.plot(floors, y, **FLOOR_OF_BAR)
            add_legend_entry(ax, FLOOR_KEY, **FLOOR_OF_BAR)
        _mark_at_floor(ax, rows["value"], y, rows)
    if _at_floor(numbers).any():
        add_legend_entry(ax, AT_ITS_FLOOR, **AT_FLOOR_MARK)
    labels = [*earlier, *texts.values()]
    ax.set_yticks(range(len(labels)), labels)
    ax.yaxis.set_inverted(True)


def _without_value(numbers: pd.DataFrame, x: str | None) -> str:
    """A sentence on the points that cannot be drawn, as their bound does not apply there."""
    rows = numbers[numbers["value"].isna() & ~numbers["series"].str.startswith(FLOOR)]
    if x == "gap":
        listed = [curve_label(curve, (), {}) for curve in rows["series"].unique()]
        return f"Drawn only where they have a value: {first_few(listed)}." if listed else ""
    points = [
        curve_label(row["series"], (), {})
        + (f" of {value_text(row['hue'])}" if "hue" in row else "")
        + (f" at {x} = {value_text(row['x'])}" if x else "")
        for row in rows.to_dict("records")
    ]
    return f"Not drawn, as they have no value: {first_few(points)}." if points else ""


def _off_the_axis(numbers: pd.DataFrame, layout: Layout) -> str:
    is_lost = layout.against_gap and layout.log_x and (numbers["x"] <= 0).any()
    return "Not drawn: the points whose gap is not above 0. " if is_lost else ""


def _below_the_gap(numbers: pd.DataFrame) -> str:
    notes = numbers.reindex(columns=["note"])["note"].map(str)
    curves = numbers.loc[notes.str.contains(BELOW_THE_GAP), "series"].unique()
    listed = [curve_label(curve, (), {}) for curve in curves]
    return f"Clearly below the gap at some points: {first_few(listed)}." if listed else ""


def draw_diagnostics(
    numbers: pd.DataFrame, pairs: pd.DataFrame, layout: Layout, paths: Sequence[Path]
) -> None:
    """Save estimates against the number of masks, beside a histogram of the pairs' information."""
    with saved_figure(paths, (8.6, 4.3), layout) as (figure, colors):
        left, right = figure.subplots(1, 2)
        _draw_curves(left, numbers, layout, colors=colors)
        use_log_x(left, numbers["x"].unique())
        histogram: dict[str, Any] = {"bins": np.linspace(0, np.log(2) + 1e-9, 29), "ax": right}
        outline = {"element": "step", "fill": False, "linestyle": ":"}
        sns.histplot(x=pairs["information"].to_numpy(), color=RED, label="Measured", **histogram)
        sns.histplot(
            x=pairs["floor"].to_numpy(), color="0.2", label="Floor", **histogram, **outline
        )
        right.set(xlabel="Information in a pair (nats)", ylabel="Pairs", yscale="log")
        right.yaxis.set_major_formatter("{x:g}")
        right.yaxis.set_minor_formatter("")
        right.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        finish(figure, layout, "Bands: one standard deviation over supersamples.", panels=1)


def draw_leaks(
    leaks: pd.DataFrame, images: np.ndarray, layout: Layout, paths: Sequence[Path]
) -> None:
    """Save the pictures whose information is furthest above its floor. `images` is the pool's."""
    top = leaks[leaks["excess"] > 0].drop_duplicates("example").head(PICTURES)
    rows = max(1, ceil(len(top) / PICTURES_A_ROW))
    with saved_figure(paths, (1.1 * PICTURES_A_ROW, 1.4 * rows + 0.5), layout) as (figure, _):
        axes = figure.subplots(rows, PICTURES_A_ROW).ravel()
        for ax in axes:
            ax.set_axis_off()
        for ax, leak in zip(axes, top.to_dict("records"), strict=False):
            ax.imshow(_picture(images[leak["example"]]), cmap="gray")
            ax.set_title(
                f"{str(leak.get('group', leak.get('label', '')))[:14]}\n{leak['excess']:.2f}"
            )
        note = (
            "Above each picture: its label or group, and its information less its floor, in nats."
        )
        finish(figure, layout, note if len(top) else "No example is above its floor.")


def _picture(image: np.ndarray) -> np.ndarray:
    if image.ndim == 3 and len(image) in (1, 3):
        image = np.moveaxis(image, 0, -1)
    return image if image.dtype == np.uint8 else (image - image.min()) / (np.ptp(image) or 1)
