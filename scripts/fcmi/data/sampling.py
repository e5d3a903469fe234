"""All the randomness of an experiment, keyed by purpose, n, supersample and run.

Run 7 is therefore the same however many runs there are and whichever job holds it. Draws use
the generator's raw output, which NumPy keeps the same from version to version.
"""

from collections.abc import Iterable
from enum import IntEnum

import numpy as np


class Purpose(IntEnum):
    EXAMPLES = 0
    MASK = 1
    LEARNER = 2
    LABEL_NOISE = 3
    FOLDS = 4


def uniform(size: int, seed: int, purpose: Purpose, *position: int) -> np.ndarray:
    """`size` numbers in [0, 1) from the stream that belongs to `purpose` and `position`."""
    sequence = np.random.SeedSequence(seed, spawn_key=(purpose, *position))
    return (np.random.PCG64(sequence).random_raw(size) >> np.uint64(11)) / 2.0**53


def derived_seed(seed: int, purpose: Purpose, *position: int) -> int:
    """A seed below 2^31, which every library accepts."""
    return int(uniform(1, seed, purpose, *position)[0] * 2**31)


def draw_examples(pool_size: int, n: int, seed: int, supersample: int) -> np.ndarray:
    """2n distinct rows of the pool, shaped (pair, side), in the order of random tickets."""
    tickets = uniform(pool_size, seed, Purpose.EXAMPLES, n, supersample)
    drawn = np.flatnonzero(tickets <= np.partition(tickets, 2 * n - 1)[2 * n - 1])
    order = np.argsort(tickets[drawn], kind="stable")
    return drawn[order[: 2 * n]].reshape(n, 2)


def draw_masks(n: int, seed: int, supersample: int, runs: Iterable[int]) -> np.ndarray:
    """Fair coins, shaped (run, pair): the side of each pair that each run trains on."""
    coins = [uniform(n, seed, Purpose.MASK, n, supersample, run) < 0.5 for run in runs]
    return np.array(coins, dtype=np.int8)


def draw_folds(classes: np.ndarray, held_out: np.ndarray, seed: int, runs: int) -> np.ndarray:
    """Repeated stratified k-fold splits, shaped (run, example), with 1 for a training example.

    Each run holds out `held_out[c]` examples of class c: at random, among those that were held out
    least often so far. So k need not be a whole number, and all runs train on as many examples.
    """
    masks, times = np.ones((runs, len(classes)), np.int8), np.zeros(len(classes))
    ordered = np.sort(classes)
    is_chosen = np.arange(len(ordered)) - ordered.searchsorted(ordered) < held_out[ordered]
    for run, mask in enumerate(masks):
        tickets = uniform(len(classes), seed, Purpose.FOLDS, run)
        mask[np.lexsort([tickets, times, classes])[is_chosen]] = 0
        times += 1 - mask
    return masks
