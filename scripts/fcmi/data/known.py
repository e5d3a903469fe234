"""Something that is known about each example of a user's pool, such as a hospital or an age."""

import numpy as np
import pandas as pd

from fcmi.data.archives import array_beside_rows
from fcmi.data.pool import Pool
from fcmi.data.selection import keep_classes
from fcmi.data.settings import OwnData
from fcmi.data.sources import Source, source_of
from fcmi.errors import FcmiError, about


def values_of_examples(data: OwnData, name: str) -> pd.Series:
    """The column or array `name`, with a value for each number that a store's `example` can hold.

    It may be a feature, or one in `ignore`. The label is needed only to choose `classes`.
    """
    source = source_of(data)
    if source is Source.IMAGES:
        raise FcmiError(f"{data.path} is {source}, which has no column {name!r}")
    if source is Source.NPZ:
        rows = array_beside_rows(data, name)
    else:
        from fcmi.data.tabular import column_beside_rows

        rows = column_beside_rows(data, name)
    with about(data.file):
        return _one_for_each_example(keep_classes(rows, data.classes) if data.classes else rows)


def _one_for_each_example(rows: Pool) -> pd.Series:
    """`rows.x` holds the values."""
    first = rows.first_rows(np.arange(len(rows.sizes)))
    codes = pd.factorize(rows.x)[0]
    if len(varying := np.flatnonzero(codes != codes[first][rows.example_of_row])):
        assert rows.groups is not None
        raise FcmiError(
            f"{rows.x.name!r} varies within the group {rows.groups[varying[0]].item()!r}. "
            "A group is one example, so it needs one value"
        )
    return rows.x.iloc[first].reset_index(drop=True)
