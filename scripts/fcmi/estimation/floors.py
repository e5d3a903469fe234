"""The floor: what an estimate gives when shuffled masks leave nothing to reveal."""

from collections.abc import Iterator

import numpy as np

from fcmi.estimation.scopes import Runs

FLOOR_MARGIN = 0.05
FLOOR_DEVIATIONS = 4


def shuffled_masks(runs: Runs, shuffles: int, seed: int) -> Iterator[np.ndarray]:
    """The masks, dealt out anew among the runs of each supersample."""
    order, supersample = runs.rank.argsort(axis=1), np.arange(len(runs.mask))[:, None]
    generator = np.random.default_rng(seed)
    for _ in range(shuffles):
        places = generator.permutation(order.shape[1])[runs.rank]
        yield runs.mask[supersample, np.take_along_axis(order, places, axis=1)]


def at_floor(value: float, shuffled: np.ndarray) -> bool:
    """Whether `value` is within 5% of the floor, or within the scatter of the shuffles."""
    floor = shuffled.mean()
    reach = max(FLOOR_MARGIN * floor, FLOOR_DEVIATIONS * shuffled.std())
    return bool(value <= max(floor + reach, shuffled.max()) + 1e-12)
