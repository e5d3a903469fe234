"""Time and memory of the bounds on one core: python benchmarks/estimation.py"""

import os
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import xarray as xr

from fcmi import bounds
from fcmi.store import new_store

RUNS = 40


def simulated(n: int, classes: int) -> xr.Dataset:
    """One supersample of a learner that guesses on 30% of the examples it was not trained on."""
    rng = np.random.default_rng(0)
    mask = rng.integers(2, size=(1, RUNS, n), dtype=np.int8)
    label = rng.integers(classes, size=(1, n, 2), dtype=np.int16)
    guess = rng.integers(classes, size=(1, RUNS, n, 2), dtype=np.int16)
    knows = (mask[..., None] == np.arange(2)) | (rng.random(guess.shape, np.float32) < 0.7)
    store = xr.Dataset({"mask": (("supersample", "run", "pair"), mask)})
    store["label"] = ("supersample", "pair", "side"), label
    store["prediction"] = (
        ("supersample", "run", "pair", "side"),
        np.where(knows, label[:, None], guess),
    )
    return store


def measure(n: int, classes: int) -> str:
    store = simulated(n, classes)

    def seconds(**options: object) -> float:
        start = time.perf_counter()
        bounds(store, **options)
        return time.perf_counter() - start

    alone = statistics.median(seconds(only="fcmi", shuffles=0) for _ in range(3))
    table = seconds()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    return f"| {n:,} | {classes:,} | {alone:.3f} s | {table:.1f} s | {peak:.0f} MB |"


def corrected_seconds(n: int) -> float:
    """The whole corrected table of 5 x 30 runs, for a noisy learner: the slowest kind to fit."""
    rng = np.random.default_rng(0)
    mask = rng.integers(2, size=(5, 30, n), dtype=np.int8)
    rate = rng.beta(1, 2, (5, 1, n, 2)) * np.where(mask[..., None] == np.arange(2), 0.6, 1)
    label = np.zeros((5, n, 2), np.int8)
    store = new_store(
        mask=mask, label=label, prediction=(rng.random(rate.shape) < rate).astype(np.int8)
    )
    start = time.perf_counter()
    bounds(store, corrected=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    for size in (4000, 40_000):
        print(f"Corrected table of 5 x 30 runs at n = {size:,}: {corrected_seconds(size):.1f} s")
    print("| n | Classes | `fcmi` alone | Whole table with floors | Peak memory |")
    print("|---|---|---|---|---|")
    for case in [(2_000, 10), (20_000, 10), (200_000, 10), (20_000, 1_000)]:
        with ProcessPoolExecutor(1) as process:  # A new one for each, for its peak memory.
            print(process.submit(measure, *case).result(), flush=True)
