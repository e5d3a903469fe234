"""Run by `make light`, in an environment that has only envs/light.txt and fcmi."""

import os
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.naive_bayes import GaussianNB

import fcmi

MOST_MEGABYTES = 600
README = (Path(__file__).resolve().parents[1] / "README.md").read_text()

assert Path(fcmi.__file__).is_relative_to(sys.prefix)
assert not any(map(find_spec, ("torch", "snakemake")))
megabytes = sum(file.lstat().st_size for file in Path(sys.prefix).rglob("*")) / 1e6
print(f"The light install takes {megabytes:.0f} MB")
assert megabytes < MOST_MEGABYTES

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    example = {}
    exec("".join(re.findall(r"```python\n(.*?)```", README, re.S)), example)
    x, y, store = example["x"], example["y"], example["store"]
    fcmi.plot(fcmi.bounds(store))
    plt.savefig("bounds.png")
    fcmi.measure(GaussianNB(), pd.DataFrame(x), y, n=20, masks=2, cache="runs", progress=False)
    fcmi.write_store(store, "store.nc")
    command = [sys.executable, "-I", "-m", "fcmi"]
    subprocess.run([*command, "summary", "store.nc"], check=True)

    Path("a.csv").write_text("x,y\n" + "1,a\n2,b\n" * 2)
    for typed in ("run plan", "draw a.nc --data a.csv --label y --n 2"):
        said = subprocess.run([*command, *typed.split()], capture_output=True, text=True).stderr
        assert said.count("\n") == 1 and "pip install" in said, said
    for call in (
        lambda: fcmi.measure({"linear": {}}, x, y, n=20, progress=False),
        lambda: fcmi.embed(["a text"], "hf:a/b"),
    ):
        try:
            call()
        except fcmi.FcmiError as error:
            assert "pip install" in str(error), error
        else:
            sys.exit("It should have needed a package")
