"""How a GPU computes: in true float32 unless TF32 is asked for, and repeatably on request."""

import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

NOT_DETERMINISTIC = ("does not have a deterministic implementation", "non-deterministic algorithm")


@dataclass
class Numerics:
    """As a store records them."""

    tf32: bool
    deterministic: bool
    """It turns false if the learner uses a kernel that has no deterministic form."""


@contextmanager
def gpu_numerics(
    tf32: bool, deterministic: bool, warn: Callable[[str], object]
) -> Iterator[Numerics]:
    """By default cuDNN rounds to TF32 and picks kernels that vary from run to run."""
    import torch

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

    backends = torch.backends
    with ExitStack() as stack:
        for owner, name, value in (
            (backends.cuda.matmul, "allow_tf32", tf32),
            (backends.cudnn, "allow_tf32", tf32),
            (backends.cudnn, "deterministic", deterministic),
            (backends.cudnn, "benchmark", False),
        ):
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        if deterministic:
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            before = torch.are_deterministic_algorithms_enabled()
            warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
            stack.callback(torch.use_deterministic_algorithms, before, warn_only=warn_only)
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.enter_context(warnings.catch_warnings())
            for phrase in NOT_DETERMINISTIC:
                warnings.filterwarnings("always", f"(?s).*{phrase}")
            warnings.showwarning = notice  # type: ignore[assignment]
        yield numerics
