"""The numbers that a figure shows, taken from a bounds table, and their published counterparts."""

from collections.abc import Sequence

import pandas as pd

from fcmi.errors import FcmiError
from fcmi.plotting.names import CORRECTED, FLOOR, parts_of

COLUMNS = ["figure", "series", "x", "value", "std"]


def chosen_axis(table: pd.DataFrame, x: str | None, needed: Sequence[str]) -> str | None:
    """The column for x: by default n, masks or epoch. The table must have the `needed` ones too."""
    for column in ("bound", "scope", "epoch", "value", *needed, *filter(None, [x])):
        if column not in table:
            raise FcmiError(f"the table has no column {column!r}, only {list(table.columns)}")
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


def curve_rows(table: pd.DataFrame, series: str, x: str, n: int | None = None) -> pd.DataFrame:
    """The rows of `bound[:scope]` along the column `x`: at the last epoch, unless that is x.

    A table that holds both kinds of estimate tells them apart by a Boolean column `corrected`.
    """
    bound, scope = parts_of(series)
    rows = table if n is None else table[table["n"] == n]
    if "corrected" in rows or series.startswith(CORRECTED):
        rows = rows[
            rows.get("corrected", pd.Series(False, rows.index)) == series.startswith(CORRECTED)
        ]
    rows = rows[(rows["bound"] == bound) & (rows["scope"] == (scope or "conditional"))]
    if x == "epoch" and len(rows) and rows["epoch"].isna().all():
        raise FcmiError("x is `epoch`, but the learner returned no predictions for each epoch")
    if x != "epoch":
        last = rows["epoch"].fillna(0).groupby(rows[x]).transform("max")
        rows = rows[rows["epoch"].fillna(0) == last]
    if rows["value"].isna().all():
        raise FcmiError(f"{series} has no value here; `fcmi bounds` on the store says why")
    return rows.assign(series=series, x=rows[x]).reset_index(drop=True)


def plotted_numbers(
    table: pd.DataFrame, figure: str, curves: Sequence[str], x: str, n: int | None, floors: bool
) -> pd.DataFrame:
    """A row for each point of each curve. A curve's floor is the series `floor:CURVE`."""
    parts = [curve_rows(table, series, x, n) for series in curves]
    if floors:
        parts += [
            rows.assign(series=FLOOR + rows["series"], value=rows["floor"], std=float("nan"))
            for rows in parts
            if rows["floor"].notna().any()
        ]
    return pd.concat(parts, ignore_index=True).assign(figure=figure)[COLUMNS]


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
