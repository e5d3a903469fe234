"""Processor time and memory of the bounds on one core: python benchmarks/estimation.py"""

import os
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import xarray as xr
from sklearn.datasets import load_digits
from sklearn.tree import DecisionTreeClassifier

import fcmi
from fcmi import bounds, summary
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
        start = time.process_time()
        bounds(store, **options)
        return time.process_time() - start

    alone = statistics.median(seconds(only="fcmi", shuffles=0) for _ in range(3))
    table = seconds()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )
    return f"| {n:,} | {classes:,} | {alone:.3f} s | {table:.1f} s | {peak:.0f} MB |"


def noisy(n: int, soft: bool = False) -> xr.Dataset:
    """5 x 30 runs of a noisy learner: the slowest kind to fit. A soft loss is in quarters."""
    rng = np.random.default_rng(0)
    mask = rng.integers(2, size=(5, 30, n), dtype=np.int8)
    rate = rng.beta(1, 2, (5, 1, n, 2)) * np.where(mask[..., None] == np.arange(2), 0.6, 1)
    example = [rng.permutation(4 * n)[: 2 * n].reshape(n, 2) for _ in range(5)]
    if soft:
        return new_store(mask=mask, example=example, loss=rng.binomial(4, rate) / 4)
    label, wrong = np.zeros((5, n, 2), np.int8), rng.random(rate.shape) < rate
    return new_store(mask=mask, example=example, label=label, prediction=wrong.astype(np.int8))


def processor_seconds(call: Callable[..., object], store: xr.Dataset, **options: object) -> str:
    start = time.process_time()
    call(store, **options)
    return f"{time.process_time() - start:.1f} s"


def digits() -> None:
    """The three usual calls on 150 trees, and the values to set beside another release's."""
    x, y = load_digits(return_X_y=True)
    store = fcmi.measure(DecisionTreeClassifier(), x, y, n=898, scores=True, progress=False)
    start = time.process_time()
    found = summary(store), fcmi.subgroups(store), fcmi.audit(store)
    print(f"summary, subgroups and audit of the digits: {time.process_time() - start:.1f} s")
    print(found[0].value, found[1]["bound"].round(4).tolist(), found[2].auc, found[2].tpr_1)


if __name__ == "__main__":
    digits()
    print("| n | `summary`, 0-1 loss | `summary`, between 0 and 1 | Corrected table, 0-1 loss |")
    for size in (400, 4000, 40_000):
        cells = [processor_seconds(summary, noisy(size, soft)) for soft in (False, True)]
        cells.append(processor_seconds(bounds, noisy(size), corrected=True))
        print(f"| {size:,} | {' | '.join(cells)} |", flush=True)
    print("| n | Classes | `fcmi` alone | Whole table with floors | Peak memory |")
    print("|---|---|---|---|---|")
    for case in [(2_000, 10), (20_000, 10), (200_000, 10), (20_000, 1_000)]:
        with ProcessPoolExecutor(1) as process:  # A new one for each, for its peak memory.
            print(process.submit(measure, *case).result(), flush=True)
