"""How often the 95% intervals hold the truth: python benchmarks/coverage.py

The simulated learner errs on an example at a rate drawn from Beta(0.5, 3) when it is held out,
and at a fifth of that rate when it is trained on. The truth is each formula applied to the exact
count tables of a million pairs. The "mean estimate" is the truth plus the plug-in's bias.
"""

import numpy as np
import pandas as pd
import xarray as xr

from fcmi import bounds
from fcmi.estimation.formulas import BOUNDS
from fcmi.estimation.statistics import Statistics

SUPERSAMPLES, MASKS, N, REPEATS = 5, 30, 100, 2000
TRAINED_SHARE = 0.2
NAMES = ["gap", "loss_difference", "fast_rate"]


def error_rates(rng: np.random.Generator, *shape: int) -> np.ndarray:
    return rng.beta(0.5, 3, (*shape, 2))


def simulated(rng: np.random.Generator) -> xr.Dataset:
    mask = rng.integers(2, size=(SUPERSAMPLES, MASKS, N))
    rate = error_rates(rng, SUPERSAMPLES, 1, N) * np.where(
        mask[..., None] == [0, 1], TRAINED_SHARE, 1
    )
    dims = ("supersample", "run", "pair", "side")
    return xr.Dataset({"mask": (dims[:3], mask), "loss": (dims, rng.random(rate.shape) < rate)})


def truths(rng: np.random.Generator) -> dict[tuple[str, str], float]:
    rate = error_rates(rng, 10**6, 1) * np.where(np.eye(2), TRAINED_SHARE, 1)  # Pair, bit, side.
    first, second = (np.stack([1 - rate[..., side], rate[..., side]], -1) for side in (0, 1))
    tables = (first[..., :, None] * second[..., None, :]).reshape(-1, N, 2, 4)
    unused, overall = np.zeros(1), tables.mean((0, 1), keepdims=True)
    exact = {"conditional": tables, "unconditional": overall, "pooled": overall}
    found = {
        (name, scope): BOUNDS[name].formula(Statistics(counts, unused, unused)).mean()
        for name in NAMES[1:]
        for scope, counts in exact.items()
    }
    return found | {("gap", "conditional"): 0.5 / 3.5 * (1 - TRAINED_SHARE)}


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    truth = truths(generator)
    tables = pd.concat(
        [bounds(simulated(generator), only=NAMES, shuffles=0) for _ in range(REPEATS)]
    )
    print("| Bound | Scope | Truth | Mean estimate | Holds the truth | Holds the mean estimate |")
    print("|---|---|---|---|---|---|")
    for key, rows in tables.groupby(["bound", "scope"], sort=False):
        targets = truth[key], rows["value"].mean()
        shares = [f"{((rows['low'] <= t) & (t <= rows['high'])).mean():.0%}" for t in targets]
        cells = [f"`{key[0]}`", key[1], *(f"{target:.3f}" for target in targets), *shares]
        print(f"| {' | '.join(cells)} |")
