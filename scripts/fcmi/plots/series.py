"""The numbers that a figure or a LaTeX table shows, picked from a table of results.

A `table` is a table of results or a bounds table, which is a view of one. Any further columns hold
settings, such as n or the learner, that tell its stores apart.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from fcmi.base.errors import FcmiError
from fcmi.base.validation import type_checked
from fcmi.plots.settings import AUDIT_CURVES, FLOOR, GIVEN, Table, curve_label, result_key
from fcmi.results import BOUNDS_COLUMNS, KEY, from_bounds

ERROR = "test_error"
BASELINES = {ERROR: "baseline", "balanced_error": "balanced_baseline"}
"""The errors that a trade-off can show, and the column of each one's baseline."""
PLUS_MINUS, DAGGER = r"$\pm$", r"$^\dagger$"
FOOTNOTES = {
    PLUS_MINUS: "One standard deviation",
    DAGGER: "At its floor: shuffled masks give as much",
}
SYMBOLS = {
    "|": r"\textbar{}",
    "\N{GREEK SMALL LETTER EPSILON}": r"$\varepsilon$",
    "\N{GREEK SMALL LETTER MU}": r"$\mu$",
}
SERIES_COLUMNS = ["figure", "series", "x", "value", "std"]
CAVEATS = ["estimator", "at_floor", "note"]


def as_results(table: pd.DataFrame, needed: Sequence[str | None] = ()) -> pd.DataFrame:
    """The table as a table of results. A bounds table must also have the `needed` columns."""
    if table.index.names == KEY:
        return table
    return from_bounds(with_columns(table, ["bound", "scope", "epoch", "value", *needed]))


def default_axis(table: pd.DataFrame) -> str | None:
    """The first of the columns n, masks and epoch that has values."""
    return next((c for c in ("n", "masks", "epoch") if c in table and table[c].notna().any()), None)


def default_curves(table: pd.DataFrame) -> list[str]:
    """The gap, f-CMI or else e-CMI, and the pooled fast rate."""
    results = as_results(table)
    has_fcmi = results.loc[results.index.isin(["fcmi"], "quantity"), "value"].notna().any()
    return ["gap", "fcmi" if has_fcmi else "ecmi:conditional", "fast_rate:pooled"]


def curve_rows(
    table: pd.DataFrame, series: str, x: str | None, n: int | None = None, hue: str | None = None
) -> pd.DataFrame:
    """The one row of a curve for each x and hue: at the last epoch, unless `epoch` is either.

    A curve with no `corrected:` is the plug-in, or the corrected estimate where there is only that.
    """
    results, key = as_results(table), result_key(series)
    rows = results[results.index.isin([key, (*key[:2], "corrected")])]
    rows = rows.assign(is_asked_for=rows.index.isin([key]))
    rows = (rows if n is None else rows[rows["n"] == n]).reset_index(drop=True)
    if x == "epoch" and rows["epoch"].isna().any():
        raise FcmiError("x is `epoch`, but the learner returned no predictions for each epoch")
    point = pd.DataFrame({"x": numbers_or_names(rows[x]) if x else 0}, rows.index)
    point = point.assign(hue=numbers_or_names(rows[hue])) if hue else point
    is_asked_for = rows.pop("is_asked_for")
    point = point[is_asked_for == is_asked_for.groupby([point[c] for c in point]).transform("max")]
    rows = rows.loc[point.index]
    _check_one_each(rows, point, x, hue)
    if "epoch" not in (x, hue):
        epoch = rows["epoch"].fillna(0)
        point = point[epoch == epoch.groupby([point[name] for name in point]).transform("max")]
    if rows.loc[point.index, "value"].isna().all():
        command = "audit" if series in AUDIT_CURVES else "bounds"
        raise FcmiError(f"{series} has no value here; `fcmi {command}` on the store says why")
    return rows.loc[point.index].assign(series=series, **point).reset_index(drop=True)


