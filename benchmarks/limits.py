"""Each stated limit, just below and just above: python benchmarks/limits.py [CASE ...]

A command is ended if its processes together hold more than 19 GiB of memory. The images need
40 GiB of disk.
"""

import os
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import psutil
from PIL import Image

from scale import TREE, Trial

CAP = 19 * 2**30
FEW = {"n": 10, "supersamples": 1, "masks": 2}
TABLE = "results/bounds/mine.csv"
ENUMERATE = """
import numpy as np
from fcmi import exact
x = np.arange(2 * {n}).reshape(-1, 2, 1)
first_label = lambda x_train, y_train, x, seed: y_train[[0] * len(x)]
store = exact.enumerate_masks(first_label, x, x[..., 0] % 2, seeds={seeds})
exact.fcmi_bound(store, 1)
"""


def hold_to_the_cap() -> None:
    while True:
        with suppress(psutil.Error):
            children = psutil.Process().children(recursive=True)
            if sum(child.memory_info().rss for child in children) > CAP:
                print("Over the cap on memory:", flush=True)
                for child in set(children) - set(psutil.Process().children()):
                    child.kill()
        time.sleep(0.25)


def trees_on(trial: Trial, path: str, **data: object) -> str:
    return trial.workflow({"data": {"path": path, **data}, "learner": TREE} | FEW, TABLE)


def constant(trial: Trial, **sizes: int) -> dict:
    clusters = {"gaussian": {"classes": 2, "separation": 1}}
    return trial.function_on_classes("constant", 2) | {"data": clusters} | FEW | sizes


def text(trial: Trial, over: int) -> str:
    """A text table of 256 MiB"""
    trial.trees_on_a_table(66_000, copies=12)
    content = (trial.folder / "a.csv").read_bytes()[: 2**28]
    whole_rows = content[: content.rindex(b"\n")]
    (trial.folder / "a.csv").write_bytes(whole_rows.ljust(2**28 + over - 1) + b"\n")
    return trees_on(trial, "a.csv", label="y")


