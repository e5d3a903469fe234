"""Supersamples: n pairs of examples, from a pool or from Gaussian clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.files import write_arrays
from fcmi.data.inputs import Inputs, inputs_from_arrays, inputs_to_arrays, take
from fcmi.data.leakage import row_contents
from fcmi.data.pool import Pool, segment_positions
from fcmi.data.sampling import Purpose, derived_seed, draw_examples
from fcmi.data.settings import Clusters

GAUSSIAN_FEATURES = 5
PER_SUPERSAMPLE = ("y", "sizes", "example", "group", "pool_rows", "content")
"""The arrays that are concatenated when the files of several supersamples are joined."""
WITHOUT_INPUTS = (
    *PER_SUPERSAMPLE,
    "classes",
    "checksum",
    "is_grouped",
    "most_rows",
    "embedding_commit",
)


@dataclass(frozen=True)
class Supersamples:
    """The rows of one or more supersamples, in the order of supersample, pair and side.

    An example is one row or, with groups, all the rows of a group, which then lie together. The
    references of `fcmi.audit_model` are unpaired: a "pair" then has one side, and a mask says
    whether that example is trained on.
    """

    x: Inputs
    """(row, ...)."""
    y: np.ndarray
    """(row, ...), as in a `Pool`."""
    sizes: np.ndarray
    """(supersample, pair, side): how many rows each example has."""
    classes: int
    example: np.ndarray | None = None
    """(supersample, pair, side): each example's number in the pool. Generated data has none."""
    checksum: str = "generated from the seed"
    group: np.ndarray | None = None
    """(supersample, pair, side): each group's name."""
    is_grouped: bool = False
    """Whether some example of the pool has several rows."""
    most_rows: int | None = None
    """With groups, the most rows that any supersample of this n can have."""
    pool_rows: np.ndarray | None = None
    """(row,): the position of each row in the pool."""
    content: np.ndarray | None = None
    """(row,): a number that the exact copies within a supersample share."""
    rows_in_pool: int | None = None
    """How many rows the pool has."""
    sample_weight: np.ndarray | None = None
    """(row,)."""
    gaps: tuple[str, ...] = ()
    """The columns that have missing values, used only in error messages."""
    embedding_commit: str | None = None
    """If the inputs are features, the commit or checksum of the model that computed them."""

    @property
    def n(self) -> int:
        return self.sizes.shape[1]

    def one(self, index: int) -> "Supersamples":
        """The supersample at position `index`, alone."""
        rows = segment_positions(self.sizes.sum((1, 2)), np.array([index]))
        changes: dict[str, Any] = {"x": None if self.x is None else take(self.x, rows)}
        for names, part in (
            (("y", "pool_rows", "content", "sample_weight"), rows),
            (("sizes", "example", "group"), slice(index, index + 1)),
        ):
            changes |= {k: vars(self)[k][part] for k in names if vars(self)[k] is not None}
        return replace(self, **changes)

    def by_example(self, values: np.ndarray) -> np.ndarray:
        """Reshape one supersample's (run, epoch, row, ...) to (run, epoch, pair, side, ...).

        With groups the values stay by row, padded with 0 to a length that all supersamples share.
        """
        runs, epochs, rows, *rest = values.shape
        if not self.is_grouped:
            return values.reshape(runs, epochs, *self.sizes.shape[1:], *rest)
        padded = np.zeros((runs, epochs, self.most_rows or rows, *rest), values.dtype)
        padded[:, :, :rows] = values
        return padded

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Undo `by_example` for the values of one run, which gives (epoch, row, ...)."""
        if self.is_grouped:
            return values[:, : len(self.y)]
        return values.reshape(len(values), -1, *values.shape[3:])

    def means(self, values: np.ndarray) -> np.ndarray:
        """Average (epoch, row) over the rows of each example, which gives (epoch, pair, side)."""
        if self.is_grouped:
            sizes = self.sizes.ravel()
            values = np.add.reduceat(values, sizes.cumsum() - sizes, axis=-1) / sizes
        return values.reshape(len(values), *self.sizes.shape[1:])

    def training_rows(self, mask: np.ndarray) -> np.ndarray:
        """The rows of one supersample that a run trains on: the sides that `mask` picks."""
        is_paired = self.sizes.shape[2] == 2
        chosen = 2 * np.arange(self.n) + mask if is_paired else np.flatnonzero(mask)
        return segment_positions(self.sizes.ravel(), chosen)

    def share_of_copies(self, masks: np.ndarray) -> float:
        """The share of one supersample's held-out rows with a copy in training, over `masks`."""
        content = self.content
        if content is None or len(np.unique(content)) == len(content):
            return 0.0
        sides = ([content[self.training_rows(bits)] for bits in (1 - m, m)] for m in masks)
        return float(np.mean([np.isin(held_out, trained).mean() for held_out, trained in sides]))

    def write(self, path: Path) -> None:
        others = vars(self) | {"x": None, "gaps": np.array(self.gaps, str)}
        write_arrays(path, False, **others | inputs_to_arrays(self.x))

    @classmethod
    def of_files(cls, files: Sequence[dict[str, np.ndarray]]) -> "Supersamples":
        """Join the arrays that `write` saved in several files. Only the first gives inputs."""
        first = files[0]
        joined: Any = {
            name: np.concatenate([file[name] for file in files])
            for name in PER_SUPERSAMPLE
            if all(name in file for file in files)
        }
        counts = {name: int(first[name]) for name in first.keys() & {"most_rows", "rows_in_pool"}}
        return cls(
            x=inputs_from_arrays(first),
            classes=int(first["classes"]),
            checksum=str(first.get("checksum", cls.checksum)),
            is_grouped=bool(first["is_grouped"]),
            gaps=tuple(map(str, first.get("gaps", ()))),
            embedding_commit=str(first.get("embedding_commit", "")) or None,
            **joined | counts,
        )


