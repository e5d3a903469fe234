"""How often the 95% intervals hold the truth: python benchmarks/coverage.py [PART ...]

`pools`: each trial draws a new pool from an endless population, and trains a real learner on it.
`runs`: what 8, 30 and 150 runs give, on such pools.
`plug-in` and `corrected`: simulated learners, whose information is known exactly.
tests/populations.py defines them all.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fcmi

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import populations
from populations import POPULATIONS, new_pool, population_values, simulated, trained, true_value

LEARNERS = {
    "One nearest neighbour": populations.nearest_neighbour,
    "Linear": populations.linear,
    "Tree of depth 3": populations.tree,
}
DESIGNS = [(178, 80, 5, 30), (20_000, 80, 5, 10), (160, 80, 1, 8)]
"""The pool's size, n, supersamples and masks."""
TRIALS = 100


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def judged(estimates: list[tuple[float, float, float]], truth: float) -> tuple[str, str]:
    """How often (value, low, high) held the truth, and its width over what the errors need."""
    value, low, high = np.transpose(estimates)
    needed = 2 * 1.96 * np.sqrt(np.mean((value - truth) ** 2))
    held = (low <= truth + 1e-12) & (truth <= high)
    return f"{held.mean():.0%}", f"{np.mean(high - low) / needed:.2f}"


def pools() -> None:
    line("Pool, n, runs", "Learner", "Gap held", "Width", "Bound held", "Width", "Over truth")
    for name, learner in LEARNERS.items():
        rng = np.random.default_rng(0)
        gap, bound = population_values(learner, 80, 200, 200, rng)
        for size, n, *runs in DESIGNS:
            stores = (trained(learner, *new_pool(size, rng), n, *runs, rng) for _ in range(TRIALS))
            found = [fcmi.summary(store) for store in stores]
            line(
                "{:,}, {}, {} x {}".format(size, n, *runs),
                name,
                *judged([(s.gap, s.gap_low, s.gap_high) for s in found], gap),
                *judged([(s.value, s.low, s.high) for s in found], bound),
                f"{np.mean([s.value for s in found]) / bound:.2f}",
            )


def runs() -> None:
    line("Learner", "Runs", "Bound over truth", "Its deviation", "Interval's width", "Held")
    for name in ("One nearest neighbour", "Tree of depth 3"):
        rng, learner = np.random.default_rng(0), LEARNERS[name]
        _, truth = population_values(learner, 250, 60, 200, rng)
        stores = [trained(learner, *new_pool(2000, rng), 250, 5, 30, rng) for _ in range(40)]
        for supersamples, masks in ((1, 8), (1, 30), (5, 30)):
            part = {"supersample": slice(supersamples), "run": slice(masks)}
            found = [fcmi.summary(store.isel(part)) for store in stores]
            estimates = [(s.value, s.low, s.high) for s in found]
            value, low, high = np.transpose(estimates) / truth
            shares = (f"{x:.2f}" for x in (value.mean(), value.std(ddof=1), np.mean(high - low)))
            line(name, f"{supersamples} x {masks}", *shares, judged(estimates, truth)[0])


def known(population: str, trials: int, corrected: bool, scopes: list[str]) -> None:
    """A trial is a new store of 5 x 30 runs at n = 100, without floors."""
    rates, rng = POPULATIONS[population], np.random.default_rng(0)
    many = rates(rng, (10**4, 100, 2))
    options = {"only": ["loss_difference", "fast_rate"], "shuffles": 0, "corrected": corrected}
    stores = (simulated(rates(rng, (5, 100, 2)), rng) for _ in range(trials))
    tables = pd.concat(fcmi.bounds(store, **options) for store in stores)
    for (name, scope), rows in tables.groupby(["bound", "scope"], sort=False):
        if scope in scopes:
            truth = true_value(name, many, scope)
            held, _ = judged(rows[["value", "low", "high"]].to_numpy().tolist(), truth)
            numbers = truth, rows["value"].mean(), (rows["high"] - rows["low"]).mean()
            line(population, f"`{name}`", scope, *(f"{x:.3f}" for x in numbers), held)


def plug_in() -> None:
    line("Learner", "Bound", "Scope", "Truth", "Mean estimate", "Mean width", "Holds the truth")
    known("fits well", 500, False, ["conditional", "unconditional", "pooled"])


def corrected() -> None:
    line("Learner", "Bound", "Scope", "Truth", "Mean estimate", "Mean width", "Holds the truth")
    for population in POPULATIONS:
        known(population, 40, True, ["conditional"])


if __name__ == "__main__":
    parts = {"pools": pools, "runs": runs, "plug-in": plug_in, "corrected": corrected}
    for part in sys.argv[1:] or parts:
        parts[part]()
