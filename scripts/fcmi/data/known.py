"""What is known of a user's examples beside their inputs: labels, groups, a hospital or an age."""

import numpy as np
import pandas as pd

from fcmi.data.archives import rows_of_npz
from fcmi.data.pool import Pool
from fcmi.data.selection import keep_classes
from fcmi.data.settings import OwnData, PoolSettings
from fcmi.data.sources import Source, load_pool, source_of
from fcmi.errors import FcmiError, about


def values_of_examples(data: OwnData, name: str) -> pd.Series:
    """The column or array `name`, with a value for each number that a store's `example` can hold.

    It may be a feature, or one in `ignore`. The label is needed only to choose `classes`.
    """
    if source_of(data) is Source.IMAGES:
        raise FcmiError(f"{data.path} is {Source.IMAGES}, which has no column {name!r}")
    rows = _rows(data, name, labelled=bool(data.classes))
    with about(data.file):
        return _one_for_each_example(rows)


def labels_and_groups(data: OwnData) -> Pool:
    """The pool, for training elsewhere. A table's features are not read, so `x` means nothing."""
    if source_of(data) is Source.TABLE:
        return _rows(data, None, labelled=True)
    return load_pool(PoolSettings(data=data))


def _rows(data: OwnData, name: str | None, labelled: bool) -> Pool:
    if name is not None and source_of(data) is Source.NPZ:
        rows = rows_of_npz(data, name, labelled)
    else:
        from fcmi.data.tabular import rows_of_table  # Only tables need pyarrow.

        rows = rows_of_table(data, name, labelled)
    return keep_classes(rows, data.classes) if data.classes else rows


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
