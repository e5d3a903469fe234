"""The pool of examples that supersamples are drawn from, and how arrays become one."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from fcmi.base.arrays import as_numpy, order_checksums
from fcmi.base.errors import FcmiError
from fcmi.base.files import read_cache, write_arrays
from fcmi.base.records import Json, Record
from fcmi.data.inputs import (
    Inputs,
    as_array,
    as_inputs,
    as_numbers,
    content_of,
    incomplete_columns,
    inputs_from_arrays,
    inputs_to_arrays,
    is_missing,
    is_numbers,
    is_sparse,
    numeric_columns,
    shape_of,
    take,
)
from fcmi.data.sampling import Purpose, uniform

Label = int | str
CHECKED_COLUMNS = 16


@dataclass(frozen=True)
class Pool:
    """Inputs and labels by row. An example is one row or, with groups, all rows of a group."""

    x: Inputs
    """(row, ...). Images are (row, channel, height, width)."""
    y: np.ndarray
    """(row,): indices into `names`, or real targets, which may be (row, column).

    A pool with no labels has no columns.
    """
    names: np.ndarray
    """The classes, as text. Empty for real targets."""
    origin: np.ndarray
    """(row,): where each row came from, as a position in the source or a file name."""
    groups: np.ndarray | None = None
    """(row,): the name of each row's group."""
    gaps: tuple[str, ...] = ()
    """The columns that have missing values, used only in error messages."""
    sample_weight: np.ndarray | None = None
    """(row,): the weights that were given to `fcmi.measure`."""
    reading: Json = field(default_factory=dict)
    """How a user's file was read, for the store. It is not in the checksum or the pool's file."""

    @property
    def classes(self) -> int:
        return len(self.names) or 1

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes as a user would type them: as integers if they all are."""
        return typed_labels(self.names.tolist())

    @cached_property
    def example_of_row(self) -> np.ndarray:
        """(row,): each row's example, numbered by first appearance, as rows would be."""
        if self.groups is None:
            return np.arange(len(self.y))
        _, first, group = np.unique(self.groups, return_index=True, return_inverse=True)
        return first.argsort().argsort()[group]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(example,): how many rows each example has."""
        return np.bincount(self.example_of_row)

    @property
    def is_grouped(self) -> bool:
        return len(self.sizes) < len(self.y)

    def rows_of(self, examples: np.ndarray) -> np.ndarray:
        """The rows of the given examples: all those of the first, then those of the next."""
        if self.groups is None:
            return examples
        return self.example_of_row.argsort(kind="stable")[segment_positions(self.sizes, examples)]

    def mean_by_example(self, values: np.ndarray) -> np.ndarray:
        """(example,): the mean over the rows of each group, as a store takes it."""
        return np.bincount(self.example_of_row, values) / self.sizes

    def first_rows(self, examples: np.ndarray) -> np.ndarray:
        return np.unique(self.example_of_row, return_index=True)[1][examples]

    def origin_of(self, examples: Any) -> np.ndarray:
        """Each example's place in the user's data."""
        return self.origin[self.first_rows(np.asarray(examples))]

    def subset(self, rows: np.ndarray) -> "Pool":
        groups = None if self.groups is None else self.groups[rows]
        x, y, origin = take(self.x, rows), self.y[rows], self.origin[rows]
        return replace(self, x=x, y=y, origin=origin, groups=groups)

    def checksum(self) -> str:
        return checksum_of(self.x, self.y, self.names, self.origin, self.groups, self.sample_weight)

    def column_checksums(self) -> dict[str, str]:
        """The `order_checksums` of the first numeric columns, by which a file can be recognised."""
        targets = self.y.reshape(len(self.y), -1).T if self.y.dtype.kind == "f" else ()
        checksums = map(checksums_of_column, chain(targets, numeric_columns(self.x)))
        return dict(islice(filter(None, checksums), CHECKED_COLUMNS))

    def write(self, path: Path) -> None:
        others = {"y": self.y, "names": self.names, "origin": self.origin, "groups": self.groups}
        write_arrays(
            path, False, **inputs_to_arrays(self.x), **others, gaps=np.array(self.gaps, str)
        )

    @classmethod
    def read(cls, path: Path, inputs: bool = True) -> "Pool":
        """Read a pool that `write` saved. Without `inputs`, its `x` is None."""
        arrays = read_cache(path, *(() if inputs else ("y", "names", "origin", "groups")))
        y, names, origin = (arrays[name] for name in ("y", "names", "origin"))
        gaps = tuple(map(str, arrays.get("gaps", ())))
        return cls(inputs_from_arrays(arrays), y, names, origin, arrays.get("groups"), gaps)


def checksum_of(*parts: Inputs) -> str:
    """The SHA-256 of the types and values of those parts that are not None."""
    digest = hashlib.sha256()
    for part in parts:
        for content in content_of(part) if part is not None else ():
            digest.update(content)
    return digest.hexdigest()


def checksums_of_column(values: np.ndarray) -> tuple[str, str] | None:
    """Those of a column of more than two distinct numbers, in a precision that a file keeps."""
    if values.dtype.kind not in "iuf" or values.ndim != 1 or len(np.unique(values[:1000])) < 3:
        return None
    with np.errstate(over="ignore"):
        unordered, ordered = order_checksums(np.nan_to_num(values.astype(np.float32), False) + 0)
    return unordered, ordered


def typed_labels(names: list[str]) -> tuple[Label, ...]:
    """Class names as integers if each is the plain spelling of one, which "007" is not."""
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names)
    return tuple(map(int, names)) if whole else tuple(names)


def segment_positions(sizes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The positions that the `chosen` segments cover, where segments of `sizes` lie end to end."""
    starts, lengths = (sizes.cumsum() - sizes)[chosen], sizes[chosen]
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


