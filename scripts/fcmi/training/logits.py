"""Read the output of a module as people write them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from fcmi.errors import FcmiError

RESHAPES = ("View", "Squeeze", "Unsqueeze", "Reshape", "Select", "UnsafeView", "ToCopy")


class Logits(nn.Module):
    """Gives (batch, class) from a tensor, from an output with `logits`, or from a tuple's first."""

    def __init__(self, module: nn.Module, classes: int) -> None:
        super().__init__()
        self.module, self.classes = module, classes

    def forward(self, x: Tensor) -> Tensor:
        output = self.module(x)
        output = output.get("logits") if isinstance(output, Mapping) else output
        output = getattr(output, "logits", output)
        output = output[0] if isinstance(output, tuple) and output else output
        if not isinstance(output, Tensor):
            raise FcmiError("returned neither a tensor nor an output with `logits`")
        if self.classes == 2 and output.numel() == len(x):
            if _ends_in_sigmoid(output.grad_fn):
                raise FcmiError("ends in a sigmoid. Leave that out: a single output is a logit")
            # The cross-entropy of (0, z) is the binary cross-entropy of z.
            return torch.nn.functional.pad(output.reshape(-1, 1), (1, 0))
        if self.classes > 1 and output.shape != (len(x), self.classes):
            shape = tuple(output.shape[1:])
            raise FcmiError(f"returned shape {shape} an example, for {self.classes} classes")
        return output.reshape(len(x), -1)


def _ends_in_sigmoid(step: Any) -> bool:
    while step is not None and step.name().startswith(RESHAPES):
        step = step.next_functions[0][0]
    return step is not None and step.name().startswith("SigmoidBackward")
