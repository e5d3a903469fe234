"""The built-in trainer for torch modules: data on the device, batches by index."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fcmi.errors import FcmiError
from fcmi.imports import load_object
from fcmi.training.fast_cnn import FastCnn
from fcmi.training.inputs import Inputs
from fcmi.training.networks import from_factory, resnet, small_cnn
from fcmi.training.sgld import Sgld, SgldSettings, gradient_variance
from fcmi.training.stacked import Graphed, Stacked, Step
from fcmi.training.task import Outcome, Task, prediction_epochs

LARGEST_STACK = 32


class Plain(nn.Module):
    """Any module, called as `FastCnn` and `Stacked` are: rows (1, batch) to (1, batch, class)."""

    def __init__(self, network: nn.Module, inputs: Inputs) -> None:
        super().__init__()
        self.network, self.inputs = network, inputs

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(self.inputs.batch(rows[0], self.training))[None]


Model = Plain | FastCnn | Stacked


@dataclass(frozen=True)
class Trainer:
    """A learner. The fields are those of a torch learner in config/README.md."""

    optimizer: str
    lr: float
    batch_size: int
    epochs: int
    network: str | None = None
    width: int = 1
    weights: str | None = None
    module: str | Callable[..., nn.Module] | None = None
    params: dict[str, Any] = field(default_factory=dict)
    momentum: float = 0.0
    weight_decay: float = 0.0
    predict_every: int | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    augment: bool = False
    resize: int | None = None
    sgld: dict[str, Any] | None = None
    precision: str = "float32"
    device: str = "cpu"
    cuda_graphs: bool = False

    @property
    def together(self) -> int:
        stackable = self.network == "cnn" and not self.sgld and not self.augment
        return LARGEST_STACK if stackable and self.device != "cpu" else 1

    def __call__(self, task: Task) -> Outcome:
        wanted = prediction_epochs(self.epochs, self.predict_every)
        outputs, sums = [], []
        with _isolated(self.device):
            model = self.model(task)
            for epoch, sgld_sum in enumerate(self.fit(model, task), start=1):
                if epoch in wanted:
                    outputs.append(self.predict(model, task))
                    sums.append(sgld_sum)
                task.progress(len(task.seeds) / self.epochs)
        return Outcome(np.stack(outputs, axis=1), np.tile(sums, (len(task.seeds), 1)))

    def model(self, task: Task) -> Model:
        """New networks for the task's seeds, behind the fastest forward pass that fits them."""
        dtype = torch.float64 if self.precision == "float64" else torch.float32
        inputs = Inputs(task.x, self.device, dtype, self.mean, self.std, self.augment, self.resize)
        networks = [self.build(task.classes, seed).to(self.device, dtype) for seed in task.seeds]
        if len(networks) > 1:
            return Stacked(networks, inputs)
        as_in_paper = self.network == "cnn" and not (
            self.augment or self.resize or self.weight_decay
        )
        if as_in_paper and self.device == "cpu":
            return FastCnn(networks[0], inputs)
        return Plain(networks[0], inputs)

    def build(self, classes: int, seed: int) -> nn.Module:
        factory = load_object(self.module) if isinstance(self.module, str) else self.module
        torch.manual_seed(seed)  # Also drives dropout, augmentation and SGLD's noise.
        if factory:
            return from_factory(factory, self.params, classes)
        if self.network == "cnn":
            return small_cnn(classes, self.width)
        network: Any = resnet(str(self.network), self.weights, classes)
        return network.to(memory_format=torch.channels_last)

    def fit(self, model: Model, task: Task) -> Iterator[float]:
        """Train. After each epoch, yield the SGLD bound's sum so far: NaN if it is not tracked."""
        rows = torch.as_tensor(task.rows, device=self.device)
        y = torch.as_tensor(task.y, device=self.device)
        sgld = SgldSettings(**self.sgld) if self.sgld else None
        tracked = sgld if sgld and task.runs[0] < sgld.track_runs else None
        step = self._step(model, sgld)
        orders = [np.random.default_rng([seed, 0]) for seed in task.seeds]
        probes = np.random.default_rng([task.seeds[0], 1])
        steps, variance, sgld_sum = 0, 0.0, 0.0 if tracked else np.nan
        for _ in range(self.epochs):
            model.train()
            for batch in batches(orders, rows.shape[1], self.batch_size, self.device):
                if tracked:
                    if steps % tracked.track_every == 0:
                        probe = probes.permutation(rows.shape[1])[: tracked.track_examples]
                        x = model.inputs.batch(rows[0, probe])
                        variance = gradient_variance(model.network, x, y[0, probe], training_loss)
                    sgld_sum += tracked.rate(self.lr, steps) * tracked.beta(steps) * variance / 4
                step(rows.gather(1, batch), y.gather(1, batch))
                steps += 1
            yield sgld_sum

    @torch.no_grad()
    def predict(self, model: Model, task: Task) -> np.ndarray:
        """The task's kind of output on all its inputs, in evaluation mode: (run, 2n, ...)."""
        model.eval()
        rows = torch.arange(len(task.x), device=self.device).expand(len(task.seeds), -1)
        with self._autocast():
            logits = torch.cat([model(part) for part in rows.split(self.batch_size, dim=1)], dim=1)
        logits = logits.double().cpu()
        if not logits.isfinite().all():
            raise FcmiError("returned NaN or infinity: its training diverged")
        if task.output == "values":
            return logits.flatten(1).numpy()
        if logits.shape[2:] != (task.classes,):
            shape = tuple(logits.shape[2:])
            raise FcmiError(f"returned shape {shape} an example, for {task.classes} classes")
        return (logits.argmax(2) if task.output == "labels" else logits.softmax(2)).numpy()

    def _step(self, model: Model, sgld: SgldSettings | None) -> Step:
        graphed = self.cuda_graphs and self.device != "cpu" and isinstance(model, Stacked)
        options: dict[str, Any] = {"lr": self.lr, "weight_decay": self.weight_decay, "fused": True}
        optimizer: Sgld | torch.optim.Optimizer
        if sgld:
            optimizer = Sgld(model.parameters(), self.lr, sgld)
        elif self.optimizer == "adam":
            optimizer = torch.optim.Adam(model.parameters(), capturable=graphed, **options)
        else:
            optimizer = torch.optim.SGD(model.parameters(), momentum=self.momentum, **options)

        def step(rows: Tensor, y: Tensor) -> None:
            optimizer.zero_grad()
            with self._autocast():
                # The sum over copies of each copy's mean loss.
                loss = training_loss(model(rows).flatten(0, 1), y.flatten()) * len(rows)
            loss.backward()
            optimizer.step()

        return Graphed(step) if graphed else step

    def _autocast(self) -> AbstractContextManager[object]:
        kind, enabled = torch.device(self.device).type, self.precision == "bfloat16"
        return torch.autocast(kind, torch.bfloat16, enabled=enabled, cache_enabled=False)


def training_loss(outputs: Tensor, y: Tensor) -> Tensor:
    """Cross-entropy for class indices, squared error for real targets."""
    if y.is_floating_point():
        return functional.mse_loss(outputs.view_as(y), y.to(outputs.dtype))
    return functional.cross_entropy(outputs, y)


def batches(orders: list[np.random.Generator], n: int, size: int, device: str) -> list[Tensor]:
    """One epoch's positions, (copy, batch) each.

    The last, short batch is kept. A lone example would break batch normalisation, so it joins
    the batch before it.
    """
    shuffled = torch.as_tensor(np.stack([order.permutation(n) for order in orders]), device=device)
    return list(shuffled.tensor_split(list(range(size, n - 1, size)), dim=1))


@contextmanager
def _isolated(device: str) -> Iterator[None]:
    """One thread, as torch's results change with the count; the caller's random state is kept."""
    threads = torch.get_num_threads()

    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng([] if device == "cpu" else [torch.device(device)]):
            yield
    finally:
        torch.set_num_threads(threads)