def _check_one_each(
    rows: pd.DataFrame, point: pd.DataFrame, x: str | None, hue: str | None
) -> None:
    """Refuse rows of several stores at one point. A single store has just one for each epoch."""
    ours = {*BOUNDS_COLUMNS, "note"} - {"estimator"}  # A user's column may have taken that name.
    others = rows[[name for name in rows if name not in ours]].map(value_text)
    # A column of floats may be something that was computed for each epoch.
    settings = others[[name for name in others if rows[name].dtype.kind != "f"]]
    stores = pd.Series([str(row) for row in settings.to_numpy().tolist()], rows.index, str)
    keys = [point[name] for name in point]
    is_shared = point.assign(epoch=rows["epoch"]).duplicated()
    is_shared |= stores.groupby(keys).transform("nunique") > 1
    if not is_shared.any():
        return
    shared = (point == point[is_shared].iloc[0]).all(axis=1)
    where = " and ".join(f"{c} = {value_text(rows.loc[shared, c].iloc[0])}" for c in (x, hue) if c)
    if names := [repr(name) for name in others if others.loc[shared, name].nunique() > 1]:
        free = " or ".join(key for key, name in (("`x`", x), ("`hue`", hue)) if not name)
        remedy = f"They differ in {', '.join(names)}: keep the rows of one value"
        remedy += f", or name that column as {free}" if free else ""
    else:
        remedy = "Add a column that tells them apart, and name it as `hue`"
    raise FcmiError(f"the table has several rows for {where or 'one bar'}. {remedy}")


def plotted_numbers(
    table: pd.DataFrame,
    figure: str,
    curves: Sequence[str],
    x: str | None,
    n: int | None,
    floors: bool,
    hue: str | None = None,
    intervals: bool = False,
) -> pd.DataFrame:
    """A row for each point of each curve. A curve's floor is the series `floor:CURVE`."""
    results = as_results(table)
    parts = [curve_rows(results, series, x, n, hue) for series in curves]
    if floors:
        no_spread = dict.fromkeys(("std", "low", "high", "at_floor", "note"), float("nan"))
        parts += [
            rows.assign(series=FLOOR + rows["series"], value=rows["floor"], **no_spread)
            for rows in parts
            if rows["floor"].notna().any()
        ]
    added = [*(["hue"] if hue else []), *(["low", "high"] if intervals else [])]
    numbers = pd.concat(parts, ignore_index=True).assign(figure=figure)
    return numbers.reindex(columns=SERIES_COLUMNS + added + CAVEATS)


def beats_baseline(table: pd.DataFrame, x: str) -> pd.Series:
    """Whether each row's error `x` is clearly below the baseline, where that is known."""
    known = table.reindex(columns=[x, f"{x}_high", BASELINES[x]]).astype(float)
    return ~(known.iloc[:, :2].max(axis=1) >= known[BASELINES[x]])


def pareto_front(table: pd.DataFrame, y: str, x: str = ERROR) -> pd.Series:
    """Whether each row is Pareto optimal for a low error and a low `y`, among the useful ones."""
    both = table[[x, y]].to_numpy(float, na_value=np.nan)
    both = np.where(beats_baseline(table, x).to_numpy()[:, None], both, np.nan)
    is_beaten = [((both <= row).all(1) & (both < row).any(1)).any() for row in both]
    return pd.Series(~np.array(is_beaten, bool) & ~np.isnan(both).any(1), table.index)


