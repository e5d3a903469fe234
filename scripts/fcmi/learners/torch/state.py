"""All that a run in training has changed, as JSON and arrays, and the way to put it back."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from fcmi.base.records import Json
from fcmi.learners.checkpoints import Arrays
from fcmi.learners.reproducibility import global_generator

GENERATORS = (torch.Generator, np.random.Generator, np.random.RandomState, random.Random)
OF_EVERY_MODULE = frozenset(vars(nn.Module()))


@dataclass
class RunState:
    """The trainer's own variables. A new one is the state before the first step."""

    orders: list[np.random.Generator]
    """For each run, the generator of its batches, as it was when this epoch began."""
    probes: np.random.Generator
    steps: int = 0
    variance: float = 0.0
    sgld_sum: float = 0.0
    outputs: list[np.ndarray] = field(default_factory=list)
    logits: list[np.ndarray] = field(default_factory=list)
    sums: list[float] = field(default_factory=list)
    """Like the two lists before it, it has an entry for each epoch that was predicted."""


@dataclass(frozen=True)
class Snapshots:
    """Takes and restores the state of a run, its model, its optimiser and the global generators."""

    run: RunState
    model: nn.Module
    optimizer: Any
    device: str

    def taken(self) -> tuple[Json, Arrays]:
        arrays: Arrays = {}
        plain = {}
        for name, holder, key in self._places():
            with suppress(TypeError):  # An attribute of some other kind, such as a function.
                plain[name] = _encoded(holder[key], arrays)
        moments = getattr(self.optimizer, "state", {})
        plain["optimizer"] = _encoded([moments.get(p, {}) for p in self.model.parameters()], arrays)
        if self.device != "cpu":
            plain["cuda"] = _encoded(torch.cuda.get_rng_state(self.device), arrays)
        return plain, arrays

    @torch.no_grad()
    def restore(self, plain: Json, arrays: Arrays) -> None:
        for name, holder, key in self._places(plain):
            if name in plain:
                holder[key] = self._decoded(plain[name], arrays, holder.get(key))
        every = self._decoded(plain["optimizer"], arrays, None)
        for parameter, moments in zip(self.model.parameters(), every, strict=True):
            for key, value in moments.items():
                # A fused step needs the moments to lie in memory as their parameter does.
                alike = value if key == "step" else torch.empty_like(parameter).copy_(value)
                self.optimizer.state[parameter][key] = alike.to(parameter.device)
        if self.device != "cpu":
            torch.cuda.set_rng_state(self._decoded(plain["cuda"], arrays, None).cpu(), self.device)

    def _places(self, saved: Any = ()) -> Iterator[tuple[str, dict[str, Any], str]]:
        """A name for each variable, with its dictionary and its key.

        Beside tensors, a layer may count its steps or keep a generator in a plain attribute.
        """
        generators = {name: global_generator(name) for name in ("random", "numpy", "torch")}
        holders = {"run": vars(self.run), "global": generators}
        for path, layer in self.model.named_modules():
            holders |= {f"parameter {path}": layer._parameters, f"buffer {path}": layer._buffers}
            if not type(layer).__module__.startswith("fcmi."):
                holders[f"attribute {path}"] = vars(layer)
        made_since: dict[str, list[str]] = {}
        for kind, _, key in (name.rpartition(" ") for name in saved):
            made_since.setdefault(kind, []).append(key)
        for kind, holder in holders.items():
            for key in dict.fromkeys([*holder, *made_since.get(kind, ())]):
                if not (kind.startswith("attribute") and key in OF_EVERY_MODULE):
                    yield f"{kind} {key}", holder, key

    def _decoded(self, coded: Any, arrays: Arrays, old: Any) -> Any:
        """What `_encoded` was given. A tensor or a generator `old` is changed in place."""
        if not isinstance(coded, dict):
            return coded
        ((kind, content),) = coded.items()
        if kind in ("list", "tuple"):
            olds = old if isinstance(old, list | tuple) and len(old) == len(content) else None
            items = [self._decoded(c, arrays, olds and olds[k]) for k, c in enumerate(content)]
            return items if kind == "list" else tuple(items)
        if kind == "dict":
            held = old if isinstance(old, dict) else {}
            return {key: self._decoded(item, arrays, held.get(key)) for key, item in content}
        if kind == "generator":
            return _with_state(old, self._decoded(content, arrays, None))
        if kind == "array":
            return arrays[content][()] if not arrays[content].ndim else arrays[content]
        name, dtype, is_on_cpu = content
        value = torch.from_numpy(arrays[name]).to(getattr(torch, dtype))
        if isinstance(old, Tensor) and is_lazy(old):
            old.materialize(value.shape)
        if isinstance(old, Tensor) and (old.shape, old.dtype) == (value.shape, value.dtype):
            return old if torch.equal(old.cpu(), value) else old.copy_(value)
        return value if is_on_cpu else value.to(self.device)


def _encoded(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON, in which a name stands for each array. It raises TypeError if it cannot."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple):
        return {type(value).__name__: [_encoded(item, arrays) for item in value]}
    if type(value) is dict and all(type(key) in (str, int) for key in value):
        return {"dict": [[key, _encoded(item, arrays)] for key, item in value.items()]}
    if isinstance(value, GENERATORS):
        return {"generator": _encoded(_state_of(value), arrays)}
    name = str(len(arrays))
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        arrays[name] = np.asarray(value)
        return {"array": name}
    if not isinstance(value, Tensor) or is_lazy(value) or value.layout != torch.strided:
        raise TypeError(type(value))
    tensor = value.detach().cpu()
    arrays[name] = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
    return {"tensor": [name, str(value.dtype).removeprefix("torch."), value.is_cpu]}


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _with_state(generator: Any, state: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif generator is not None:
        is_pythons = isinstance(generator, random.Random)
        (generator.setstate if is_pythons else generator.set_state)(state)
    return generator
