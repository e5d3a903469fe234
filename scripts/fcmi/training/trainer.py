"""The built-in trainer for torch modules: data on the device, batches by index."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fcmi.errors import FcmiError
from fcmi.training.fast_cnn import FastCnn
from fcmi.training.freezing import freeze
from fcmi.training.inputs import Inputs
from fcmi.training.isolation import left_as_found
from fcmi.training.kinds.base import Machine
from fcmi.training.kinds.neural import ModuleSettings, NetworkSettings, TorchSettings
from fcmi.training.logits import Logits
from fcmi.training.networks import from_factory, resnet, small_cnn
from fcmi.training.seeding import batch_order, probe_order, seeded
from fcmi.training.sgld import Sgld, gradient_variance
from fcmi.training.stacked import Graphed, Stacked, Step, copies_that_fit
from fcmi.training.task import Outcome, Task
from fcmi.training.usercode import load_object

AS_FLOATS, AS_INTEGERS = "the inputs as floats", "the inputs as integers"


class Plain(nn.Module):
    """Any module, called as `FastCnn` and `Stacked` are: rows (1, batch) to (1, batch, class)."""

    def __init__(
        self, network: nn.Module, inputs: Inputs, frozen: Sequence[nn.Module] = ()
    ) -> None:
        super().__init__()
        self.network, self.inputs, self.frozen = network, inputs, list(frozen)

    def train(self, mode: bool = True) -> "Plain":
        super().train(mode)
        for layer in self.frozen:
            layer.eval()
        return self

    def forward(self, rows: Tensor) -> Tensor:
        return self.network(self.inputs.batch(rows[0], self.training))[None]


Model = Plain | FastCnn | Stacked


@dataclass
class Trainer:
    """The learner behind the kinds `network` and `module`."""

    settings: TorchSettings
    machine: Machine = field(default_factory=Machine)
    _largest_stack: int | None = field(default=None, init=False)

    @property
    def device(self) -> str:
        return self.machine.device

    @property
    def together(self) -> int:
        stackable = self._is_stock_cnn and not self.settings.sgld and not self.settings.augment
        if not stackable or self.device == "cpu":
            return 1
        if self._largest_stack is None:
            assert isinstance(self.settings, NetworkSettings)
            free, total = torch.cuda.mem_get_info(self.device)
            share = min(free, total // self.machine.jobs_per_gpu)
            self._largest_stack = copies_that_fit(
                share, self.settings.width, self.settings.batch_size
            )
        return self._largest_stack

    @property
    def _is_stock_cnn(self) -> bool:
        s = self.settings
        return (
            isinstance(s, NetworkSettings) and s.network == "cnn" and not (s.freeze or s.transform)
        )

    def forms(self, task: Task) -> list[str]:
        """Only the module knows whether integers are ids or measurements. Bytes are pixels."""
        s = self.settings
        is_prepared = s.augment or s.resize or (s.mean, s.std) != ((0,), (1,))
        if task.x.dtype.kind not in "iu" or is_prepared or not isinstance(s, ModuleSettings):
            return [AS_FLOATS]
        return [AS_FLOATS, AS_INTEGERS] if task.x.dtype == np.uint8 else [AS_INTEGERS, AS_FLOATS]

    def __call__(self, task: Task) -> Outcome:
        """A stack that runs out of memory is split in two, and later stacks are no larger."""
        copies = len(task.seeds)
        if copies <= (self._largest_stack or copies):
            try:
                return self._outcome(task)
            except torch.OutOfMemoryError:
                if copies == 1:
                    raise FcmiError(
                        "ran out of GPU memory: lower batch_size or jobs_per_gpu"
                    ) from None
            self._largest_stack = (copies + 1) // 2
            gc.collect()  # Outside the handler, which held the stack's tensors.
            torch.cuda.empty_cache()
        halves = [self(task.part(half)) for half in (slice(copies // 2), slice(copies // 2, None))]
        sums = [np.asarray(half.sgld_sum) for half in halves]
        return Outcome(np.concatenate([half.outputs for half in halves]), np.concatenate(sums))

    def _outcome(self, task: Task) -> Outcome:
        epochs = self.settings.epochs
        wanted = self.settings.predicted_epochs() or [epochs]
        outputs, sums = [], []
        with _one_thread(), seeded(task.seeds[0], self.device), self.model(task) as model:
            for epoch, sgld_sum in enumerate(self.fit(model, task), start=1):
                if epoch in wanted:
                    outputs.append(self.predict(model, task))
                    sums.append(sgld_sum)
                task.progress(len(task.seeds) / epochs)
        return Outcome(np.stack(outputs, axis=1), np.tile(sums, (len(task.seeds), 1)))

    @contextmanager
    def model(self, task: Task) -> Iterator[Model]:
        """New networks for the task's seeds, behind the fastest forward pass that fits them."""
        s = self.settings
        dtype = torch.float64 if str(s.precision) == "float64" else torch.float32  # For tests.
        input_type = torch.int64 if task.form == AS_INTEGERS else dtype
        preparation = s.mean, s.std, s.augment, s.resize, load_object(s.transform)
        inputs = Inputs(task.x, self.device, input_type, *preparation)
        networks = [self._network(task.classes, seed) for seed in task.seeds]
        with ExitStack() as stack:
            if isinstance(s, ModuleSettings):
                stack.enter_context(left_as_found(networks[0]))
            networks = [network.to(self.device, dtype) for network in networks]
            as_in_paper = self._is_stock_cnn and not (s.augment or s.resize or s.weight_decay)
            if len(networks) > 1:
                yield Stacked(networks, inputs)
            elif as_in_paper and self.device == "cpu":
                yield FastCnn(networks[0], inputs)
            else:
                frozen = freeze(networks[0], s.freeze or ())
                yield Plain(Logits(networks[0], task.classes), inputs, frozen)

    def _network(self, classes: int, seed: int) -> nn.Module:
        settings = self.settings
        if isinstance(settings, ModuleSettings):
            with seeded(0):  # Layers that are built on import are then the same in every job.
                factory = load_object(settings.module)
            torch.manual_seed(seed)
            return from_factory(factory, settings.params, classes)
        assert isinstance(settings, NetworkSettings)
        torch.manual_seed(seed)  # Also drives dropout, augmentation and SGLD's noise.
        if settings.network == "cnn":
            return small_cnn(classes, settings.width)
        network: Any = resnet(settings.network, self.machine.weights, classes)
        return network.to(memory_format=torch.channels_last)

    def fit(self, model: Model, task: Task) -> Iterator[float]:
        """Train. After each epoch, yield the SGLD bound's sum so far: NaN if it is not tracked."""
        settings, sgld = self.settings, self.settings.sgld
        rows = torch.as_tensor(task.rows, device=self.device)
        y = torch.as_tensor(task.y, device=self.device)
        tracked = sgld if sgld and task.runs[0] < sgld.track_runs else None
        step = self._step(
            model, settings.epochs * len(_batch_starts(rows.shape[1], settings.batch_size))
        )
        orders, probes = [batch_order(seed) for seed in task.seeds], probe_order(task.seeds[0])
        steps, variance, sgld_sum = 0, 0.0, 0.0 if tracked else np.nan
        for _ in range(settings.epochs):
            model.train()
            for batch in batches(orders, rows.shape[1], settings.batch_size, self.device):
                if tracked:
                    if steps % tracked.track_every == 0:
                        probe = probes.permutation(rows.shape[1])[: tracked.track_examples]
                        x = model.inputs.batch(rows[0, probe])
                        variance = gradient_variance(model.network, x, y[0, probe], self._loss)
                    rate = tracked.rate(settings.lr, steps)
                    sgld_sum += rate * tracked.beta(steps) * variance / 4
                step(rows.gather(1, batch), y.gather(1, batch))
                steps += 1
            yield sgld_sum

    @torch.no_grad()
    def logits(self, model: Model, task: Task) -> Tensor:
        """(run, row, class) on all the task's inputs, in evaluation mode."""
        model.eval()
        rows = torch.arange(task.size, device=self.device).expand(len(task.seeds), -1)
        with self._autocast():
            return torch.cat(
                [model(part) for part in rows.split(self.settings.batch_size, dim=1)], dim=1
            )

    def predict(self, model: Model, task: Task) -> np.ndarray:
        """The task's kind of output: (run, row, ...)."""
        logits = self.logits(model, task).double().cpu()
        if not logits.isfinite().all():
            raise FcmiError("returned NaN or infinity: its training diverged")
        if task.output == "values":
            return logits.flatten(1).numpy()
        return (logits.argmax(2) if task.output == "labels" else logits.softmax(2)).numpy()

    @property
    def _loss(self) -> Callable[[Tensor, Tensor], Tensor]:
        return partial(training_loss, smoothing=self.settings.label_smoothing)

    def _step(self, model: Model, steps: int) -> Step:
        s = self.settings
        graphed = self.machine.cuda_graphs and self.device != "cpu" and isinstance(model, Stacked)
        is_scheduled = s.schedule != "constant" or bool(s.warmup)
        graphed &= not is_scheduled  # A recorded step would keep its rate.
        rates = (s.rate(index, steps) for index in range(steps))
        options: dict[str, Any] = {"lr": s.lr, "weight_decay": s.weight_decay, "fused": True}
        optimizer: Sgld | torch.optim.Optimizer
        if s.sgld:
            optimizer = Sgld(model.parameters(), s.lr, s.sgld)
        elif s.optimizer in ("adam", "adamw"):
            kind = torch.optim.AdamW if s.optimizer == "adamw" else torch.optim.Adam
            optimizer = kind(model.parameters(), capturable=graphed, **options)
        else:
            optimizer = torch.optim.SGD(model.parameters(), momentum=s.momentum, **options)

        def step(rows: Tensor, y: Tensor) -> None:
            if is_scheduled and not isinstance(optimizer, Sgld):
                optimizer.param_groups[0]["lr"] = next(rates)
            optimizer.zero_grad()
            with self._autocast():
                # The sum over copies of each copy's mean loss.
                loss = self._loss(model(rows).flatten(0, 1), y.flatten()) * len(rows)
            loss.backward()
            optimizer.step()

        return Graphed(step) if graphed else step

    def _autocast(self) -> AbstractContextManager[object]:
        kind, enabled = torch.device(self.device).type, self.settings.precision == "bfloat16"
        return torch.autocast(kind, torch.bfloat16, enabled=enabled, cache_enabled=False)


def training_loss(outputs: Tensor, y: Tensor, smoothing: float = 0.0) -> Tensor:
    """Cross-entropy for class indices, squared error for real targets."""
    if y.is_floating_point():
        return functional.mse_loss(outputs.view_as(y), y.to(outputs.dtype))
    return functional.cross_entropy(outputs, y, label_smoothing=smoothing)


def batches(orders: list[np.random.Generator], n: int, size: int, device: str) -> list[Tensor]:
    """One epoch's positions, (copy, batch) each.

    The last, short batch is kept. A lone example would break batch normalisation, so it joins
    the batch before it.
    """
    shuffled = torch.as_tensor(np.stack([order.permutation(n) for order in orders]), device=device)
    return list(shuffled.tensor_split(_batch_starts(n, size)[1:], dim=1))


def _batch_starts(n: int, size: int) -> list[int]:
    return [0, *range(size, n - 1, size)]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Torch's results change with the count of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
