"""The bounds table as text for people."""

import pandas as pd
import xarray as xr
from tabulate import tabulate

NO_INTERVAL = "No std or interval: they need two or more supersamples."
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
        legend.append(NO_INTERVAL)
    return "\n\n".join([*parts, "\n".join(legend)]).rstrip() + "\n"


def caveats(table: pd.DataFrame, store: xr.Dataset) -> list[str]:
    """Why cells of the table are empty."""
    empty = table[table["value"].isna()]
    reasons = list(dict.fromkeys(empty["bound"] + " is " + empty["note"]))
    if store.sizes["supersample"] == 1:
        reasons.append(NO_INTERVAL)
    return reasons


def _number(value: float) -> str:
    return "" if pd.isna(value) else f"{value:.4f}"


def _interval(low: float, high: float) -> str:
    return "" if pd.isna(low) else f"{low:.4f} to {high:.4f}"
