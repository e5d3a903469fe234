"""A GPU's arithmetic: whether it rounds to TF32, and whether its kernels are deterministic."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

NOT_DETERMINISTIC = ("does not have a deterministic implementation", "non-deterministic algorithm")
"""Phrases of the warning, torch's only signal, that a kernel has no deterministic form."""


@dataclass
class Numerics:
    """How a GPU has computed so far. The user's code may switch what fcmi has set."""

    tf32: bool
    deterministic: bool
    """It turns false if the learner uses a kernel that has no deterministic form."""

    def observed(self) -> dict[str, bool]:
        """What to record of a run that has just ended, from torch's switches as they now stand."""
        import torch

        self.tf32 |= any(operation.fp32_precision == "tf32" for operation in _gpu_operations())
        is_still_asked_for = torch.are_deterministic_algorithms_enabled()
        self.deterministic &= is_still_asked_for and not torch.backends.cudnn.benchmark
        return {"tf32": self.tf32, "deterministic": self.deterministic}


@contextmanager
def gpu_numerics(
    tf32: bool, deterministic: bool, warn: Callable[[str], object]
) -> Iterator[Numerics]:
    """Compute in true float32 unless `tf32`, and repeatably if `deterministic`.

    Otherwise cuDNN times its kernels and takes the fastest, which may vary from job to job.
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
        for name, value in (("deterministic", deterministic), ("benchmark", not deterministic)):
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


def _gpu_operations() -> list[Any]:
    """The holders of torch's `fp32_precision` for products, convolutions and recurrent layers."""
    from torch.backends import cuda, cudnn

    return [cuda.matmul, cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]


@contextmanager
def _rounding(tf32: bool) -> Iterator[None]:
    """Switch TF32 on or off within the block.

    torch has older switches for it and a newer one, `fp32_precision`. Reading an older one raises
    if the two disagree, as it does if a CPU's products disagree. So all are set, and put back.
    """
    import torch

    on_cpu: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    operations = [on_cpu, *_gpu_operations()]

    def switch(older: str, newer: list[str]) -> None:
        torch.set_float32_matmul_precision(older)
        torch.backends.cudnn.allow_tf32 = newer[2] == "tf32"
        for operation, precision in zip(operations, newer, strict=True):
            operation.fp32_precision = precision

    newer = [operation.fp32_precision for operation in operations]
    for product in operations[:2]:
        product.fp32_precision = "ieee"  # This agrees with any value of the older switch.
    older = torch.get_float32_matmul_precision()
    switch("high" if tf32 else "highest", ["ieee", *["tf32" if tf32 else "ieee"] * 3])
    try:
        yield
    finally:
        switch(older, newer)
