"""The networks of Harutyunyan et al. (2021), and two faster ways to compute their small CNN."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fcmi.learners.torch.modules import Inputs

LARGEST_STACK = 32
PARAMETERS, ACTIVATIONS = 217_090, 30_000
"""The CNN's sizes at width 1. The activations are one example's, with the convolutions' patches."""
USABLE_SHARE = 0.7
"""The share of a GPU's memory that a stack may fill."""


def small_cnn(num_classes: int = 2, width: int = 1) -> nn.Sequential:
    """Table 1 of the paper, for 28 x 28 grey images. `width` multiplies every hidden layer."""
    return nn.Sequential(
        *_block(1, 32 * width, kernel=4, stride=2, padding=1),
        *_block(32 * width, 32 * width, kernel=4, stride=2, padding=1),
        *_block(32 * width, 64 * width, kernel=3, stride=2, padding=0),
        *_block(64 * width, 256 * width, kernel=3, stride=1, padding=0),
        nn.Flatten(),
        nn.Linear(256 * width, 128 * width),
        nn.ReLU(inplace=True),
        nn.Linear(128 * width, num_classes),
    )


def _block(inputs: int, filters: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, filters, kernel, stride, padding),
        nn.BatchNorm2d(filters),
        nn.ReLU(inplace=True),
    ]


def resnet(name: str, weights: str | None, num_classes: int) -> nn.Module:
    """A torchvision ResNet with a new head. `weights` is a safetensors file of all the rest."""
    from torchvision.models import get_model

    network = get_model(name, num_classes=num_classes)
    if weights:
        from safetensors.torch import load_file

        network.load_state_dict(load_file(weights) | network.fc.state_dict(prefix="fc."))
    return network


class FastCnn(nn.Module):
    """The forward pass of `network`, a `small_cnn`, rearranged for one CPU core.

    It computes the same function, and trains the network's parameters and statistics in place.

    - The first convolution is linear in its 4 x 4 patches, so its batch statistics follow from the
      patches' moments, which are computed once. Normalisation then folds into the weights, and
      never touches the network's largest activation.
    - oneDNN's kernels work along an image's last axis, which here is 14, 7, 3 and 1 pixels long.
      So the batch becomes that axis: activations are (group, channel, height, width, example), and
      each convolution is a 3-D one whose kernel spans a single example.
    """

    def __init__(self, network: Any, inputs: Inputs) -> None:
        super().__init__()
        self.network = network.to(memory_format=torch.channels_last)
        self.layers = list(self.network)
        self.inputs = inputs
        self.moments = torch.cat([_patch_moments(self.layers[0], x) for x in inputs.x.split(512)])

    def forward(self, rows: Tensor) -> Tensor:
        """Rows (1, batch) to logits (1, batch, class)."""
        x = self._first_block(rows[0])
        for convolution, norm in zip(self.layers[3:12:3], self.layers[4:12:3], strict=True):
            x = _convolve_examples_last(x, convolution, convolution.weight, convolution.bias)
            x = norm(x.flatten(2, 3)).relu_().unflatten(2, x.shape[2:4])
        x = x.movedim(1, -1).reshape(rows.shape[1], -1)
        for layer in self.layers[12:]:
            x = layer(x)
        return x[None]

    def _first_block(self, rows: Tensor) -> Tensor:
        convolution, norm = self.layers[:2]
        weight = convolution.weight.flatten(1)
        with torch.autocast(weight.device.type, enabled=False):
            if self.training:
                mean, variance = self._batch_statistics(rows, weight)
            else:
                mean, variance = norm.running_mean - convolution.bias, norm.running_var
            scale = norm.weight * torch.rsqrt(variance + norm.eps)
        kernel = (weight * scale[:, None]).view_as(convolution.weight)
        x = _examples_last(self.inputs.batch(rows))
        return _convolve_examples_last(x, convolution, kernel, norm.bias - mean * scale).relu_()

    def _batch_statistics(self, rows: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Mean (without the bias, which cancels) and variance of the first convolution."""
        convolution, norm = self.layers[:2]
        sums = self.moments.index_select(0, rows).sum(0)
        count = sums[-1, -1]
        centre = sums[-1, :-1] / count
        covariance = sums[:-1, :-1] / count - torch.outer(centre, centre)
        mean, variance = weight @ centre, ((weight @ covariance) * weight).sum(1)
        with torch.no_grad():
            norm.running_mean.lerp_(mean + convolution.bias, norm.momentum)
            norm.running_var.lerp_(variance * (count / (count - 1)), norm.momentum)
            norm.num_batches_tracked += 1
        return mean, variance


def _patch_moments(convolution: Any, images: Tensor) -> Tensor:
    """Per image, the sum of p p^T over its patches p, each with a 1 appended: (image, 17, 17)."""
    patches = functional.unfold(
        images, convolution.kernel_size, padding=convolution.padding, stride=convolution.stride
    )
    patches = functional.pad(patches, (0, 0, 0, 1), value=1.0)
    return patches @ patches.mT


def _examples_last(images: Tensor) -> Tensor:
    """(batch, 1, height, width) to (group, 1, height, width, example), channels last in memory.

    The groups are as few as can be, but not one: torch sends a lone small image to a slow path.
    """
    batch, _, height, width = images.shape
    groups = next((size for size in range(2, batch) if batch % size == 0), batch)
    x = images.view(groups, -1, height, width).permute(0, 2, 3, 1).contiguous()
    return x.unsqueeze(-1).movedim(-1, 1)


def _convolve_examples_last(x: Tensor, geometry: Any, weight: Tensor, bias: Tensor) -> Tensor:
    kernel = weight.permute(0, 2, 3, 1).unsqueeze(3).movedim(-1, 1)
    return functional.conv3d(x, kernel, bias, (*geometry.stride, 1), (*geometry.padding, 0))


def copies_that_fit(memory: int, width: int, batch_size: int) -> int:
    """How many CNNs to stack in `memory` bytes.

    A parameter has a gradient and two moments, and an activation has three copies.
    """
    floats = 4 * PARAMETERS * width**2 + 3 * ACTIVATIONS * width * batch_size
    return max(1, min(LARGEST_STACK, int(USABLE_SHARE * memory / (4 * floats))))


class Stacked(nn.Module):
    """Many copies of the small CNN as one network, so that they fill a GPU.

    Each copy has one group of a convolution's weights, and its own channels in batch normalisation.
    Adam and SGD act on each number alone, so every copy also has its own optimiser state.
    """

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
                x = _convolve_stack(x, layer)
            elif isinstance(layer, nn.BatchNorm2d):
                x = layer(x.reshape(1, layer.num_features, -1, x.shape[-1])).view(x.shape)
            elif isinstance(layer, nn.ReLU):
                x = x.relu()
        return x.flatten(1, 3).mT


def _convolve_stack(x: Tensor, layer: Any) -> Tensor:
    """A convolution as one matrix product a copy, which is faster than cuDNN's grouped one."""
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
