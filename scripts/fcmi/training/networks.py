"""The networks of Harutyunyan et al. (2021), in stock PyTorch layers."""

import inspect
from collections.abc import Callable
from typing import Any

from torch import nn


def small_cnn(num_classes: int = 2, width: int = 1) -> nn.Sequential:
    """Table 1 of the paper, for 28 x 28 grey images. `width` multiplies every hidden layer."""
    return nn.Sequential(
        *_convolution(1, 32 * width, kernel=4, stride=2, padding=1),
        *_convolution(32 * width, 32 * width, kernel=4, stride=2, padding=1),
        *_convolution(32 * width, 64 * width, kernel=3, stride=2, padding=0),
        *_convolution(64 * width, 256 * width, kernel=3, stride=1, padding=0),
        nn.Flatten(),
        nn.Linear(256 * width, 128 * width),
        nn.ReLU(inplace=True),
        nn.Linear(128 * width, num_classes),
    )


def _convolution(
    inputs: int, filters: int, kernel: int, stride: int, padding: int
) -> list[nn.Module]:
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


def from_factory(
    factory: Callable[..., nn.Module], params: dict[str, Any], num_classes: int
) -> nn.Module:
    """A user's module. The factory is told `num_classes` if it has a parameter of that name."""
    if "num_classes" in inspect.signature(factory).parameters:
        params = {"num_classes": num_classes} | params
    network = factory(**params)
    if not isinstance(network, nn.Module):
        raise TypeError(f"the factory gave a {type(network).__name__}, not a torch.nn.Module")
    return network
