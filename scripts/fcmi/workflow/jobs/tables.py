"""Tables that each come from one store, read for a figure or a table of several."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fcmi.csvfiles import read_csv, with_leading
from fcmi.plotting.names import AUDITED, parts_of
from fcmi.plotting.series import both_estimates
from fcmi.records import Json


def table_of_curves(
    plug_in: Sequence[Path],
    corrected: Sequence[Path],
    audits: Sequence[Path],
    labels: Sequence[Json],
) -> pd.DataFrame:
    """One bounds table. Each of the three has a file for each of `labels`, or none."""
    audited = [
        with_leading(own, _as_bounds(read_csv(file).iloc[0]))
        for file, own in zip(audits, labels, strict=bool(audits))
    ]
    return both_estimates(
        [*read_labelled(plug_in, labels), *audited], read_labelled(corrected, labels)
    )


def _as_bounds(audit: pd.Series) -> pd.DataFrame:
    """The curve `audit:auc` is the row of the bound `audit` and the scope `auc`."""
    rows = [
        {"bound": bound, "scope": name, "value": audit[name]}
        | {end: audit.get(f"{name}_{end}") for end in ("low", "high")}
        for bound, name in map(parts_of, AUDITED)
    ]
    numbers = ["epoch", "value", "std", "low", "high", "floor"]
    table = pd.DataFrame(rows, columns=["bound", "scope", *numbers])
    return table.astype(dict.fromkeys(numbers, float))


def read_labelled(files: Sequence[Path], labels: Sequence[Json]) -> list[pd.DataFrame]:
    """Each with its `labels` in place of the settings that lead it. There may be no files."""
    tables = [read_csv(file) for file in files]
    own = [table.loc[:, "bound" if "scope" in table else "n" :] for table in tables]
    return [with_leading(*pair) for pair in zip(labels, own, strict=bool(files))]
