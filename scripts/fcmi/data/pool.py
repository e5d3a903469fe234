"""The pool: all the labelled examples that supersamples are drawn from."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fcmi.data.rows import Rows, content_of, packed, take, unpacked
from fcmi.files import read_cache, write_arrays
from fcmi.records import Json

Label = int | str


@dataclass(frozen=True)
class Pool:
    x: Rows
    """(row, ...). Images are (row, channel, height, width)."""
    y: np.ndarray
    """(row,): indices into `names`, or real targets, which may be (row, column).

    A pool with no labels has no columns.
    """
    names: np.ndarray
    """The classes, as text. Empty for real targets."""
    origin: np.ndarray
    """(row,): where each came from, as a position or a file name."""
    groups: np.ndarray | None = None
    """(row,): the name of each row's group. With groups, a group is one example."""
    gaps: tuple[str, ...] = ()
    """The columns that have missing values, for messages."""
    sample_weight: np.ndarray | None = None
    """(row,). Only `fcmi.measure` has these."""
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
        """Groups are numbered as they first appear, so groups of one row change nothing."""
        if self.groups is None:
            return np.arange(len(self.y))
        _, first, group = np.unique(self.groups, return_index=True, return_inverse=True)
        return first.argsort().argsort()[group]

    @cached_property
    def sizes(self) -> np.ndarray:
        """(example,): how many rows each has."""
        return np.bincount(self.example_of_row)

    @property
    def is_grouped(self) -> bool:
        return len(self.sizes) < len(self.y)

    def rows_of(self, examples: np.ndarray) -> np.ndarray:
        """All the rows of the first example, then those of the next."""
        if self.groups is None:
            return examples
        return self.example_of_row.argsort(kind="stable")[spans(self.sizes, examples)]

    def first_rows(self, examples: np.ndarray) -> np.ndarray:
        return np.unique(self.example_of_row, return_index=True)[1][examples]

    def narrowed(self, rows: np.ndarray) -> "Pool":
        groups = None if self.groups is None else self.groups[rows]
        x, y, origin = take(self.x, rows), self.y[rows], self.origin[rows]
        return replace(self, x=x, y=y, origin=origin, groups=groups)

    def checksum(self) -> str:
        return checksum_of(self.x, self.y, self.names, self.origin, self.groups, self.sample_weight)

    def write(self, path: Path) -> None:
        others = {"y": self.y, "names": self.names, "origin": self.origin, "groups": self.groups}
        write_arrays(path, False, **packed(self.x), **others, gaps=np.array(self.gaps, str))

    @classmethod
    def read(cls, path: Path, inputs: bool = True) -> "Pool":
        """Without `inputs`, `x` is None."""
        arrays = read_cache(path, *(() if inputs else ("y", "names", "origin", "groups")))
        y, names, origin = (arrays[name] for name in ("y", "names", "origin"))
        gaps = tuple(map(str, arrays.get("gaps", ())))
        return cls(unpacked(arrays), y, names, origin, arrays.get("groups"), gaps)


def checksum_of(*parts: Rows) -> str:
    """Those that are None are left out."""
    digest = hashlib.sha256()
    for part in parts:
        for content in content_of(part) if part is not None else ():
            digest.update(content)
    return digest.hexdigest()


def typed_labels(names: list[str]) -> tuple[Label, ...]:
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", name) for name in names)
    return tuple(map(int, names)) if whole else tuple(names)


def spans(sizes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Runs of these sizes lie end to end. The positions within the chosen runs, in their order."""
    starts, lengths = (sizes.cumsum() - sizes)[chosen], sizes[chosen]
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())
