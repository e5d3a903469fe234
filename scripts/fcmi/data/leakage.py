"""What in a pool would let a learner know its held-out rows: a saved row index, and copies."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.data.inputs import (
    Inputs,
    column_names,
    is_frame,
    is_numbers,
    is_pandas,
    is_sparse,
    numeric_columns,
)
from fcmi.data.pool import Pool

SAVED_INDEX = r"Unnamed: \d+(\.\d+|_level_\d+)?|__index_level_\d+__|\.\.\.\d+|_c0"
"""What pandas, Arrow, R and Spark call a column that had no name."""
RESET_INDEX = r"index|level_\d+"
"""What pandas calls an index that was made a column. Such a name may also be the user's own."""
FEWEST_LEVELS = 30


def refuse_saved_index(x: Inputs) -> None:
    """Refuse a DataFrame's column of row numbers: in sorted data it reveals the label."""
    for name in column_names(x):
        is_index = re.fullmatch(SAVED_INDEX, str(name)) is not None
        if re.fullmatch(RESET_INDEX, str(name)):
            values = np.asarray(x[name])
            is_index = values.dtype.kind in "iu" and len(np.unique(values)) == len(values)
        if is_index:
            raise FcmiError(
                f"x: the column {name!r} looks like a saved row index. Drop it, or rename it if it "
                "is a feature"
            )


def refuse_copies(pool: Pool) -> None:
    """Refuse a pool in which most rows have a copy in another example, beyond any coincidence."""
    if not (is_frame(pool.x) or (is_numbers(pool.x) and pool.x.ndim == 2)):
        return
    # If most rows have a copy, at most three quarters of any column's values are distinct.
    if any(len(np.unique(c)) > 0.75 * len(c) for c in islice(numeric_columns(pool.x), 1)):
        return
    content = row_contents(pool.x, pool.y)
    pairs = np.unique(content * len(pool.sizes) + pool.example_of_row)
    has_copy = np.bincount(pairs // len(pool.sizes))[content] > 1
    if has_copy.mean() > 0.5 and _is_continuous(pool.x, np.unique(content)):
        raise FcmiError(
            f"{has_copy.mean():.0%} of the rows have an exact copy, though the features are "
            "continuous. Copies on both sides hide the gap and the leak. Drop them, give `groups` "
            "(in a config, `group`) to keep them together, or set `allow_copies` to true"
        )


def row_contents(x: Inputs, y: np.ndarray) -> np.ndarray:
    """(row,): the first row that has the same inputs and label."""
    rows = zip(_rows(x), _rows(y.reshape(len(y), y[:1].size)), strict=True)
    hashes = np.fromiter(map(hash, rows), np.int64, len(y))
    _, first, content = np.unique(hashes, return_index=True, return_inverse=True)
    return first[content]  # The hashes themselves differ from one process to the next.


def _rows(x: Inputs) -> Iterable[object]:
    """A hashable value for each row."""
    if is_numbers(x) and x.ndim > 1:
        return map(np.ndarray.tobytes, x)
    if is_sparse(x):
        spans = map(slice, x.indptr[:-1], x.indptr[1:])
        return (x.indices[span].tobytes() + x.data[span].tobytes() for span in spans)
    if is_pandas(x) and is_frame(x):
        from pandas.util import hash_pandas_object

        total = np.zeros(len(x), np.uint64)
        for _, column in x.items():
            plain = column.map(_content) if column.dtype == object else column
            total = 31 * total + hash_pandas_object(plain, index=False).to_numpy()
        return total.tolist()
    return map(_content, x if isinstance(x, list) else np.asarray(x))


def _content(row: object) -> str | int:
    is_array = isinstance(row, np.ndarray) and row.dtype != object
    return hash(np.asarray(row).tobytes()) if is_array else repr(row)


def _is_continuous(x: Inputs, rows: np.ndarray) -> bool:
    """Whether the distinct `rows` nearly all differ in one column, or a quarter do in each of two.

    Only a column whose values are unevenly spaced counts, which those of a scale or a count are
    not.
    """
    shares = []
    for column in numeric_columns(x):
        levels = np.unique(column[rows])
        steps = np.diff(levels[np.isfinite(levels)])
        if len(steps) >= FEWEST_LEVELS and np.median(steps) > 1.5 * steps.min():
            shares.append((len(steps) + 1) / len(rows))
    return max(shares, default=0) >= 0.95 or sum(share >= 0.25 for share in shares) > 1
