"""What surrounds training, at large sizes: python benchmarks/scale.py [CHECKOUT]

Each case runs in a new folder. CHECKOUT is another clone to measure, such as a released one, with
its own .venv. By default it is this one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fcmi import write_store
from fcmi.store import new_store

CHECKOUT = Path(sys.argv[1] if sys.argv[1:] else Path(__file__).parents[1]).resolve()
RNG = np.random.default_rng(0)
TREE = {"estimator": "sklearn.tree.DecisionTreeClassifier"}


def measured(case: str, folder: Path, *arguments: str) -> None:
    """Memory is that of the largest process, and processor time the sum of all."""
    started = time.perf_counter()
    command = [CHECKOUT / ".venv/bin/fcmi", *arguments]
    child = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    seconds, processor = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    result = f"{seconds:.1f} s | {processor:.1f} s | {usage.ru_maxrss / 1024:.0f} MB"
    print(f"| {case} | {'failed' if status else result} |", flush=True)


def workflow(case: str, folder: Path, experiment: dict, *targets: str) -> None:
    (folder / "config.json").write_text(json.dumps({"experiments": {"mine": experiment}}))
    measured(case, folder, "run", *targets, "--configfile", "config.json")


def write_table(folder: Path, rows: int, copies: int = 1) -> dict:
    table = pd.DataFrame(RNG.normal(size=(rows, 50)).round(4)).add_prefix("x")
    table["y"] = np.where(table["x0"] + RNG.normal(size=rows) > 0, "yes", "no")
    header, _, body = table.to_csv(index=False).partition("\n")
    with (folder / "a.csv").open("w") as stream:
        stream.writelines([header, "\n", *[body] * copies])
    return {"data": {"path": "a.csv", "label": "y"}, "learner": TREE, "n": 100}


def planning(folder: Path) -> None:
    workflow("Planning on a CSV of 25 MB", folder, write_table(folder, 66_000), "plan", "-n")


def planning_large(folder: Path) -> None:
    workflow("The same at 250 MB", folder, write_table(folder, 66_000, 10), "plan", "-n")


def trees(folder: Path) -> None:
    workflow("150 small trees, to a figure", folder, write_table(folder, 500), "figures/mine.pdf")


def probabilities(folder: Path) -> None:
    np.savez(folder / "a.npz", x=np.arange(2000), y=np.arange(2000) % 1000)
    code = "import numpy\ndef even(a, b, x, seed):\n    return numpy.full((len(x), 1000), 1e-3)\n"
    (folder / "mine.py").write_text(code)
    settings = {"data": {"path": "a.npz"}, "learner": {"function": "mine.py:even"}, "loss": "brier"}
    case = "Training and merging probabilities over 1,000 classes"
    workflow(case, folder, settings | {"n": 1000}, "results/stores/mine/n1000.nc")


def epochs(folder: Path) -> None:
    mask, label = RNG.integers(2, size=(5, 30, 100)), np.zeros((5, 100, 2), int)
    prediction = (RNG.random((5, 30, 100, 100, 2)) < 0.1).astype(np.int8)
    write_store(new_store(mask=mask, label=label, prediction=prediction), folder / "a.nc")
    measured("`fcmi bounds` on 100 epochs", folder, "bounds", "a.nc")


if __name__ == "__main__":
    print("| Case | Time | Processor time | Memory |\n|---|---|---|---|")
    for benchmark in (planning, planning_large, trees, probabilities, epochs):
        if benchmark.__name__ not in os.environ.get("SKIP", "").split():
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
