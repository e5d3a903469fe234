"""The one home of a run's randomness: its seed, and all that the seed is given to."""

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal

import numpy as np

from fcmi.data.sampling import Purpose, derived_seed
from fcmi.training.estimators import comes_from, is_estimator, within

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


GLOBAL_GENERATORS: dict[str, Any] = {"random": random.random, "numpy": np.random.get_state}
"""A method of each."""


def global_generator(name: str) -> Any:
    return (
        sys.modules[name].default_generator if name == "torch" else GLOBAL_GENERATORS[name].__self__
    )


def name_of_global(value: Any) -> str | None:
    """If it is one of the generators that each run seeds, whose state therefore decides nothing."""
    names = [*GLOBAL_GENERATORS, *(["torch"] if sys.modules.get("torch") else [])]
    return next((name for name in names if value is global_generator(name)), None)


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


@contextmanager
def reproducible(seed: int) -> Iterator[None]:
    """Seeded, and on one thread, as the count of threads can change a result."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1), seeded(seed):
        yield


def seed_estimator(estimator: Any, seed: int) -> None:
    """Give each `random_state` within a scikit-learn estimator a seed of its own."""
    names = sorted(name for name in estimator.get_params() if name.endswith("random_state"))
    estimator.set_params(**{name: seed + index for index, name in enumerate(names)})
    seeds = count(seed + len(names))
    for booster in (part for part in within(estimator) if comes_from("catboost", part)):
        if "random_state" not in booster.get_params():  # It lists only those that were set.
            booster.set_params(random_seed=next(seeds))
    for part, name in _unlisted_seeds(estimator):
        part.set_params(**{name: next(seeds)})
    for part, name in _rival_seeds(estimator):
        part.set_params(**{name: None})


def has_hidden_seeds(estimator: Any) -> bool:
    return bool(_unlisted_seeds(estimator) or _rival_seeds(estimator))


def _unlisted_seeds(estimator: Any) -> list[tuple[Any, str]]:
    """Those that `get_params` does not reach, such as those of the estimators in a grid."""
    listed = {id(part) for part in (estimator, *estimator.get_params().values())}
    return [
        (part, name)
        for part in within(estimator)
        if is_estimator(part) and id(part) not in listed
        for name in part.get_params(deep=False)
        if name.endswith("random_state")
    ]


def _rival_seeds(estimator: Any) -> list[tuple[Any, str]]:
    """XGBoost and LightGBM prefer `seed`, `bagging_seed` and the like to `random_state`."""
    return [
        (part, name)
        for part in within(estimator)
        if is_estimator(part) and (comes_from("xgboost", part) or comes_from("lightgbm", part))
        for name, value in part.get_params(deep=False).items()
        if name.endswith("seed") and value is not None
    ]


def batch_order(seed: int) -> np.random.Generator:
    """Shuffles the built-in trainer's examples."""
    return np.random.default_rng([seed, 0])


def probe_order(seed: int) -> np.random.Generator:
    """Picks the examples on which SGLD's gradient variance is taken."""
    return np.random.default_rng([seed, 1])
