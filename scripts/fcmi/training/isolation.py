"""Keep one run's training out of the next, though a factory hands out the same layers again.

A deep copy would not do. A module that reaches a layer through a closure or a global would go on
calling the original, while the copy was trained. So the original is trained, and then put back.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.nn.parameter import is_lazy

from fcmi.errors import FcmiError

TRAINED = "fcmi_has_trained_this"


@contextmanager
def left_as_found(network: nn.Module) -> Iterator[None]:
    """Afterwards, every layer that `network` holds or calls has the state that it had before."""
    seen: set[nn.Module] = set()
    passes = 0
    with ExitStack() as undo:

        def keep(layer: nn.Module) -> None:
            for part in layer.modules():
                if part not in seen:
                    seen.add(part)
                    _undo_changes(part, undo)

        def on_call(layer: nn.Module, inputs: Any) -> None:
            """The first forward pass shows which layers are called without being held."""
            nonlocal passes
            passes += layer is network
            if passes > 1:
                watching.remove()
            elif layer not in seen and not type(layer).__module__.startswith("fcmi.training."):
                keep(layer)

        keep(network)
        watching = undo.enter_context(register_module_forward_pre_hook(on_call))
        yield


def _undo_changes(layer: nn.Module, undo: ExitStack) -> None:
    tensors = [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]
    if any(hasattr(tensor, TRAINED) for tensor in tensors):
        raise FcmiError(
            "reuses a lazy layer that an earlier run has trained. Build it inside the factory"
        )
    if lazy := [tensor for tensor in tensors if is_lazy(tensor)]:
        for empty in lazy:  # It has no values yet that could be put back.
            setattr(empty, TRAINED, True)
        return
    attributes = vars(layer)
    containers = {k: copy(v) for k, v in attributes.items() if isinstance(v, dict | list | set)}
    undo.callback(_restore_attributes, layer, attributes | containers)
    for tensor in [*tensors, *(v for v in attributes.values() if isinstance(v, Tensor))]:
        if tensor.layout == torch.strided and tensor.is_leaf:
            undo.callback(_restore_tensor, tensor, tensor.data, tensor.detach().clone())
            undo.callback(tensor.requires_grad_, tensor.requires_grad)


def _restore_attributes(layer: nn.Module, attributes: dict[str, Any]) -> None:
    vars(layer).clear()
    vars(layer).update(attributes)


def _restore_tensor(tensor: Tensor, storage: Tensor, values: Tensor) -> None:
    """In place, as the storage may be that of an array or a tensor which the factory wraps anew."""
    if not torch.equal(storage, values):
        storage.copy_(values)
    tensor.grad = None
    tensor.data = storage