def pool_from_arrays(inputs: Any, labels: Any, real: bool, groups: Any = None) -> Pool:
    """Check inputs, labels and groups, and number the classes in sorted order.

    With `real` the labels are regression targets, in one column or several. `labels` may be None.
    """
    x = as_inputs(inputs)
    shape = shape_of(x)
    y = np.empty((shape[0], 0)) if labels is None else as_labels(labels)
    if shape[0] != len(y) or 0 in shape:
        raise FcmiError(f"inputs of shape {shape} need one label each, not shape {y.shape}")
    if y.ndim > 1 and y.size and not real:
        raise FcmiError(
            f"the labels must be one value for each row, not shape {y.shape}. Several columns "
            "need a loss of your own, with `output: values`"
        )
    if groups is not None:
        groups = _as_names(as_vector(groups, "groups"), "group")
        if len(groups) != len(y):
            raise FcmiError(f"there are {len(groups)} groups for {len(y)} rows: give one a row")
    origin = np.arange(len(y))
    if real or labels is None:
        return Pool(x, _as_targets(y), np.array([], str), origin, groups, incomplete_columns(x))
    names, index = np.unique(_as_classes(y), return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"every label is {names[0].item()!r}: there must be two classes or more")
    text = np.array([str(name) for name in names.tolist()])
    return Pool(x, index, text, origin, groups, incomplete_columns(x))


def as_labels(given: Any) -> np.ndarray:
    """A user's labels as an array (row,) or, if they have several columns, (row, column)."""
    with suppress(ValueError, TypeError, RuntimeError):
        table = given.toarray() if is_sparse(given) else as_array(given)
        if table.ndim == 2 and table.shape[1] > 1:
            return table
    return as_vector(given, "labels")


