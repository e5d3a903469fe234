"""How a GPU computes: in true float32 unless TF32 is asked for, and repeatably on request."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

NOT_DETERMINISTIC = ("does not have a deterministic implementation", "non-deterministic algorithm")
"""torch tells of such a kernel only in the text of a warning."""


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
    """torch has two switches for TF32, and reading `allow_tf32` raises if they disagree.

    So only the other one is read, and both are set.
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
