"""See which weights some code predicts with, and which weights some code begins to train.

Global hooks do this, so the modules may lie within any wrapper, pipeline or function.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook


class _FirstStep(BaseException):
    """Ends a training. It is no `Exception`, so that the learner's own handlers let it pass."""


@contextmanager
def called_modules() -> Iterator[set[nn.Module]]:
    """A set that gains each module that is called."""
    called: set[nn.Module] = set()
    with register_module_forward_pre_hook(lambda module, inputs: called.add(module)):
        yield called


def starts_from(train: Callable[[], object], modules: set[nn.Module]) -> bool:
    """Whether the first optimizer step of `train` would update a weight matrix of the `modules`.

    The matrices are compared by value, so a copy counts. That step is never taken.
    """
    theirs = {weight for module in modules for weight in module.parameters() if weight.ndim > 1}
    found = []

    def compare(optimizer: torch.optim.Optimizer, *_: Any) -> None:
        own = [w for group in optimizer.param_groups for w in group["params"] if w.requires_grad]
        updated = [w for w in own if w.grad is not None] or own  # L-BFGS has no gradients yet.
        found.append(any(_are_equal(weight, other) for weight in updated for other in theirs))
        raise _FirstStep

    with suppress(_FirstStep), register_optimizer_step_pre_hook(compare):
        train()
    return any(found)


def _are_equal(first: Tensor, second: Tensor) -> bool:
    """A constant matrix, such as one of zeros, has learnt nothing and equals none."""
    return (
        first.shape == second.shape
        and torch.equal(first.detach().float().cpu(), second.detach().float().cpu())
        and bool((first != first.flatten()[:1]).any())
    )