def check_size(n: int, examples: int, grouped: bool) -> None:
    if 2 * n > examples:
        unit = "groups" if grouped else "examples"
        raise FcmiError(f"n = {n} needs {2 * n} {unit}, but the pool has {examples}")


def from_pool(pool: Pool, n: int, seed: int, numbers: Sequence[int]) -> Supersamples:
    """Draw the supersamples with these numbers, each of 2n distinct examples of the pool."""
    check_size(n, len(pool.sizes), pool.groups is not None)
    example = np.stack([draw_examples(len(pool.sizes), n, seed, number) for number in numbers])
    return of_examples(pool, example)


def of_examples(pool: Pool, example: np.ndarray) -> Supersamples:
    """The rows of the pool's examples that `example`, which is (supersample, pair, side), lists."""
    rows = pool.rows_of(example.ravel())
    x, y = take(pool.x, rows), pool.y[rows]
    return Supersamples(
        x=x,
        y=y,
        content=row_contents(x, y),
        sizes=pool.sizes[example],
        classes=pool.classes,
        example=example,
        checksum=pool.checksum(),
        group=None if pool.groups is None else pool.groups[pool.first_rows(example)],
        is_grouped=pool.is_grouped,
        most_rows=int(np.sort(pool.sizes)[-example[0].size :].sum()) if pool.is_grouped else None,
        pool_rows=rows,
        rows_in_pool=len(pool.y),
        sample_weight=None if pool.sample_weight is None else pool.sample_weight[rows],
        gaps=pool.gaps,
    )


def gaussian(clusters: Clusters, n: int, seed: int, numbers: Sequence[int]) -> Supersamples:
    """The data of Wang and Mao (2023): each supersample is a new draw of Gaussian clusters."""
    from sklearn.datasets import make_classification

    draws = [
        make_classification(
            n_samples=2 * n,
            n_features=GAUSSIAN_FEATURES,
            n_informative=GAUSSIAN_FEATURES,
            n_redundant=0,
            n_classes=clusters.classes,
            n_clusters_per_class=1,
            flip_y=0,
            class_sep=clusters.separation,
            random_state=derived_seed(seed, Purpose.EXAMPLES, n, number),
        )
        for number in numbers
    ]
    x, y = map(np.concatenate, zip(*draws, strict=True))
    return Supersamples(x, y, np.ones((len(numbers), n, 2), int), clusters.classes)
