"""How often fcmi.compare finds a difference: python benchmarks/comparison.py

Each trial draws a new pool of 250 rows, and trains randomised trees on it: 5 x 30 runs at n = 100.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fcmi

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from populations import new_pool, trained, tree

TRIALS = 60
SHALLOW, UNLIMITED = (partial(tree, depth=depth, features=3) for depth in (3, None))

if __name__ == "__main__":
    rng, tables = np.random.default_rng(0), []
    for trial in range(TRIALS):
        study = partial(trained, n=100, supersamples=5, masks=30, rng=rng)
        pool = new_pool(250, rng)
        first = study(SHALLOW, *pool)
        others = {
            "another seed, the same draws": study(SHALLOW, *pool, like=first),
            "another seed, other draws": study(SHALLOW, *pool),
        }
        if trial < TRIALS // 5:
            others["an unlimited tree"] = study(UNLIMITED, *pool, like=first)
        for name, second in others.items():
            table = fcmi.compare(first, second, only=["gap", "loss_difference", "binary_js"])
            tables.append(table.query("scope == 'conditional'").assign(second=name))
    table = pd.concat(tables)
    excludes_zero = (table["low"] > 0) | (table["high"] < 0)
    print(excludes_zero.groupby([table["second"], table["bound"]]).agg(["sum", "count"]))
