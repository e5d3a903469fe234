"""Read the output of a module as people write them, and see what it does with its input."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from fcmi.errors import FcmiError

RESHAPES = ("View", "Squeeze", "Unsqueeze", "Reshape", "Select", "UnsafeView", "ToCopy", "Clone")
SIGMOID, SOFTMAX = "SigmoidBackward", "SoftmaxBackward"
"""How the names of autograd's steps begin. No public function says what made a tensor."""
CASTS = {torch.as_tensor, torch.tensor, Tensor.to, Tensor.type, Tensor.type_as}
CASTS |= {Tensor.long, Tensor.int, Tensor.short, Tensor.char, Tensor.byte}
REMEDY = "Leave that out, or set the learner's `returns` to probabilities"


class BytesAreIds(FcmiError):
    """A module was given bytes as pixels, and made integers of them."""


class Logits(nn.Module):
    """Gives (batch, class) from a tensor, from an output with `logits`, or from a tuple's first."""

    def __init__(
        self, module: nn.Module, classes: int, returns: str | None = None, is_pixels: bool = False
    ) -> None:
        """`returns` is the setting. `is_pixels` if fcmi chose to divide the inputs by 255."""
        super().__init__()
        self.module, self.classes, self.returns = module, classes, returns
        self.watches_casts = is_pixels

    def forward(self, x: Tensor) -> Tensor:
        with _RefusingCasts() if self.watches_casts else nullcontext():
            output = self.module(x)
        self.watches_casts = False
        output = output.get("logits") if isinstance(output, Mapping) else output
        output = getattr(output, "logits", output)
        output = output[0] if isinstance(output, tuple) and output else output
        if not isinstance(output, Tensor):
            raise FcmiError("returned neither a tensor nor an output with `logits`")
        if self.classes == 1:
            return output.reshape(len(x), -1)
        is_single = self.classes == 2 and output.numel() == len(x)
        if not is_single and output.shape != (len(x), self.classes):
            shape = tuple(output.shape[1:])
            raise FcmiError(f"returned shape {shape} an example, for {self.classes} classes")
        if self.returns is None and _last_step(output).startswith(
            SIGMOID if is_single else SOFTMAX
        ):
            raise FcmiError(f"ends in a {'sigmoid' if is_single else 'softmax'}. {REMEDY}")
        output = output.reshape(len(x), -1)
        if self.returns == "probabilities":
            output = torch.cat([1 - output, output], dim=1) if is_single else output
            return output.clamp_min(torch.finfo(output.dtype).tiny).log()
        # The cross-entropy of (0, z) is the binary cross-entropy of z.
        return nn.functional.pad(output, (1, 0)) if is_single else output


def refuse_probabilities(logits: Tensor) -> None:
    """Of a whole supersample. It finds a softmax that is written by hand, or is not quite last."""
    if logits.min() >= 0 and (logits.sum(-1) - 1).abs().max() < 1e-4:
        raise FcmiError(f"returned probabilities, as after a softmax, and not logits. {REMEDY}")


def _last_step(output: Tensor) -> str:
    step: Any = output.grad_fn
    while step is not None and step.name().startswith(RESHAPES):
        step = step.next_functions[0][0]
    return "" if step is None else step.name()


class _RefusingCasts(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, given: Any = (), named: Any = None
    ) -> Any:
        result = function(*given, **named or {})
        if function in CASTS and given and _truncates_pixels(given[0], result):
            raise BytesAreIds(
                "makes integers of bytes that were divided by 255. Set its `inputs` to integers"
            )
        return result


def _truncates_pixels(before: Any, after: Any) -> bool:
    if not (isinstance(before, Tensor) and isinstance(after, Tensor)):
        return False
    if not before.is_floating_point() or after.is_floating_point() or after.dtype == torch.bool:
        return False
    levels = before.detach().float() * 255
    are_pixels = ((levels - levels.round()).abs() < 1e-3) & (levels >= 0) & (levels <= 255)
    return bool(are_pixels.all() and (before.frac() != 0).any())
