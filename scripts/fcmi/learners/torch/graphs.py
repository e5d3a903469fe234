"""Replay a network's forward and backward passes as a CUDA graph.

A step of hundreds of small kernels then costs one launch. The optimiser stays outside the graph, so
its rate may change from step to step.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

Step = Callable[[Tensor, Tensor], None]
"""A part of training that takes rows (copy, batch) and their labels."""
WARM_UP_STEPS = 3
"""How often a shape is run as usual first, as cuDNN cannot choose kernels while it is recorded."""


@dataclass(frozen=True)
class Recording:
    """A graph, with the tensors that it reads and those that it writes."""

    graph: "torch.cuda.CUDAGraph"
    rows: Tensor
    y: Tensor
    gradients: list[Tensor | None]


class Graphed:
    """`backward`, which sets the gradients of `parameters`, recorded once for each batch shape."""

    def __init__(self, backward: Step, parameters: Iterable[Tensor]) -> None:
        self.backward, self.parameters = backward, list(parameters)
        self.stream = torch.cuda.Stream()
        # Only gradients outlast a replay, and only until the next, so all shapes share memory.
        self.pool = torch.cuda.graph_pool_handle()
        self.calls: Counter[torch.Size] = Counter()
        self.recordings: dict[torch.Size, Recording] = {}

    def __call__(self, rows: Tensor, y: Tensor) -> None:
        self.calls[rows.shape] += 1
        if self.calls[rows.shape] <= WARM_UP_STEPS:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.backward(rows, y)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if rows.shape not in self.recordings:
            self.recordings[rows.shape] = self._record(rows.clone(), y.clone())
        recording = self.recordings[rows.shape]
        recording.rows.copy_(rows)
        recording.y.copy_(y)
        recording.graph.replay()
        for parameter, gradient in zip(self.parameters, recording.gradients, strict=True):
            parameter.grad = gradient

    def _record(self, rows: Tensor, y: Tensor) -> Recording:
        """Recording runs nothing. The stream is named, as the default one may be another GPU's."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=self.pool, stream=self.stream):
            self.backward(rows, y)
        return Recording(graph, rows, y, [parameter.grad for parameter in self.parameters])
