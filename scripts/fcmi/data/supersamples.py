"""Supersamples: n pairs of examples, from a pool or from Gaussian clusters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fcmi.data.pool import Pool, spans
from fcmi.data.rows import Rows, packed, take, unpacked
from fcmi.data.sampling import Purpose, derived_seed, draw_examples
from fcmi.data.settings import Clusters
from fcmi.errors import FcmiError
from fcmi.files import read_cache, write_arrays

GAUSSIAN_FEATURES = 5
ABOUT_EXAMPLES = ("y", "sizes", "example", "group")
"""The arrays that grow with each supersample."""


@dataclass(frozen=True)
class Supersamples:
    """Rows lie in the order of supersample, pair and side. A group's rows lie together."""

    x: Rows
    """(row, ...)."""
    y: np.ndarray
    """(row,)."""
    sizes: np.ndarray
    """(supersample, pair, side): how many rows each example has."""
    classes: int
    example: np.ndarray | None = None
    """(supersample, pair, side): each example's number in the pool. Generated data has none."""
    checksum: str = "generated from the seed"
    group: np.ndarray | None = None
    """(supersample, pair, side): each group's name."""
    most_rows: int = 0
    """The most that any supersample of this n can have; 0 if every example is a single row."""
    gaps: tuple[str, ...] = ()
    embedding_commit: str | None = None
    """Of the model whose features are the inputs."""

    @property
    def n(self) -> int:
        return self.sizes.shape[1]

    def one(self, index: int) -> "Supersamples":
        rows = spans(self.sizes.sum((1, 2)), np.array([index]))
        x, block = None if self.x is None else take(self.x, rows), slice(index, index + 1)
        return replace(self, x=x, y=self.y[rows], sizes=self.sizes[block], example=None, group=None)

    def training_rows(self, mask: np.ndarray) -> np.ndarray:
        """Of a single supersample: the rows of the examples on the sides that `mask` picks."""
        return spans(self.sizes.ravel(), 2 * np.arange(self.n) + mask)

    def write(self, path: Path) -> None:
        others = vars(self) | {"x": None, "gaps": np.array(self.gaps, str)}
        write_arrays(path, False, **others | packed(self.x))

    @classmethod
    def read(cls, path: Path) -> "Supersamples":
        return cls._of_blocks([read_cache(path)])

    @classmethod
    def read_without_inputs(cls, paths: Sequence[Path]) -> "Supersamples":
        names = (*ABOUT_EXAMPLES, "classes", "checksum", "most_rows", "embedding_commit")
        return cls._of_blocks([read_cache(path, *names) for path in paths])

    @classmethod
    def _of_blocks(cls, blocks: list[dict[str, np.ndarray]]) -> "Supersamples":
        for block in blocks:
            if "sizes" not in block:  # fcmi 1.0 wrote (supersample, pair, side, ...).
                block["sizes"] = np.ones(block["y"].shape, int)
                for name in block.keys() & {"x", "y"}:
                    block[name] = block[name].reshape(-1, *block[name].shape[3:])
        first = blocks[0]
        joined = {k: np.concatenate([b[k] for b in blocks]) for k in ABOUT_EXAMPLES if k in first}
        return cls(
            x=unpacked(first),
            classes=int(first["classes"]),
            checksum=str(first.get("checksum", cls.checksum)),
            most_rows=int(first.get("most_rows", 0)),
            gaps=tuple(map(str, first.get("gaps", ()))),
            embedding_commit=str(first.get("embedding_commit", "")) or None,
            **joined,
        )


def check_size(n: int, examples: int, grouped: bool) -> None:
    if 2 * n > examples:
        unit = "groups" if grouped else "examples"
        raise FcmiError(f"n = {n} needs {2 * n} {unit}, but the pool has {examples}")


def from_pool(pool: Pool, n: int, seed: int, numbers: Sequence[int]) -> Supersamples:
    check_size(n, len(pool.sizes), pool.groups is not None)
    example = np.stack([draw_examples(len(pool.sizes), n, seed, number) for number in numbers])
    rows = pool.rows_of(example.ravel())
    return Supersamples(
        x=take(pool.x, rows),
        y=pool.y[rows],
        sizes=pool.sizes[example],
        classes=pool.classes,
        example=example,
        checksum=pool.checksum(),
        group=None if pool.groups is None else pool.groups[pool.first_rows(example)],
        most_rows=int(np.sort(pool.sizes)[-2 * n :].sum()) if pool.sizes.max() > 1 else 0,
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