def as_sample_weight(given: Any, rows: int) -> np.ndarray:
    weights = as_numbers(as_vector(given, "values of sample_weight"))
    if weights is None or len(weights) != rows:
        raise FcmiError(f"sample_weight must be a number for each of the {rows} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all() or not weights.any():
        raise FcmiError("sample_weight must be finite and 0 or more, and not all 0")
    return weights[:, 0].astype(float)


def as_vector(given: Any, what: str) -> np.ndarray:
    """One value a row, as a flat array. A NaN among strings stays NaN, and not "nan"."""
    try:
        values = as_numpy(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FcmiError(f"the {what} cannot be read as an array: {error}") from None
    if isinstance(given, list | tuple) and values.dtype.kind in "Uf":
        exact = np.asarray(given, object)
        values = values if np.array_equal(exact, values.astype(object)) else exact
    values = values[:, 0] if values.shape[1:] == (1,) else values
    if values.ndim != 1:
        found = f"shape {values.shape}" if values.ndim else f"{given!r:.60}"
        raise FcmiError(f"the {what} must be one value for each row, not {found}")
    return values


def _as_targets(y: np.ndarray) -> np.ndarray:
    if (numbers := as_numbers(y)) is None:
        raise FcmiError("the targets must be numbers, as the loss is one for regression")
    if len(faulty := np.flatnonzero(~np.isfinite(numbers).all(1))):
        raise FcmiError(f"the targets of example {faulty[0]} hold NaN or infinity")
    if y.ndim > 1:  # Indicators of several labels stay integers, as classifiers expect.
        return numbers.astype(float if numbers.dtype.kind == "f" else np.int64)
    return numbers[:, 0].astype(float)


def _as_classes(y: np.ndarray) -> np.ndarray:
    names = _as_names(y, "label")
    if names.dtype.kind == "f":
        raise FcmiError(
            f"the label {names[~_is_whole(names)][0]} is not a class. For regression, choose the "
            "loss `absolute` or `squared`, or give your own `output: values`"
        )
    return names


def _as_names(values: np.ndarray, what: str) -> np.ndarray:
    """Labels or groups, none missing: whole numbers become integers, and non-numbers text."""
    names = values
    if values.dtype.kind not in "iuf":
        decoded = np.char.decode(values, errors="replace") if values.dtype.kind == "S" else values
        names = unify_normal_forms(np.array([str(value) for value in decoded.tolist()], str))
    missing = is_missing(values)
    if names.dtype.kind == "U":
        missing = missing | np.isin(np.char.strip(names), ["", "nan", "<NA>"])
    if missing.any():
        row = missing.argmax()
        raise FcmiError(f"the {what} of example {row} is missing ({str(names[row])!r})")
    if names.dtype.kind == "U" or not _is_whole(names).all():
        return names
    fits = np.abs(names.astype(float)).max(initial=0) < 2**63 or names.dtype.kind == "i"
    return names.astype(np.int64) if fits else np.array([str(int(name)) for name in names])


def _is_whole(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values == np.round(values))


def unify_normal_forms(texts: np.ndarray) -> np.ndarray:
    """Give texts that differ only in their Unicode normal form, and so look alike, one form."""
    names, index = np.unique(texts, return_inverse=True)
    first: dict[str, str] = {}
    return np.array([first.setdefault(to_nfc(name), name) for name in names.tolist()], str)[index]


def to_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def are_real_targets(y: np.ndarray | None) -> bool:
    """Whether labels cannot be classes: numbers with fractions, in several columns, or constant.

    Where the loss needs no label, such labels reach the learner as regression targets.
    """
    if y is None or not is_numbers(y):
        return False
    has_fractions = y.dtype.kind == "f" and (y != np.round(y)).any()
    return bool(has_fractions or math.prod(y.shape[1:]) > 1 or len(np.unique(y)) == 1)


def keep_classes(pool: Pool, classes: Sequence[str]) -> Pool:
    """The examples of the named classes, which are numbered in the order given."""
    names, given = [to_nfc(name) for name in pool.names.tolist()], classes
    classes = [to_nfc(name) for name in given]
    for name in classes:
        if name not in names:
            raise FcmiError(f"classes: there is no class {name!r}, only {', '.join(names[:100])}")
    renumbered = np.full(len(names), -1)
    renumbered[[names.index(name) for name in classes]] = np.arange(len(classes))
    y = renumbered[pool.y]
    kept = replace(pool, y=y, names=np.array(given)).subset(np.flatnonzero(y >= 0))
    return replace(kept, gaps=pool.gaps if incomplete_columns(kept.x) else ())


class LabelNoise(Record):
    """The settings `label_noise` and `random_labels`: each label is drawn anew with some chance.

    A label that is changed at one rate is changed, to the same class, at every higher rate.
    """

    rate: float
    seed: int
    from_all_classes: bool = False
    """Whether the new label may be the old one, as in Zhang et al. (2017)."""

    def check(self, classes: int) -> None:
        """Past 1 - 1/classes, moving labels makes them predictable again."""
        if not self.from_all_classes and self.rate > (most := 1 - 1 / classes) + 1e-12:
            raise FcmiError(
                f"label_noise: with {classes} classes the labels are wholly random at {most:.4g}, "
                f"and {self.rate:g} makes them less so. Use `random_labels`, which draws a share "
                "of the labels from all classes, and is wholly random at 1"
            )

    def shifts(self, rows: int, classes: int) -> np.ndarray:
        """(row,): what is added to each class index, modulo `classes`. It needs no labels."""
        coin, choice = uniform(2 * rows, self.seed, Purpose.LABEL_NOISE).reshape(2, -1)
        least = 0 if self.from_all_classes else 1
        return np.where(coin < self.rate, least + (choice * (classes - least)).astype(int), 0)


def add_label_noise(pool: Pool, noise: LabelNoise) -> Pool:
    noise.check(pool.classes)
    return replace(pool, y=(pool.y + noise.shifts(len(pool.y), pool.classes)) % pool.classes)
