"""Many copies of the small CNN as one network, so that they fill a GPU.

Each copy has one group of a convolution's weights, and its own channels in batch normalisation.
Adam and SGD act on each number alone, so every copy also has its own optimiser state.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from fcmi.training.inputs import Inputs

Step = Callable[[Tensor, Tensor], None]
LARGEST_STACK = 32
PARAMETERS, ACTIVATIONS = 217_090, 30_000
"""Of the CNN at width 1; the second for one example, with the patches that convolutions cut."""
USABLE_SHARE = 0.7


def copies_that_fit(memory: int, width: int, batch_size: int) -> int:
    """In so many bytes. A parameter has a gradient and two moments, and an activation 3 copies."""
    floats = 4 * PARAMETERS * width**2 + 3 * ACTIVATIONS * width * batch_size
    return max(1, min(LARGEST_STACK, int(USABLE_SHARE * memory / (4 * floats))))


class Stacked(nn.Module):
    def __init__(self, networks: Sequence[Any], inputs: Inputs) -> None:
        super().__init__()
        self.network = nn.Sequential(*map(_stack, zip(*networks, strict=True)))
        self.inputs = inputs

    def forward(self, rows: Tensor) -> Tensor:
        """Rows (copy, batch) to logits (copy, batch, class)."""
        x = self.inputs.batch(rows.flatten(), self.training).unflatten(0, rows.shape)
        x = x.permute(0, 2, 3, 4, 1)  # (copy, channel, height, width, batch)
        for layer in self.network:
            if isinstance(layer, nn.Conv2d):
                x = _convolved(x, layer)
            elif isinstance(layer, nn.BatchNorm2d):
                x = layer(x.reshape(1, layer.num_features, -1, x.shape[-1])).view(x.shape)
            elif isinstance(layer, nn.ReLU):
                x = x.relu()
        return x.flatten(1, 3).mT


def _convolved(x: Tensor, layer: Any) -> Tensor:
    """As one matrix product for each copy, which is faster than cuDNN's grouped convolution."""
    copies, batch = len(x), x.shape[-1]
    size, stride, padding = layer.kernel_size[0], layer.stride[0], layer.padding[0]
    if size == x.shape[2] and not padding:
        side, patches = 1, x.flatten(1, 3)
    else:
        x = nn.functional.pad(x, (0, 0, *[padding] * 4)) if padding else x
        patches = x.unfold(2, size, stride).unfold(3, size, stride).permute(0, 1, 5, 6, 2, 3, 4)
        side = patches.shape[4]
        patches = patches.reshape(copies, -1, side * side * batch)
    weight, bias = layer.weight.view(copies, -1, patches.shape[1]), layer.bias.view(copies, -1, 1)
    return torch.baddbmm(bias, weight, patches).view(copies, -1, side, side, batch)


def _stack(layers: Sequence[nn.Module]) -> nn.Module:
    """One layer that does the work of the same layer in every copy."""
    copies, first = len(layers), layers[0]
    stacked: nn.Module
    match first:
        case nn.Conv2d() | nn.Linear():
            outputs, inputs = first.weight.shape[:2]
            geometry: dict[str, Any] = {"kernel_size": 1}
            if isinstance(first, nn.Conv2d):
                geometry = {
                    key: getattr(first, key) for key in ("kernel_size", "stride", "padding")
                }
            stacked = nn.Conv2d(copies * inputs, copies * outputs, groups=copies, **geometry)
        case nn.BatchNorm2d():
            stacked = nn.BatchNorm2d(copies * first.num_features)
        case nn.Flatten():
            return nn.Identity()  # The image is 1 x 1 by now, and the linear layers convolve it.
        case _:
            return first
    states = [layer.state_dict() for layer in layers]
    for name, tensor in stacked.to(first.weight).state_dict().items():
        if tensor.ndim:
            tensor.copy_(torch.cat([state[name] for state in states]).view_as(tensor))
    return stacked


class Graphed:
    """A training step that is recorded once for each batch shape and then replayed on the GPU."""

    WARM_UP_STEPS = 3

    def __init__(self, step: Step) -> None:
        self.step = step
        self.stream = torch.cuda.Stream()
        self.calls: dict[torch.Size, int] = {}
        self.graphs: dict[torch.Size, tuple[torch.cuda.CUDAGraph, Tensor, Tensor]] = {}

    def __call__(self, rows: Tensor, y: Tensor) -> None:
        self.calls[rows.shape] = self.calls.get(rows.shape, 0) + 1
        if self.calls[rows.shape] <= self.WARM_UP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step(rows, y)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if rows.shape not in self.graphs:
            self.graphs[rows.shape] = torch.cuda.CUDAGraph(), rows.clone(), y.clone()
            # It records the step, and runs nothing. The default stream may be another GPU's.
            with torch.cuda.graph(self.graphs[rows.shape][0], stream=self.stream):
                self.step(*self.graphs[rows.shape][1:])
        graph, static_rows, static_y = self.graphs[rows.shape]
        static_rows.copy_(rows)
        static_y.copy_(y)
        graph.replay()
