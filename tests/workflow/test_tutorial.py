"""Runs every block of docs/tutorial.md, and checks what the text promises."""

import os
import re
import sys
from pathlib import Path

import pandas as pd

import fcmi
from project import ROOT, run
from samples import values

BLOCK = re.compile(r"(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", re.S)
PLAIN, PRETRAINED = (ROOT / "docs/tutorial.md").read_text().split("## Pretrained models")


def run_blocks(blocks, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    shells = {"bash": ["bash", "-ec"], "python": [sys.executable, "-c"]}
    for name, language, code in blocks:
        if name:
            (folder / name).write_text(code)
        else:
            run([*shells[language], code], folder, env=os.environ | {"PATH": path})


def test_the_recipes_for_pretrained_models(hub, tmp_path):
    table = [block for block in BLOCK.findall(PLAIN) if 'to_csv("titanic.csv"' in block[2]]
    run_blocks(table + BLOCK.findall(PRETRAINED), tmp_path)
    for name in ("results/stores/probe/n200.nc", "tuned.nc"):
        found = values(fcmi.bounds(fcmi.read_store(tmp_path / name), shuffles=0))
        assert found["test_error"].item() < 0.33  # The commoner class alone gives 0.38.


def test_the_tutorial(tmp_path):
    run_blocks(BLOCK.findall(PLAIN), tmp_path)

    def curves(name):
        return pd.read_csv(tmp_path / f"figures/{name}.csv").pivot(
            index="x", columns="series", values="value"
        )

    forest, noise, diabetes = curves("forest"), curves("noise"), curves("diabetes")
    assert forest.index.tolist() == [20, 40, 80]
    assert (forest["gap"] < forest["fcmi"]).all() and forest["gap"].is_monotonic_decreasing
    assert noise.index.tolist() == [0, 0.2, 0.4]
    assert noise["gap"].is_monotonic_increasing and noise["fcmi"].is_monotonic_increasing
    assert (diabetes["gap"] < diabetes["ecmi:conditional"]).all()
    leak = pd.read_csv(tmp_path / "results/leaks/digits.csv").iloc[0]
    assert leak["loss_trained"] < leak["loss_held_out"] and leak["label"] in (3, 5, 8)
    assert (tmp_path / "figures/leaks/digits.png").exists()
    assert (
        pd.read_csv(tmp_path / "bounds.csv").query("bound == 'test_error'")["value"].item() < 0.15
    )
    for name in ("table", "text", "groups"):
        found = values(fcmi.bounds(fcmi.read_store(tmp_path / f"{name}.nc"), shuffles=0))
        assert 0 < found["gap"].item() < found["ecmi", "conditional"]
        assert found["test_error"].item() < 0.45