def beside_published(
    table: pd.DataFrame, published: pd.DataFrame, figure: str, x: str, n: int | None
) -> pd.DataFrame:
    """Our value beside each published one, at every x that either has.

    Both are plug-in estimates with a like bias, so what may set them apart is the sampling error.
    """
    theirs = published[published["figure"] == figure].rename(columns={"value": "published"})
    ours = pd.concat([_as_published(table, series, x, n) for series in theirs["series"].unique()])
    details = ["low", "high", "sampling_error"]
    ours = ours[["series", "x", "value", "std", *details, *CAVEATS[:2]]]
    both = ours.merge(theirs, "outer", ["series", "x"])
    order = {series: index for index, series in enumerate(theirs["series"].unique())}
    both = both.sort_values("series", key=lambda names: names.map(order), kind="stable")
    both = both.assign(figure=figure, difference=both["value"] - both["published"])
    return both[[*SERIES_COLUMNS, *details, "published", "difference", "source", *CAVEATS[:2]]]


def _as_published(table: pd.DataFrame, series: str, x: str, n: int | None) -> pd.DataFrame:
    """A curve as it was published. Wang and Mao add the training error to the binary KL bound."""
    rows = curve_rows(table, series.replace("binary_kl_risk", "binary_kl"), x, n)
    if series.startswith("binary_kl_risk"):
        shifted = ["value", "low", "high"]
        rows[shifted] = rows[shifted].add(curve_rows(table, "train_error", x, n)["value"], axis=0)
    return rows.assign(series=series)


@type_checked
def latex(
    table: pd.DataFrame,
    x: str | None = None,
    curves: Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
    digits: int = 3,
    *,
    intervals: bool = True,
    math: bool = False,
) -> str:
    """A LaTeX tabular with a column for each curve, and its 95% intervals. It needs booktabs.

    A heading names its estimator, and a dagger marks a value that is at its floor.

    Args:
        table: From `fcmi.bounds` or `fcmi.convergence`, or several such with a column for x.
        x: That column, which gives the rows. By default n, masks or epoch, if there is one.
        curves: As for `fcmi.plot`.
        names: Headings in place of the usual ones, by curve.
        digits: After the point, from 0 to 15.
        intervals: If false, each value has one standard deviation, as `fcmi.plot` draws by default.
        math: Whether `$...$` in names and rows is mathematics. All else is set as plain text.

    Returns:
        The LaTeX source of the table.

    Example:
        >>> text = fcmi.latex(fcmi.bounds(store, only=["gap"]), curves=["gap"])
        >>> "tabular" in text
        True
    """
    table = as_results(table, [*(["low", "high"] if intervals else ["std"]), x])
    x, curves = x or default_axis(table), curves or default_curves(table)
    rows = [curve_rows(table if x else table.assign(n=0), curve, x or "n") for curve in curves]
    numbers = pd.concat(rows).drop(columns=[] if intervals else ["low", "high"], errors="ignore")
    return _tabular(numbers, Table(x=x or "", digits=digits, names=dict(names or {}), math=math))


def latex_of_figure(numbers: pd.DataFrame, table: Table) -> str:
    """The LaTeX table of `plotted_numbers`, with the spread that their figure shows."""
    numbers = numbers[~numbers["series"].str.startswith(FLOOR)]
    numbers = numbers.assign(x=numbers_or_names(numbers["x"]))
    if "hue" in numbers:  # A row for each colour and x.
        is_given, at = numbers["series"].str.startswith(GIVEN), numbers["x"].map(value_text)
        rows = at.where(is_given, numbers["hue"].map(value_text) + ", " + at)
        numbers, table = numbers.assign(x=rows), replace(table, x=f"series, {table.x}")
    return _tabular(numbers, table)


