"""What checkpoints cost: the time to save ResNet-50's state, beside the time between two saves.

python benchmarks/checkpoints.py resnet50  # Also what a run of the paper's protocol would take.
python benchmarks/checkpoints.py cnn       # Run it with each release's `scripts` on PYTHONPATH.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import fcmi

RNG = np.random.default_rng(0)


def resnet50() -> None:
    from fcmi.learners.base import Machine, Task
    from fcmi.learners.checkpoints import SAVE_EVERY_SECONDS, Checkpoint, Interrupted
    from fcmi.learners.torch import NetworkSettings

    settings = {"optimizer": "sgd", "lr": 0.01, "momentum": 0.9, "batch_size": 64, "epochs": 3}
    settings |= {"network": "resnet50", "augment": True, "resize": 224}
    x, y = RNG.integers(256, size=(128, 3, 32, 32), dtype=np.uint8), RNG.integers(10, size=(1, 64))
    times: list[float] = []

    def is_second_step() -> bool:
        times.append(time.perf_counter())
        return len(times) == 2

    with TemporaryDirectory() as folder:
        checkpoint = Checkpoint(Path(folder), 0, [0], is_second_step)
        task = Task(x, np.arange(64)[None], y, [0], [0], 10, checkpoint=checkpoint)
        try:
            NetworkSettings.of(settings).build(Machine())(task)
        except Interrupted:
            saving, step = time.perf_counter() - times[1], times[1] - times[0]
        size = checkpoint.path.stat().st_size / 1e6
    print(f"Saving {size:.0f} MB: {saving:.2f} s, or {saving / SAVE_EVERY_SECONDS:.2%} at most")
    print(f"A step: {step:.1f} s. A run of 40,000 examples: {step * 40_000 / 64 / 3600:.1f} hours")


def cnn() -> None:
    x, y = RNG.integers(256, size=(2000, 1, 28, 28), dtype=np.uint8), RNG.integers(2, size=2000)
    seconds = []
    for _ in range(6):
        with TemporaryDirectory() as cache:
            start, sizes = time.process_time(), {"n": 1000, "supersamples": 1, "masks": 2}
            fcmi.measure(
                {"network": "cnn", "epochs": 10}, x, y, cache=cache, progress=False, **sizes
            )
            seconds.append(time.process_time() - start)
    print(f"Two runs of ten epochs at n = 1000: {min(seconds):.2f} s")


if __name__ == "__main__":
    {"resnet50": resnet50, "cnn": cnn}[sys.argv[1]]()
