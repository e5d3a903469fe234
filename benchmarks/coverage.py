"""How often the 95% intervals hold the truth: python benchmarks/coverage.py [PART ...]

`pools`: each trial draws a new pool from an endless population, and trains a real learner on it.
It takes about an hour of processor time, on all cores.
`runs`: what 8, 30 and 150 runs give, on such pools.
`plug-in` and `corrected`: simulated learners, whose information is known exactly.
tests/populations.py defines them all.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import fcmi

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from populations import CASES, POPULATIONS, population_values, simulated, true_value

N = 80
DESIGNS = [(178, 5, 30), (4000, 5, 30), (178, 1, 8), (4000, 1, 8)]
"""The pool's size, supersamples and masks."""
NEW_ROWS = 2000
Rows = np.ndarray
TRIALS = 200


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def judged(estimates: list[tuple[float, float, float]], truth: float) -> tuple[float, float]:
    """How often (value, low, high) held the truth, and its width over what the errors need."""
    value, low, high = np.transpose(estimates)
    needed = 2 * 1.96 * np.sqrt(np.mean((value - truth) ** 2))
    held = (low <= truth + 1e-12) & (truth <= high)
    return held.mean(), np.mean(high - low) / needed


def trial(name: str, design: tuple[int, int, int], rng: np.random.Generator) -> list:
    """The gap and the bound, each as (value, low, high), and whether the guarantee held.

    A model's true error is taken from new rows.
    """
    case, (size, *runs) = CASES[name], design
    x_new, y_new = case.pool(NEW_ROWS, rng)
    errors, shares = [], np.array_split(np.arange(NEW_ROWS), 10 if runs[0] > 1 else 1)

    def also_on_new_rows(x_train: Rows, y_train: Rows, x: Rows, seed: int) -> Rows:
        rows = shares[len(errors) % len(shares)]
        found = case.learner(x_train, y_train, np.r_[x, x_new[rows]], seed)
        errors.append(case.loss(found[len(x) :], y_new[rows]).mean())
        return found[: len(x)]

    store, y = replace(case, learner=also_on_new_rows).study(size, N, *runs, rng)
    whole = fcmi.summary(store)
    gap, bound = (whole.gap, whole.gap_low, whole.gap_high), (whole.value, whole.low, whole.high)
    if case.of_class_one:
        row = fcmi.subgroups(store, y).iloc[-1]
        gap, bound = (row[[q, f"{q}_low", f"{q}_high"]].tolist() for q in ("gap", "bound"))
    return [gap, bound, np.mean(errors) <= whole.guarantee]


def of_case(name: str) -> list[list[float]]:
    """For each design: how often the gap was held and its width, the bound's, and the guarantee."""
    rng = np.random.default_rng(0)
    gap, bound = population_values(CASES[name], N, 600, 300, rng)
    rows = []
    for design in DESIGNS:
        gaps, bounds, held = zip(*(trial(name, design, rng) for _ in range(TRIALS)), strict=True)
        rows.append([*judged(gaps, gap), *judged(bounds, bound), np.mean(held)])
    return rows


def pools() -> None:
    line("Learner", *("Pool of {:,}, {} x {}".format(*design) for design in DESIGNS))
    cases = []
    found = Parallel(-1, return_as="generator")(map(delayed(of_case), CASES))
    for name, rows in zip(CASES, found, strict=True):
        line(name, *("{:.0%} ({:.1f}), {:.0%} ({:.1f})".format(*row) for row in rows))
        cases += rows
    gap, gap_width, bound, bound_width, guarantee = np.transpose(cases)
    for name, held, width in (("Gap", gap, gap_width), ("Bound", bound, bound_width)):
        mean_width = np.exp(np.log(width).mean())
        print(f"{name}: least {held.min():.1%}, mean {held.mean():.1%}, width {mean_width:.2f}")
    print(f"Guarantee: least {guarantee.min():.1%}")


def runs() -> None:
    line("Learner", "Runs", "Bound over truth", "Its deviation", "Interval's width", "Held")
    for name in ("One nearest neighbour", "Tree of depth 3"):
        rng, case = np.random.default_rng(0), CASES[name]
        _, truth = population_values(case, 250, 60, 200, rng)
        stores = [case.study(2000, 250, 5, 30, rng)[0] for _ in range(40)]
        for supersamples, masks in ((1, 8), (1, 30), (5, 30)):
            part = {"supersample": slice(supersamples), "run": slice(masks)}
            found = [fcmi.summary(store.isel(part)) for store in stores]
            estimates = [(s.value, s.low, s.high) for s in found]
            value, low, high = np.transpose(estimates) / truth
            shares = (f"{x:.2f}" for x in (value.mean(), value.std(ddof=1), np.mean(high - low)))
            line(name, f"{supersamples} x {masks}", *shares, f"{judged(estimates, truth)[0]:.0%}")


def known(population: str, trials: int, corrected: bool, scopes: list[str]) -> None:
    """A trial is a new store of 5 x 30 runs at n = 100."""
    rates, rng = POPULATIONS[population], np.random.default_rng(0)
    many = rates(rng, (10**4, 100, 2))
    options = {"only": ["loss_difference", "fast_rate", "binary_js"], "corrected": corrected}
    stores = (simulated(rates(rng, (5, 100, 2)), rng) for _ in range(trials))
    tables = pd.concat(fcmi.bounds(store, **options) for store in stores)
    for (name, scope), rows in tables.groupby(["bound", "scope"], sort=False):
        if scope in scopes:
            truth = true_value(name, many, scope)
            held, _ = judged(rows[["value", "low", "high"]].to_numpy().tolist(), truth)
            numbers = truth, rows["value"].mean(), (rows["high"] - rows["low"]).mean()
            line(population, f"`{name}`", scope, *(f"{x:.3f}" for x in numbers), f"{held:.0%}")


def plug_in() -> None:
    line("Learner", "Bound", "Scope", "Truth", "Mean estimate", "Mean width", "Holds the truth")
    for population in POPULATIONS:
        known(population, 200, False, ["conditional", "unconditional", "pooled"])


def corrected() -> None:
    line("Learner", "Bound", "Scope", "Truth", "Mean estimate", "Mean width", "Holds the truth")
    for population in POPULATIONS:
        known(population, 100, True, ["conditional"])


if __name__ == "__main__":
    parts = {"pools": pools, "runs": runs, "plug-in": plug_in, "corrected": corrected}
    for part in sys.argv[1:] or parts:
        parts[part]()
