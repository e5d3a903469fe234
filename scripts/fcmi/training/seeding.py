"""The one home of a run's randomness: its seed, and all that the seed is given to."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fcmi.data.sampling import Purpose, derived_seed
from fcmi.training.construct import comes_from, within

SeedingMode = Literal["per_run", "fixed"]


@dataclass(frozen=True)
class Seeding:
    seed: int
    """The experiment's."""
    mode: SeedingMode = "per_run"

    def of_run(self, n: int, supersample: int, run: int) -> int:
        """A fixed seed is shared by all runs, which makes the learner deterministic."""
        position = () if self.mode == "fixed" else (n, supersample, run)
        return derived_seed(self.seed, Purpose.LEARNER, *position)


@contextmanager
def seeded(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed the global generators of Python, NumPy and, if loaded, torch. Restore them after."""
    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            gpus = [] if device == "cpu" else [torch.device(device)]
            stack.enter_context(torch.random.fork_rng(gpus))
            torch.manual_seed(seed)
        yield


def seed_estimator(estimator: Any, seed: int) -> None:
    """Give each `random_state` within a scikit-learn estimator a seed of its own."""
    names = sorted(name for name in estimator.get_params() if name.endswith("random_state"))
    estimator.set_params(**{name: seed + index for index, name in enumerate(names)})
    # CatBoost lists only the parameters that were set.
    boosters = [part for part in within(estimator) if comes_from("catboost", part)]
    for index, booster in enumerate(boosters, start=len(names)):
        if "random_state" not in booster.get_params():
            booster.set_params(random_seed=seed + index)


def batch_order(seed: int) -> np.random.Generator:
    """Shuffles the built-in trainer's examples."""
    return np.random.default_rng([seed, 0])


def probe_order(seed: int) -> np.random.Generator:
    """Picks the examples on which SGLD's gradient variance is taken."""
    return np.random.default_rng([seed, 1])
