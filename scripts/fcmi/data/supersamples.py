"""Supersamples: n pairs of examples, from a pool or from Gaussian clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fcmi.data.pool import Pool
from fcmi.data.sampling import Purpose, derived_seed, draw_examples
from fcmi.data.settings import Clusters
from fcmi.errors import FcmiError
from fcmi.files import read_cache, write_arrays

GAUSSIAN_FEATURES = 5


@dataclass(frozen=True)
class Supersamples:
    x: np.ndarray
    """(supersample, pair, side, ...)."""
    y: np.ndarray
    """(supersample, pair, side)."""
    classes: int
    example: np.ndarray | None = None
    """(supersample, pair, side): each example's row in the pool. Generated data has none."""
    checksum: str = "generated from the seed"

    def write(self, path: Path) -> None:
        write_arrays(path, False, **{k: v for k, v in vars(self).items() if v is not None})

    @classmethod
    def read(cls, *paths: Path, inputs: bool = True) -> "Supersamples":
        """Several blocks as one. Without `inputs`, `x` is left empty."""
        stacked = ("x", "y", "example") if inputs else ("y", "example")
        blocks = [read_cache(path, *stacked, "classes", "checksum") for path in paths]
        first = blocks[0]
        arrays = {
            name: np.concatenate([b[name] for b in blocks]) for name in stacked if name in first
        }
        return cls(
            arrays.get("x", np.empty(0)),
            arrays["y"],
            int(first["classes"]),
            arrays.get("example"),
            str(first.get("checksum", cls.checksum)),
        )


def from_pool(pool: Pool, n: int, seed: int, numbers: Sequence[int]) -> Supersamples:
    if 2 * n > len(pool.y):
        raise FcmiError(f"n = {n} needs {2 * n} examples, but the pool has {len(pool.y)}")
    example = np.stack([draw_examples(len(pool.y), n, seed, number) for number in numbers])
    return Supersamples(pool.x[example], pool.y[example], pool.classes, example, pool.checksum())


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
    return Supersamples(
        np.stack([x.reshape(n, 2, -1) for x, _ in draws]),
        np.stack([y.reshape(n, 2) for _, y in draws]),
        clusters.classes,
    )
