"""Supersamples as arrays: `x` (supersample, pair, side, ...), `y` and, from a pool, `example`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fcmi.data.pool import Pool
from fcmi.errors import FcmiError
from fcmi.sampling import Purpose, derived_seed, draw_examples

GAUSSIAN_FEATURES = 5


def from_pool(pool: Pool, n: int, seed: int, numbers: Sequence[int]) -> dict[str, Any]:
    if 2 * n > len(pool.y):
        raise FcmiError(f"n = {n} needs {2 * n} examples, but the pool has {len(pool.y)}")
    example = np.stack([draw_examples(len(pool.y), n, seed, number) for number in numbers])
    return {
        "supersample": np.array(numbers),
        "x": pool.x[example],
        "y": pool.y[example],
        "example": example,
        "classes": pool.classes,
        "checksum": pool.checksum(),
    }


def gaussian(
    classes: int, separation: float, n: int, seed: int, numbers: Sequence[int]
) -> dict[str, Any]:
    """The data of Wang and Mao (2023): each supersample is a new draw of Gaussian clusters."""
    from sklearn.datasets import make_classification

    draws = [
        make_classification(
            n_samples=2 * n,
            n_features=GAUSSIAN_FEATURES,
            n_informative=GAUSSIAN_FEATURES,
            n_redundant=0,
            n_classes=classes,
            n_clusters_per_class=1,
            flip_y=0,
            class_sep=separation,
            random_state=derived_seed(seed, Purpose.EXAMPLES, n, number),
        )
        for number in numbers
    ]
    return {
        "supersample": np.array(numbers),
        "x": np.stack([x.reshape(n, 2, -1) for x, _ in draws]),
        "y": np.stack([y.reshape(n, 2) for _, y in draws]),
        "classes": classes,
    }
