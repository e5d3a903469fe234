"""The numbers that a figure shows, taken from a bounds table, and their published counterparts."""

from collections.abc import Sequence

import pandas as pd

from fcmi.errors import FcmiError
from fcmi.plotting.names import AUDITED, CORRECTED, FLOOR, parts_of
from fcmi.plotting.values import as_shown, readable, with_columns

COLUMNS = ["figure", "series", "x", "value", "std"]
OF_BOUNDS = ("bound", "scope", "epoch", "value", "std", "low", "high", "floor", "note")
"""The columns of one store's table. Any other tells stores apart."""


def chosen_axis(table: pd.DataFrame, x: str | None, needed: Sequence[str]) -> str | None:
    """The column for x: by default n, masks or epoch. The table must have the `needed` ones too."""
    with_columns(table, ["bound", "scope", "epoch", "value", *needed, x])
    usual = (c for c in ("n", "masks", "epoch") if c in table and table[c].notna().any())
    return x or next(usual, None)


def both_estimates(
    plug_in: Sequence[pd.DataFrame], corrected: Sequence[pd.DataFrame]
) -> pd.DataFrame:
    tables = [table.assign(corrected=False) for table in plug_in]
    return pd.concat(
        [*tables, *(table.assign(corrected=True) for table in corrected)], ignore_index=True
    )


def default_curves(table: pd.DataFrame) -> list[str]:
    has_fcmi = table.loc[table["bound"] == "fcmi", "value"].notna().any()
    return ["gap", "fcmi" if has_fcmi else "ecmi:conditional", "fast_rate:pooled"]


def curve_rows(
    table: pd.DataFrame, series: str, x: str | None, n: int | None = None, hue: str | None = None
) -> pd.DataFrame:
    """The one row of `bound[:scope]` for each x and hue: at the last epoch, unless that is either.

    A table that holds both kinds of estimate tells them apart by a Boolean column `corrected`.
    """
    bound, scope = parts_of(series)
    rows = (table if n is None else table[table["n"] == n]).reset_index(drop=True)
    if ("corrected" in rows and "corrected" not in (x, hue)) or series.startswith(CORRECTED):
        rows = rows[
            rows.get("corrected", pd.Series(False, rows.index)) == series.startswith(CORRECTED)
        ]
    rows = rows[(rows["bound"] == bound) & (rows["scope"] == (scope or "conditional"))]
    if x == "epoch" and rows["epoch"].isna().any():
        raise FcmiError("x is `epoch`, but the learner returned no predictions for each epoch")
    point = pd.DataFrame({"x": as_shown(rows[x]) if x else 0}, rows.index)
    point = point.assign(hue=as_shown(rows[hue])) if hue else point
    _check_one_each(rows, point, x, hue)
    if "epoch" not in (x, hue):
        epoch = rows["epoch"].fillna(0)
        point = point[epoch == epoch.groupby([point[name] for name in point]).transform("max")]
    if rows.loc[point.index, "value"].isna().all():
        command = "audit" if series in AUDITED else "bounds"
        raise FcmiError(f"{series} has no value here; `fcmi {command}` on the store says why")
    return rows.loc[point.index].assign(series=series, **point).reset_index(drop=True)


def _check_one_each(
    rows: pd.DataFrame, point: pd.DataFrame, x: str | None, hue: str | None
) -> None:
    """One store has a row for each epoch. Any other rows that share a point are of several."""
    others = rows[[name for name in rows if name not in OF_BOUNDS]].map(readable)
    # A column of floats may be something that was computed for each epoch.
    settings = others[[name for name in others if rows[name].dtype.kind != "f"]]
    stores = pd.Series([str(row) for row in settings.to_numpy().tolist()], rows.index, str)
    keys = [point[name] for name in point]
    is_shared = point.assign(epoch=rows["epoch"]).duplicated()
    is_shared |= stores.groupby(keys).transform("nunique") > 1
    if not is_shared.any():
        return
    shared = (point == point[is_shared].iloc[0]).all(axis=1)
    where = " and ".join(f"{c} = {readable(rows.loc[shared, c].iloc[0])}" for c in (x, hue) if c)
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
    parts = [curve_rows(table, series, x, n, hue) for series in curves]
    if floors:
        no_spread = dict.fromkeys(("std", "low", "high"), float("nan"))
        parts += [
            rows.assign(series=FLOOR + rows["series"], value=rows["floor"], **no_spread)
            for rows in parts
            if rows["floor"].notna().any()
        ]
    added = [*(["hue"] if hue else []), *(["low", "high"] if intervals else [])]
    return (
        pd.concat(parts, ignore_index=True).assign(figure=figure).reindex(columns=COLUMNS + added)
    )


def beside_published(
    table: pd.DataFrame, published: pd.DataFrame, figure: str, x: str, n: int | None
) -> pd.DataFrame:
    """Our value and 95% interval beside each published one, at every x that either has."""
    theirs = published[published["figure"] == figure].rename(columns={"value": "published"})
    ours = pd.concat([_as_published(table, series, x, n) for series in theirs["series"].unique()])
    both = ours[["series", "x", "value", "std", "low", "high"]].merge(
        theirs, "outer", ["series", "x"]
    )
    order = {series: index for index, series in enumerate(theirs["series"].unique())}
    both = both.sort_values("series", key=lambda names: names.map(order), kind="stable")
    both = both.assign(figure=figure, difference=both["value"] - both["published"])
    return both[[*COLUMNS, "low", "high", "published", "difference", "source"]]


def _as_published(table: pd.DataFrame, series: str, x: str, n: int | None) -> pd.DataFrame:
    """Wang and Mao plot the binary KL bound on the test error: ours plus the training error."""
    rows = curve_rows(table, series.replace("binary_kl_risk", "binary_kl"), x, n)
    if series.startswith("binary_kl_risk"):
        shifted = ["value", "low", "high"]
        rows[shifted] = rows[shifted].add(curve_rows(table, "train_error", x, n)["value"], axis=0)
    return rows.assign(series=series)
