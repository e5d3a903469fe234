"""The small CNN's forward pass, rearranged for one CPU core. Its function is unchanged.

- The first convolution is linear in its 4 x 4 patches, so its batch statistics follow from the
  patches' moments, which are computed once. Normalisation then folds into the weights, and
  never touches the network's largest activation.
- oneDNN's kernels work along an image's last axis, which here is 14, 7, 3 and 1 pixels long.
  So the batch becomes that axis: activations are (group, channel, height, width, example), and
  each convolution is a 3-D one whose kernel spans a single example.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fcmi.training.inputs import Inputs


class FastCnn(nn.Module):
    """Trains the parameters and statistics of `network`, a `small_cnn`, in place."""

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
            x = _convolve(x, convolution, convolution.weight, convolution.bias)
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
        return _convolve(x, convolution, kernel, norm.bias - mean * scale).relu_()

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


def _convolve(x: Tensor, geometry: Any, weight: Tensor, bias: Tensor) -> Tensor:
    kernel = weight.permute(0, 2, 3, 1).unsqueeze(3).movedim(-1, 1)
    return functional.conv3d(x, kernel, bias, (*geometry.stride, 1), (*geometry.padding, 0))
