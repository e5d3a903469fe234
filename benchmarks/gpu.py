"""Check a GPU and time it: python benchmarks/gpu.py

It needs only torch, torchvision, NumPy and pytest, and no data. It runs the tests that need a GPU,
times the trainers on random pictures, and projects the time of the paper's fig1a. With `cpu` as its
argument it runs the timings at a tiny size, which only shows that this program works.
"""

import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "scripts"), str(ROOT / "tests")]

from fcmi.learners.reproducibility import gpu_numerics  # noqa: E402
from fcmi.runs.devices import claim_device  # noqa: E402
from stock import image_task, make_learner  # noqa: E402

PAPER_EPOCHS, PAPER_RUNS, MASKS_PER_JOB = 200, 150, 15
CNN = {"network": "cnn", "mean": [0.456], "std": [0.224]}
RESNET = {"network": "resnet50", "resize": 224, "augment": True, "batch_size": 64}
WAYS = {"single": (1, False), "stacked": (MASKS_PER_JOB, False), "graphed": (MASKS_PER_JOB, True)}


def seconds_an_epoch(settings: dict, task: object, epochs: int, **machine: object) -> float:
    """The difference between a longer and a shorter run, so that starting up counts for nothing."""
    times = []
    for count in (1, epochs, 2 * epochs):  # The first only warms the kernels up.
        start = time.perf_counter()
        make_learner(settings | {"epochs": count}, **machine)(task)
        times.append(time.perf_counter() - start)
    return max(times[2] - times[1], 0) / epochs


def timings(device: str, sizes: tuple[int, ...], examples: int) -> None:
    minutes = dict.fromkeys(WAYS, 0.0)
    for n in sizes:
        for way, (copies, graphs) in WAYS.items():
            epochs = min(40, max(1, examples // n))
            epoch = seconds_an_epoch(
                CNN, image_task(n, copies), epochs, device=device, cuda_graphs=graphs
            )
            minutes[way] += PAPER_RUNS * PAPER_EPOCHS * epoch / copies / 60
            print(f"CNN, n = {n}, {way}: {PAPER_EPOCHS * epoch / copies:.2f} s a run", flush=True)
    for way, total in minutes.items():
        print(f"Projected training for fig1a, {way}: {total:.1f} minutes")
    if device != "cpu":
        task = image_task(512, classes=10, shape=(3, 32, 32))
        for options in ({"optimizer": "sgd"}, {"optimizer": "sgld", "sgld": {"track_every": 10}}):
            epoch = seconds_an_epoch(RESNET | options, task, 2, device=device)
            print(
                f"ResNet-50, {options['optimizer']}: {512 / epoch:.0f} examples a second",
                flush=True,
            )


if __name__ == "__main__":
    if sys.argv[1:] == ["cpu"]:
        sys.exit(timings("cpu", (8,), 8))
    with claim_device("cuda", 2) as (claimed, model):
        print(model, flush=True)
        status = pytest.main([str(ROOT / "tests/unit/learners/test_gpu.py"), "--noconftest", "-q"])
        with gpu_numerics(tf32=False, deterministic=True, warn=print):  # As fig1a runs.
            timings(claimed, (75, 250, 1000, 4000), 20_000)
    sys.exit(status)
