"""Tables as text for people."""

import pandas as pd
import xarray as xr
from tabulate import tabulate

NO_STD = "No std: it needs two or more supersamples."
MEANINGS = {
    "at floor": "cannot be told from its value with shuffled masks. More masks lower the floor.",
    "vacuous": "allows a test error of 1.",
    "oracle": "its formula uses each pair's own gap, so it cannot predict the gap.",
}


def readable(table: pd.DataFrame, store: xr.Dataset, corrected: bool = False) -> str:
    """`table` is `bounds(store, notes=True)`."""
    sizes = store.sizes
    parts = [
        f"n = {sizes['pair']}, supersamples = {sizes['supersample']}, masks = {sizes['run']}. "
        f"{'Corrected estimates' if corrected else 'Estimates'} of bounds on the expected gap."
    ]
    for epoch, rows in table.groupby("epoch", dropna=False, sort=False):
        cells = [
            (
                r.bound,
                r.scope,
                _number(r.value),
                _number(r.std),
                _interval(r.low, r.high),
                _number(r.floor),
                r.note,
            )
            for r in rows.itertuples()
        ]
        headers = ("bound", "scope", "value", "std", "95% interval", "floor", "note")
        title = "" if pd.isna(epoch) else f"Epoch {epoch}\n"
        parts.append(title + tabulate(cells, headers, disable_numparse=True))
    legend = [
        f"{mark}: {text}"
        for mark, text in MEANINGS.items()
        if table["note"].str.contains(mark).any()
    ]
    if sizes["supersample"] == 1:
        legend.append(NO_STD)
    return "\n\n".join([*parts, "\n".join(legend)]).rstrip() + "\n"


def readable_subgroups(table: pd.DataFrame) -> str:
    """`table` is from `subgroups`."""
    names = "train_error", "test_error", "gap", "bound"
    cells = [
        [str(row[table.columns[0]]), str(row["examples"])]
        + [_with_ends(*(row[name + end] for end in ("", "_low", "_high"))) for name in names]
        + [row["note"]]
        for row in table.to_dict("records")
    ]
    text = tabulate(cells, [table.columns[0], "examples", *names, "note"], disable_numparse=True)
    return f"{text}\n\nEach interval is a 95% one for new data, taken by itself.\n"


def _with_ends(value: float, low: float, high: float) -> str:
    return _number(value) if pd.isna(low) else f"{value:.4f} ({_interval(low, high)})"


def caveats(table: pd.DataFrame, store: xr.Dataset) -> list[str]:
    """Why cells of the table are empty."""
    empty = table[table["value"].isna()]
    reasons = list(dict.fromkeys(empty["bound"] + " is " + empty["note"]))
    if store.sizes["supersample"] == 1:
        reasons.append(NO_STD)
    return reasons


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.4f}"


def _interval(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"{low:.4f} to {high:.4f}"
