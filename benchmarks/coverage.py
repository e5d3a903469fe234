"""How often the 95% intervals hold the truth: python benchmarks/coverage.py [plug-in|corrected]

The simulated learners are those of tests/populations.py. The truth is each formula applied to the
exact count tables of a million pairs. A trial is a new store of 5 x 30 runs at n = 100.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from fcmi import bounds

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from populations import POPULATIONS, simulated, true_value

SHAPE = (5, 100, 2)
NAMES = ["loss_difference", "fast_rate"]
PLUG_IN_TRIALS, CORRECTED_TRIALS = 2000, 100


def coverage(population: str, trials: int, corrected: bool, scopes: list[str]) -> None:
    rates, rng = POPULATIONS[population], np.random.default_rng(0)
    many = rates(rng, (10**4, 100, 2))
    options = {"only": NAMES, "shuffles": 0, "corrected": corrected}
    tables = pd.concat(bounds(simulated(rates(rng, SHAPE), rng), **options) for _ in range(trials))
    for (name, scope), rows in tables[tables["scope"].isin(scopes)].groupby(
        ["bound", "scope"], sort=False
    ):
        truth = true_value(name, many, scope)
        held = ((rows["low"] <= truth + 1e-12) & (truth <= rows["high"])).mean()
        numbers = [
            f"{x:.3f}" for x in (truth, rows["value"].mean(), (rows["high"] - rows["low"]).mean())
        ]
        print(
            f"| {population} | `{name}` | {scope} | {' | '.join(numbers)} | {held:.0%} |",
            flush=True,
        )


if __name__ == "__main__":
    print("| Learner | Bound | Scope | Truth | Mean estimate | Mean width | Holds the truth |")
    print("|---|---|---|---|---|---|---|")
    if "corrected" not in sys.argv:
        coverage("fits well", PLUG_IN_TRIALS, False, ["conditional", "unconditional", "pooled"])
    for learner in POPULATIONS if "plug-in" not in sys.argv else ():
        coverage(learner, CORRECTED_TRIALS, True, ["conditional"])
