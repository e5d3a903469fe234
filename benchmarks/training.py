"""Seconds for one MNIST run of 200 epochs, beside two baselines.

    python benchmarks/training.py DATA_DIR  # DATA_DIR has MNIST's four files.

Timings drift, so the contestants take turns of a few epochs, and each ratio is a median over
turns. A run is 200 epochs and its share of a process: all of one for A, a fifteenth for the rest.
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import torch

import baselines
from fcmi.data.sampling import draw_masks
from fcmi.data.settings import BuiltInData, Location, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.learners.base import Task
from fcmi.learners.torch import NetworkSettings
from fcmi.learners.torch.trainer import Trainer

EPOCHS, MASKS_PER_JOB, TURNS = 200, 15, 9
PAPER = NetworkSettings(network="cnn", epochs=EPOCHS, mean=(0.456,), std=(0.224,), predict_every=20)


def mnist_task(data_dir: Path, n: int, runs: int = 1) -> Task:
    data = BuiltInData(name="mnist", classes=("4", "9"))
    pool = load_pool(PoolSettings(data=data), Location(data_dir=str(data_dir)))
    rows = 2 * np.arange(n) + draw_masks(n, 0, 0, range(runs))
    return Task(pool.x[: 2 * n], rows, pool.y[rows], range(runs), range(runs), 2)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def against_baselines(data_dir: Path, unpacked: str, n: int) -> None:
    task, epochs = mnist_task(data_dir, n), max(3, 2000 // n)
    endless = replace(PAPER, epochs=10**6)
    trainers = {p: Trainer(replace(endless, precision=p)) for p in ("float32", "bfloat16")}
    stack = ExitStack()
    models = {name: stack.enter_context(trainer.model(task)) for name, trainer in trainers.items()}
    runs: dict[str, Iterator[object]] = {
        name: trainers[name].fit(m, task) for name, m in models.items()
    }
    runs |= {
        "A": baselines.usual(unpacked, n),
        "B": baselines.in_memory(task.x[task.rows[0]], task.y[0]),
    }
    process = median(seconds(python, baselines.__file__, unpacked, n, 1) for _ in range(3))
    turns: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(TURNS):
        for name, run in runs.items():
            total = sum(seconds(next, run) for _ in range(epochs)) * EPOCHS / epochs
            total += process if name == "A" else process / MASKS_PER_JOB
            if name in trainers:  # Only ours is charged for the ten predictions that a run stores.
                total += 10 * seconds(trainers[name].predict, models[name], task)
            turns[name].append(total)
    for name in ("A", "B", *trainers):
        ratios = [f"{np.median(np.divide(turns[base], turns[name])):.2f}" for base in "AB"]
        print(f"| {n} | {name} | {median(turns[name]):.1f} s | {' | '.join(ratios)} |", flush=True)


def short_job(data_dir: Path, n: int, epochs: int) -> tuple[float, float]:
    """Seconds of training, and the process's peak memory in MB."""
    elapsed = seconds(Trainer(replace(PAPER, epochs=epochs)), mnist_task(data_dir, n))
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cores_and_memory(data_dir: Path) -> None:
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:

        def slowest(jobs: int) -> float:
            started = [pool.submit(short_job, data_dir, 1000, 20) for _ in range(jobs)]
            return max(job.result()[0] for job in started)

        slowest(2)
        gain = median(2 * slowest(1) / slowest(2) for _ in range(5))
        _, peak = pool.submit(short_job, data_dir, 4000, 2).result()
    print(f"Two cores give {gain:.2f} times one. Peak memory at n = 4000: {peak:.0f} MB.")


def on_cpu(data_dir: Path) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as unpacked:
        raw = Path(unpacked, "MNIST/raw")
        raw.mkdir(parents=True)
        for file in data_dir.rglob("*-ubyte.gz"):
            (raw / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        print("| n | Trainer | A run | Times faster than A | than B |\n|---|---|---|---|---|")
        for n in (75, 1000):
            against_baselines(data_dir, unpacked, n)
    cores_and_memory(data_dir)


if __name__ == "__main__":
    on_cpu(Path(sys.argv[1]))