def spreadsheet(trial: Trial, over: int) -> str:
    """An .xlsx file that unpacks to 256 MiB"""
    names = [*(f"x{index}" for index in range(49)), "y"]
    pd.DataFrame(columns=names).to_excel(trial.folder / "empty.xlsx", index=False)
    cells = "".join(f"<c><v>{value}</v></c>" for value in np.random.default_rng(0).random(49))
    two_rows = "".join(f"<row>{cells}<c><v>{label}</v></c></row>" for label in (0, 1)).encode()
    with (
        zipfile.ZipFile(trial.folder / "empty.xlsx") as empty,
        zipfile.ZipFile(
            trial.folder / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as full,
    ):
        room = 2**28 - sum(member.file_size for member in empty.infolist())
        body = two_rows * (room // len(two_rows) + over) + b"</sheetData>"
        for name in empty.namelist():
            full.writestr(name, empty.read(name).replace(b"</sheetData>", body))
    return trees_on(trial, "a.xlsx", label="y")


def parquet(trial: Trial, over: int) -> str:
    """A Parquet file of 2^28 cells"""
    values = np.random.default_rng(0).random(2**22 + over, np.float32)
    columns = {f"x{index}": values for index in range(63)} | {"y": values > 0.5}
    pd.DataFrame(columns).to_parquet(trial.folder / "a.parquet")
    return trees_on(trial, "a.parquet", label="y")


def images(trial: Trial, over: int) -> str:
    """16 GiB of pixels"""
    Image.new("RGB", (512, 512), "red").save(trial.folder / "red.jpg")
    for index in range(2**34 // (3 * 512**2) + over):
        (folder := trial.folder / "images" / str(index % 2)).mkdir(parents=True, exist_ok=True)
        os.link(trial.folder / "red.jpg", folder / f"{index}.jpg")
    return trees_on(trial, "images")


def one_hot(trial: Trial, over: int) -> str:
    """1,000 values in a `one_hot` column"""
    rows = np.arange(100_000)
    table = pd.DataFrame({"town": rows % (1000 + over), "y": rows % 2})
    table.to_csv(trial.folder / "a.csv", index=False)
    return trees_on(trial, "a.csv", label="y", one_hot=["town"])


def depends_on(trial: Trial, over: int) -> str:
    """100,000 files in `depends_on`"""
    (trial.folder / "words").mkdir()
    for index in range(100_000 + over):
        (trial.folder / f"words/{index}").touch()
    experiment = constant(trial)
    experiment["learner"]["depends_on"] = ["words"]
    return trial.workflow(experiment, TABLE)


def pairs(trial: Trial, over: int) -> str:
    """n = 1,000,000"""
    return trial.workflow(constant(trial, n=10**6 + over), TABLE)


def masks(trial: Trial, over: int) -> str:
    """10,000 masks"""
    return trial.workflow(constant(trial, masks=10_000 + over, masks_per_job=10_000), TABLE)


def supersamples(trial: Trial, over: int) -> str:
    """1,000 supersamples"""
    experiment = constant(trial, supersamples=1000 + over, supersamples_per_job=1000)
    return trial.workflow(experiment, TABLE)


def jobs(trial: Trial, over: int) -> str:
    """100,000 training jobs, as a dry run"""
    experiment = constant(trial, supersamples=100, masks=1000 + over, masks_per_job=1)
    return trial.workflow(experiment, TABLE, "--dry-run", "--quiet")


def store(trial: Trial, over: int) -> str:
    """2 billion predictions in a store, for `fcmi bounds --only gap`"""
    sizes = {"supersample": 5, "run": 40, "epoch": 100, "pair": 50_000 + over, "side": 2}
    with netCDF4.Dataset(trial.folder / "a.nc", "w") as file:
        for name, size in sizes.items():
            file.createDimension(name, size)
        mask = file.createVariable("mask", "i1", ("supersample", "run", "pair"))
        mask[:] = np.random.default_rng(0).integers(2, size=mask.shape)
        file.createVariable("label", "i1", ("supersample", "pair", "side"))[:] = 0
        prediction = file.createVariable("prediction", "i1", tuple(sizes))
        for run in np.ndindex(5, 40):
            prediction[run] = np.zeros(prediction.shape[2:], np.int8)
    return trial.fcmi("bounds", "a.nc", "--only", "gap")


def draw(trial: Trial, over: int) -> str:
    """A pool of 100 million for `fcmi draw`"""
    return trial.fcmi("draw", "a.nc", "--size", str(10**8 + over), "--n", "1000")


def exact_pairs(trial: Trial, over: int) -> str:
    """An enumeration at n = 14"""
    return trial.measured(sys.executable, "-c", ENUMERATE.format(n=14 + over, seeds=1))


def exact_runs(trial: Trial, over: int) -> str:
    """An enumeration of 2^18 runs"""
    return trial.measured(sys.executable, "-c", ENUMERATE.format(n=10, seeds=256 + over))


CASES = (text, spreadsheet, parquet, images, one_hot, depends_on, pairs, masks, supersamples)
CASES += (jobs, store, draw, exact_pairs, exact_runs)

if __name__ == "__main__":
    threading.Thread(target=hold_to_the_cap, daemon=True).start()
    print("| Limit | Side | End | Time | Processor time | Memory | Written | Lines | Last line |")
    print("|---" * 9 + "|")
    for case in [case for case in CASES if case.__name__ in (sys.argv[1:] or [case.__name__])]:
        for over, side in enumerate(("below", "above")):
            with tempfile.TemporaryDirectory() as scratch:
                result = case(Trial(Path(__file__).resolve().parents[1], Path(scratch)), over)
                last = Path(scratch, "output.txt").read_text().strip().rpartition("\n")[2]
            shown = last if result.startswith("failed") else ""
            print(f"| {case.__doc__} | {side} | {result} | {shown} |", flush=True)
