"""Tables that each come from one store, read for a figure or a table of several."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fcmi.csvfiles import read_csv, with_leading
from fcmi.records import Json


def read_labelled(files: Sequence[Path], labels: Sequence[Json]) -> list[pd.DataFrame]:
    """Each with its `labels` in place of the settings that lead it. There may be no files."""
    tables = [read_csv(file) for file in files]
    own = [table.loc[:, "bound" if "scope" in table else "n" :] for table in tables]
    return [with_leading(*pair) for pair in zip(labels, own, strict=bool(files))]
