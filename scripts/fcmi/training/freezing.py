"""Frozen layers: their weights and their running statistics stay as they were built."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from torch import nn

from fcmi.errors import FcmiError


def freeze(network: nn.Module, patterns: Sequence[str]) -> list[nn.Module]:
    """Stop the gradients of the named layers and parameters. Those layers are returned."""
    layers, parameters = dict(network.named_modules()), dict(network.named_parameters())
    frozen = []
    for pattern in patterns:
        matches = [
            part
            for name, part in (layers | parameters).items()
            if name and fnmatchcase(name, pattern)
        ]
        if not matches:
            children = ", ".join(name for name, _ in network.named_children())
            raise FcmiError(f"has no layer {pattern!r} to freeze. Its layers are {children}")
        frozen += [part.requires_grad_(False) for part in matches]
    if not any(parameter.requires_grad for parameter in parameters.values()):
        raise FcmiError("has no parameter left to train")
    return [part for part in frozen if isinstance(part, nn.Module)]