def _tabular(numbers: pd.DataFrame, table: Table) -> str:
    """Each value has its interval if `numbers` has those, and otherwise its standard deviation."""
    x, places, math = table.x, int(min(max(table.digits, 0), 15)), table.math
    curves = [*numbers["series"].unique()]
    verbatim: list[str] = []

    def kept(source: str) -> str:
        """A stand-in for some LaTeX, which is put back once the text around it is escaped."""
        verbatim.append(source)
        return f"\0{len(verbatim) - 1}\0"

    def protected(text: str) -> str:
        text = re.sub(r"\$[^$]+\$", lambda found: kept(found[0]), text) if math else text
        # A row that began with [ or * would be taken for an argument of the line break before it.
        text = kept("{}") + text if text.startswith(("[", "*")) else text
        return "".join(kept(SYMBOLS[each]) if each in SYMBOLS else each for each in text)

    def cell(row: pd.Series) -> str:
        if pd.isna(row["value"]):
            return ""
        text = f"{row['value']:.{places}f}"
        if pd.notna(row.get("low")):
            text += f" ({row['low']:.{places}f}, {row['high']:.{places}f})"
        elif "low" not in row and pd.notna(row["std"]):
            text += f" {kept(PLUS_MINUS)} {row['std']:.{places}f}"
        return text + (kept(DAGGER) if row.get("at_floor") in (True, "True") else "")

    columns = (numbers[numbers["series"] == curve].set_index("x") for curve in curves)
    cells = pd.concat([rows.apply(cell, axis=1) for rows in columns], axis=1)
    if any(curve.startswith(GIVEN) for curve in curves) and are_numbers(cells.index.to_series()):
        cells = cells.sort_index()
    headings = [*curve_labels(numbers, curves, table.names or {}).values()]
    body = cells.fillna("").to_numpy().tolist()
    if x:
        headings.insert(0, x)
        body = [[protected(str(at)), *row] for at, row in zip(cells.index, body, strict=True)]
    text = tabulate(body, [*map(protected, headings)], "latex_booktabs", disable_numparse=True)
    for sign in (sign for sign in FOOTNOTES if sign in verbatim):
        footnote = rf"\multicolumn{{{len(headings)}}}{{l}}{{{sign} {FOOTNOTES[sign]}}} \\"
        text = text.replace(r"\end{tabular}", f"{footnote}\n\\end{{tabular}}")
    return re.sub("\0(\\d+)\0", lambda found: verbatim[int(found[1])], text) + "\n"


def curve_labels(
    numbers: pd.DataFrame, curves: Sequence[str], names: Mapping[str, str]
) -> dict[str, str]:
    """Each curve's text for a legend or a heading, with the estimators that `numbers` record."""
    recorded = numbers.reindex(columns=["series", "estimator"]).to_numpy().tolist()
    return {
        curve: curve_label(
            curve, curves, names, [e for e in ("plug-in", "corrected") if [curve, e] in recorded]
        )
        for curve in curves
    }


def with_columns(table: pd.DataFrame, names: Sequence[str | None]) -> pd.DataFrame:
    """The table with a named index as columns. It must have all `names` that are not None."""
    levels = [name for name in table.index.names if name is not None and name not in table]
    table = (table.reset_index(levels) if levels else table).reset_index(drop=True)
    for name in names:
        if name is not None and name not in table:
            raise FcmiError(f"the table has no column {name!r}, only {list(table.columns)}")
    return table


def are_numbers(values: pd.Series) -> bool:
    return all(_is_number(value) and np.isfinite(float(value)) for value in values.tolist())


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def numbers_or_names(values: pd.Series) -> pd.Series:
    """A setting's values as numbers or, if any is not one, as with a depth of None, as names."""
    plain = values.astype(object)
    return pd.to_numeric(plain) if are_numbers(values) else plain.map(value_text)


def value_text(value: Any) -> str:
    """A setting's value as the user gave it, though pandas made NaN of None and 3.0 of 3."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "None"
    if _is_number(value) and not isinstance(value, Integral):
        return f"{float(value):.12g}"
    return getattr(value, "__name__", None) or str(value)


def in_order(values: pd.Series) -> list[Any]:
    """The distinct values: numbers in rising order, and names in the order of first appearance."""
    listed = values.unique().tolist()
    return sorted(listed) if are_numbers(values) else listed


def first_few(items: Sequence[str], most: int = 3) -> str:
    rest = f"; and {len(items) - most} more" if len(items) > most else ""
    return "; ".join(items[:most]) + rest
