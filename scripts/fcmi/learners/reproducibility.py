"""What makes a run repeatable: its seed, the generators that it seeds, and a GPU's arithmetic."""

import random
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from fcmi.data.sampling import Purpose, derived_seed

SeedingMode = Literal["per_run", "fixed"]
GLOBAL_GENERATORS: dict[str, Any] = {"random": random.random, "numpy": np.random.get_state}
"""A bound method of each global generator, as neither generator has a public name."""
NOT_DETERMINISTIC = ("does not have a deterministic implementation", "non-deterministic algorithm")
"""Phrases of the warning, torch's only signal, that a kernel has no deterministic form."""


@dataclass(frozen=True)
class Seeding:
    """Derives each run's seed from the experiment's `seed`."""

    seed: int
    mode: SeedingMode = "per_run"

    def of_run(self, n: int, supersample: int, run: int) -> int:
        """One run's seed. A fixed one is shared by all runs, so the learner is deterministic."""
        position = () if self.mode == "fixed" else (n, supersample, run)
        return derived_seed(self.seed, Purpose.LEARNER, *position)


def global_generator(name: str) -> Any:
    return (
        sys.modules[name].default_generator if name == "torch" else GLOBAL_GENERATORS[name].__self__
    )


def name_of_global(value: Any) -> str | None:
    """The name of `value`, if it is a generator that each run seeds: its state decides nothing."""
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
    """Run the block seeded and on one thread, as the count of threads can change a result."""
    with _thread_pools(len(sys.modules)).limit(limits=1), seeded(seed):
        yield


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> Any:
    """Finding them takes longer than fitting a small tree, so it is redone only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def batch_order(seed: int) -> np.random.Generator:
    """The generator that shuffles the built-in trainer's examples."""
    return np.random.default_rng([seed, 0])


def probe_order(seed: int) -> np.random.Generator:
    """The generator that picks the examples on which SGLD's gradient variance is taken."""
    return np.random.default_rng([seed, 1])


@dataclass
class Numerics:
    """How a GPU computed some runs, as their store records it."""

    tf32: bool
    deterministic: bool
    """It turns false if the learner uses a kernel that has no deterministic form."""


@contextmanager
def gpu_numerics(
    tf32: bool, deterministic: bool, warn: Callable[[str], object]
) -> Iterator[Numerics]:
    """Compute in true float32 unless `tf32`, and repeatably if `deterministic`.

    By default cuDNN rounds to TF32, and picks kernels that vary from run to run.
    """
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel

    numerics, show = Numerics(tf32, deterministic), warnings.showwarning

    def notice(message: Any, *details: Any) -> None:
        if not any(phrase in str(message) for phrase in NOT_DETERMINISTIC):
            show(message, *details)
        elif numerics.deterministic:
            numerics.deterministic = False
            kernel = str(message).split()[0]
            warn(
                f"seeding is fixed, but the runs cannot be deterministic on a GPU: {kernel} is not"
            )

    with ExitStack() as stack:
        stack.enter_context(_rounding(tf32))
        for name, value in (("deterministic", deterministic), ("benchmark", False)):
            stack.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
            setattr(torch.backends.cudnn, name, value)
        if deterministic:
            before = torch.are_deterministic_algorithms_enabled()
            warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
            stack.callback(torch.use_deterministic_algorithms, before, warn_only=warn_only)
            torch.use_deterministic_algorithms(True, warn_only=True)
            # With warn_only, attention would keep its fused kernels, which vary from run to run.
            stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            stack.callback(torch.set_warn_always, torch.is_warn_always_enabled())
            torch.set_warn_always(True)  # Or only a process's first study would be told.
            stack.enter_context(warnings.catch_warnings())
            for phrase in NOT_DETERMINISTIC:
                warnings.filterwarnings("always", f"(?s).*{phrase}")
            warnings.showwarning = notice  # type: ignore[assignment]
        yield numerics


@contextmanager
def _rounding(tf32: bool) -> Iterator[None]:
    """Switch TF32 on or off within the block.

    torch has two switches for it, and reading `allow_tf32` raises if they disagree. So only
    `fp32_precision` is read, and both are set.
    """
    from torch.backends import cuda, cudnn

    def switch(matmul: str, conv: str, rnn: str) -> None:
        cuda.matmul.allow_tf32, cudnn.allow_tf32 = matmul == "tf32", conv == "tf32"
        for operation, precision in zip(operations, (matmul, conv, rnn), strict=True):
            operation.fp32_precision = precision

    operations: list[Any] = [cuda.matmul, cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]
    before = [operation.fp32_precision for operation in operations]
    switch(*["tf32" if tf32 else "ieee"] * 3)
    try:
        yield
    finally:
        switch(*before)
