"""The numbers that a figure or a LaTeX table shows, picked from a table of results.

A `table` is a table of results or a bounds table, which is a view of one. Any further columns hold
settings, such as n or the learner, that tell its stores apart.
"""

from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from fcmi.base.errors import FcmiError
from fcmi.base.quoted import QUOTED
from fcmi.plots.settings import AUDIT_CURVES, CORRECTED, FLOOR, curve_label, result_key
from fcmi.results import BOUNDS_COLUMNS, KEY, from_bounds

ERROR = "test_error"
BASELINES = {ERROR: "baseline", "balanced_error": "balanced_baseline"}
"""The errors that a trade-off can show, and the column of each one's baseline."""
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
    """The gap, f-CMI or else e-CMI, and the bound to quote: those of them that the table has."""
    results = as_results(table)
    held = set(results.index[results["value"].notna()])
    quoted = CORRECTED * ((*QUOTED, "corrected") in held) + ":".join(QUOTED)
    names = {quantity for quantity, _, _ in held}
    curves = ["gap", "fcmi" if "fcmi" in names else "ecmi:conditional", quoted]
    return [curve for curve in curves if result_key(curve)[0] in names] or curves


def curve_rows(
    table: pd.DataFrame,
    series: str,
    x: str | None,
    n: int | None = None,
    hue: str | None = None,
    by: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The one row of a curve at each point: at the last epoch, unless the epoch tells points apart.

    `by` maps further columns of the result to the settings that they hold. Against the gap, every
    store and epoch of the table is a point. A curve with no `corrected:` is the plug-in, or the
    corrected estimate where there is only that.
    """
    results = as_results(table)
    results = results if n is None else results[results["n"] == n]
    columns = {**({"x": x} if x else {}), **({"hue": hue} if hue else {}), **(by or {})}
    if x == "gap" and x not in results:
        rows = _beside_the_gap(results, series)
        point = _point_of(rows, columns)
    else:
        rows = _rows_of(results, series, [*columns.values()])
        if "epoch" in columns.values() and rows["epoch"].isna().any():
            key = "x is" if x == "epoch" else "a setting is"
            raise FcmiError(
                f"{key} `epoch`, but the learner returned no predictions for each epoch"
            )
        point = _point_of(rows, columns)
        _check_one_each(rows, point, columns)
        if "epoch" not in columns.values():
            epoch = rows["epoch"].fillna(0)
            point = point[epoch == epoch.groupby([point[name] for name in point]).transform("max")]
    if rows.loc[point.index, "value"].isna().all():
        command = "audit" if series in AUDIT_CURVES else "bounds"
        raise FcmiError(f"{series} has no value here; `fcmi {command}` on the store says why")
    return rows.loc[point.index].assign(series=series, **point).reset_index(drop=True)


def _point_of(rows: pd.DataFrame, columns: Mapping[str, str]) -> pd.DataFrame:
    values = {key: numbers_or_names(rows[name]) for key, name in columns.items()}
    return pd.DataFrame({"x": 0} | values, rows.index)


def _rows_of(results: pd.DataFrame, series: str, settings: Sequence[str]) -> pd.DataFrame:
    """A curve's rows, with one estimator for each combination of `settings`."""
    key = result_key(series)
    rows = results[results.index.isin([key, (*key[:2], "corrected")])]
    is_asked_for, rows = pd.Series(rows.index.isin([key])), rows.reset_index(drop=True)
    keys = [rows[name].map(value_text) for name in settings] or [is_asked_for & False]
    return rows[is_asked_for == is_asked_for.groupby(keys).transform("max")]


def _beside_the_gap(results: pd.DataFrame, series: str) -> pd.DataFrame:
    """A curve's rows, with a column `gap`: that of the same store and epoch."""
    keys = [*_users_columns(results), "epoch"]
    rows, gaps = (_rows_of(results, name, keys) for name in (series, "gap"))
    if gaps.empty:
        raise FcmiError("x is `gap`, but the table has no rows of the gap")
    ours, theirs = (pd.MultiIndex.from_frame(each[keys].map(value_text)) for each in (rows, gaps))
    if ours.has_duplicates or theirs.has_duplicates:
        raise FcmiError("x is `gap`, so the table needs a column that tells its stores apart")
    return rows.assign(gap=gaps["value"].set_axis(theirs).reindex(ours).to_numpy())


def _users_columns(results: pd.DataFrame) -> list[str]:
    """The columns that were added to a bounds table. One may have taken the name `estimator`."""
    names = [name for name in results if name not in (*BOUNDS_COLUMNS, "note")]
    estimators = results.reindex(columns=["estimator"])["estimator"].dropna()
    return names + ["estimator"] * (not estimators.isin(["plug-in", "corrected"]).all())


def settings_beside(results: pd.DataFrame, x: str | None) -> list[str]:
    """The user's columns that tell apart the stores at one x."""
    texts = results.reset_index(drop=True).map(value_text).assign(bound="")
    keys = [texts[x] if x in texts else texts["bound"]]
    found = []
    for name in _users_columns(results):
        # A column of floats may be something that was computed for each epoch.
        within = [*keys, texts["epoch"]] if results[name].dtype.kind == "f" else keys
        found += [name] if (texts[name].groupby(within).nunique() > 1).any() else []
    return found + ["epoch"] * (x == "gap" and texts["epoch"].nunique() > 1)


def _check_one_each(rows: pd.DataFrame, point: pd.DataFrame, columns: Mapping[str, str]) -> None:
    """Refuse rows of several stores at one point. A single store has just one for each epoch."""
    others = rows[_users_columns(rows)].map(value_text)
    # A column of floats may be something that was computed for each epoch.
    settings = others[[name for name in others if rows[name].dtype.kind != "f"]]
    stores = pd.Series([str(row) for row in settings.to_numpy().tolist()], rows.index, str)
    keys = [point[name] for name in point]
    is_shared = point.assign(epoch=rows["epoch"]).duplicated()
    is_shared |= stores.groupby(keys).transform("nunique") > 1
    if not is_shared.any():
        return
    shared = (point == point[is_shared].iloc[0]).all(axis=1)
    first = rows[shared].iloc[0]
    where = " and ".join(f"{name} = {value_text(first[name])}" for name in columns.values())
    if names := [repr(name) for name in others if others.loc[shared, name].nunique() > 1]:
        free = " or ".join(f"`{key}`" for key in ("x", "hue") if key not in columns)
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
    by: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A row for each point of each curve. A curve's floor is the series `floor:CURVE`."""
    results = as_results(table)
    parts = [curve_rows(results, series, x, n, hue, by) for series in curves]
    if floors:
        no_spread = dict.fromkeys(("std", "low", "high", "at_floor", "note"), float("nan"))
        parts += [
            rows.assign(series=FLOOR + rows["series"], value=rows["floor"], **no_spread)
            for rows in parts
            if rows["floor"].notna().any()
        ]
    added = [*(["hue"] if hue else []), *(by or ()), *(["low", "high"] if intervals else [])]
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
