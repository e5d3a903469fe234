"""The built-in trainer for torch modules, with the data on the device and batches by index."""

import gc
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap
from torch.nn import functional

from fcmi.base.errors import FcmiError
from fcmi.learners.base import Form, Learner, Machine, Outcome, Task
from fcmi.learners.checkpoints import Checkpoint
from fcmi.learners.measures import by_name, loaded, take_measures
from fcmi.learners.reproducibility import batch_order, probe_order, seeded
from fcmi.learners.torch.graphs import Graphed
from fcmi.learners.torch.modules import (
    Inputs,
    Logits,
    Plain,
    form_of_integers,
    freeze,
    left_as_found,
    refuse_probabilities,
    undisturbed,
)
from fcmi.learners.torch.networks import FastCnn, Stacked, copies_that_fit
from fcmi.learners.torch.options import SgldSettings, TrainerOptions
from fcmi.learners.torch.state import RunState, packed, unpacked
from fcmi.learners.usercode import load_object

Model = Plain | FastCnn | Stacked
GRADIENT_NUMBERS_AT_ONCE = {"cpu": 2**23, "cuda": 2**28}
"""How many numbers of per-example gradients `gradient_variance` holds at a time."""
FEWEST_EXAMPLES_AT_ONCE = 4


@dataclass
class Trainer(Learner):
    """The learner behind the kinds `network` and `module`."""

    settings: TrainerOptions
    machine: Machine = field(default_factory=Machine)
    measures: Mapping[str, Any] | None = None
    _largest_stack: int | None = field(default=None, init=False)
    _can_be_saved: bool | None = field(default=None, init=False)

    @property
    def device(self) -> str:
        return self.machine.device

    @property
    def together(self) -> int:
        s = self.settings
        if not s.stock_cnn_width or s.sgld or s.augment or self.measures or self.device == "cpu":
            return 1
        if self._largest_stack is None:
            free, total = torch.cuda.mem_get_info(self.device)
            share = min(free, total // self.machine.jobs_per_gpu)
            self._largest_stack = copies_that_fit(share, s.stock_cnn_width, s.batch_size)
        return self._largest_stack

    def form(self, task: Task) -> Form:
        """Bytes are pixels and all else is floats, unless a user's module takes integers as ids."""
        self._measures  # noqa: B018 - loading them checks them before any run
        s, are_bytes = self.settings, task.x.dtype == np.uint8
        labels = "indices" if task.returns.has_classes else "own"
        is_prepared = s.augment or s.resize or (tuple(s.mean), tuple(s.std)) != ((0,), (1,))
        if task.x.dtype.kind not in "iu" or is_prepared or not s.is_users_module:
            return Form(s.inputs or ("pixels" if are_bytes else "floats"), labels)
        inputs: str | None = s.inputs
        if inputs is None:
            with seeded(0):
                module = s.new_network(_outputs_per_row(task), 0, None)
                with left_as_found(module):
                    inputs = form_of_integers(module.to("cpu", torch.float32), task.x)
        possible = ["integers", "floats", *(["pixels"] if are_bytes else [])]
        return Form(inputs, labels, [other for other in possible if other != inputs])

    def __call__(self, task: Task) -> Outcome:
        """Train. A stack that runs out of memory is split in two, and later ones are no larger."""
        copies = len(task.seeds)
        if copies <= (self._largest_stack or copies):
            try:
                return self._outcome(task)
            except torch.OutOfMemoryError:
                if copies == 1:
                    raise FcmiError(
                        "ran out of GPU memory: lower batch_size or jobs_per_gpu, or set "
                        "cuda_graphs to false"
                    ) from None
            self._largest_stack = (copies + 1) // 2
            gc.collect()  # Outside the handler, which held the stack's tensors.
            torch.cuda.empty_cache()
        halves = [self(task.part(half)) for half in (slice(copies // 2), slice(copies // 2, None))]
        names = ("outputs", "sgld_sum", *(["logits"] if task.scores else []))
        joined: Any = {name: np.concatenate([getattr(h, name) for h in halves]) for name in names}
        return Outcome(**joined)

    def _outcome(self, task: Task) -> Outcome:
        wanted = self.settings.predicted_epochs() or [self.settings.epochs]
        with seeded(task.seeds[0], self.device), _one_thread(), self._run(task) as (model, state):
            for sgld_sum in self.fit(model, task, state):
                if state.steps // self._steps_an_epoch(task) in wanted:
                    logits = self._checked_logits(model, task)
                    state.outputs.append(_as_output(logits, task))
                    state.logits += [logits.numpy()] if task.scores else []
                    state.sums.append(sgld_sum)
                    state.measures.append(self._measured(model, task, state))
        return Outcome(
            np.stack(state.outputs, axis=1),
            np.tile(state.sums, (len(task.seeds), 1)),
            logits=np.stack(state.logits, axis=1) if task.scores else None,
            measures=by_name(state.measures),
        )

    @cached_property
    def _measures(self) -> dict[str, Callable[[Any], Any]]:
        with seeded(0):  # An import may draw random numbers.
            return loaded(self.measures)

    def _measured(self, model: Model, task: Task, state: RunState) -> dict[str, float]:
        """Each measure of the network itself, in evaluation mode. The run goes on unchanged."""
        network = model.network.module if isinstance(model.network, Logits) else model.network

        @contextmanager
        def isolated() -> Iterator[nn.Module]:
            with seeded(task.seeds[0], self.device), undisturbed(network):
                yield network

        return take_measures(state.measuring, isolated)

    @contextmanager
    def _run(self, task: Task) -> Iterator[tuple[Model, RunState]]:
        """The model and its state: from the task's checkpoint if there is one, and else new."""
        if task.checkpoint and task.checkpoint.path.exists():
            with seeded(0, self.device):  # The user's file may set up its imports or libraries.
                load_object(getattr(self.settings, "module", None))
                x = self._inputs(task).x
            if saved := task.checkpoint.load(partial(unpacked, device=self.device)):
                saved[0].inputs.x = x
                yield saved
                return
        with self.model(task) as model:
            yield model, replace(_new_state(task), measuring=self._measures)

    @property
    def _dtype(self) -> torch.dtype:
        """Only tests ask for float64."""
        return torch.float64 if str(self.settings.precision) == "float64" else torch.float32

    def _inputs(self, task: Task) -> Inputs:
        s, form = self.settings, task.form or self.form(task)
        input_type = torch.int64 if form.inputs == "integers" else self._dtype
        preparation = s.mean, s.std, s.augment, s.resize, load_object(s.transform)
        return Inputs(task.x, self.device, input_type, form.inputs == "pixels", *preparation)

    @contextmanager
    def model(self, task: Task) -> Iterator[Model]:
        """New networks for the task's seeds, behind the fastest forward pass that fits them."""
        s = self.settings
        inputs, dtype = self._inputs(task), self._dtype
        width = _outputs_per_row(task)
        networks = [s.new_network(width, seed, self.machine.weights) for seed in task.seeds]
        with ExitStack() as stack:
            if s.is_users_module:
                stack.enter_context(left_as_found(networks[0]))
            networks = [network.to(self.device, dtype) for network in networks]
            as_in_paper = s.stock_cnn_width and not (s.augment or s.resize or s.weight_decay)
            if len(networks) > 1:
                yield Stacked(networks, inputs)
            elif as_in_paper and self.device == "cpu":
                yield FastCnn(networks[0], inputs)
            else:
                frozen = freeze(networks[0], s.freeze or ())
                yield Plain(Logits(networks[0], task.classes, s.returns), inputs, frozen)

    def fit(self, model: Model, task: Task, state: RunState | None = None) -> Iterator[float]:
        """Train. After each epoch, yield the SGLD bound's sum so far: NaN if it is not tracked.

        It goes on from `state`, and saves the task's checkpoint, if there is one.
        """
        settings, sgld, state = self.settings, self.settings.sgld, state or _new_state(task)
        rows = torch.as_tensor(task.rows, device=self.device)
        y = torch.as_tensor(
            task.y.astype(float) if task.returns.is_real else task.y, device=self.device
        )
        tracked = sgld if sgld and task.runs[0] < sgld.track_runs else None
        an_epoch = self._steps_an_epoch(task)
        state.optimizer = state.optimizer or self._optimizer(model)
        steps = settings.epochs * an_epoch
        step = self._step(model, state.optimizer, steps, self._weights_by_row(task))
        copies = torch.arange(len(rows), device=self.device)[:, None]
        pack = partial(packed, model, state, self.device)
        if task.checkpoint and not state.steps:
            self._try_saving(task.checkpoint, pack)
        # A checkpoint at the end of an epoch comes before that epoch's predictions.
        first = max(state.steps - 1, 0) // an_epoch
        task.progress(len(rows) * first / settings.epochs)
        for epoch in range(first, settings.epochs):
            if state.steps == epoch * an_epoch:  # A resumed epoch has had this call.
                model.train()
            orders = [*map(_copy_of, state.orders)] if task.checkpoint else state.orders
            every = batches(orders, rows.shape[1], settings.batch_size, self.device)
            for batch in every[state.steps - epoch * an_epoch :]:
                if tracked:
                    if state.steps % tracked.track_every == 0:
                        probe = state.probes.permutation(rows.shape[1])[: tracked.track_examples]
                        x = model.inputs.batch(rows[0, probe])
                        state.variance = gradient_variance(
                            model.network, x, y[0, probe], self._loss
                        )
                    rate = tracked.rate(settings.lr, state.steps)
                    state.sgld_sum += rate * tracked.beta(state.steps) * state.variance / 4
                step(rows.gather(1, batch), y[copies, batch], state.steps)
                state.steps += 1
                if task.checkpoint:
                    done = len(rows) * state.steps / steps
                    task.checkpoint.after_step(state.steps % an_epoch == 0, done, pack)
            state.orders = orders
            yield state.sgld_sum if tracked else np.nan
            task.progress(len(rows) / settings.epochs)

    def _try_saving(self, checkpoint: Checkpoint, pack: Callable[[], bytes]) -> None:
        """So that a user's code that cannot be saved says so at the start of its first run."""
        is_users = self.settings.is_users_module or self.settings.transform or self.measures
        if is_users and self._can_be_saved is None:
            self._can_be_saved = bool(checkpoint.tried(lambda: unpacked(pack(), self.device)))
        checkpoint.can_save &= self._can_be_saved is not False

    def _steps_an_epoch(self, task: Task) -> int:
        return len(_batch_starts(task.rows.shape[1], self.settings.batch_size))

    @torch.no_grad()
    def logits(self, model: Model, task: Task) -> Tensor:
        """The logits (run, row, class) on all the task's inputs, in evaluation mode."""
        model.eval()
        rows = torch.arange(task.size, device=self.device).expand(len(task.seeds), -1)
        with self._autocast():
            return torch.cat(
                [model(part) for part in rows.split(self.settings.batch_size, dim=1)], dim=1
            )

    def predict(self, model: Model, task: Task) -> np.ndarray:
        """The task's kind of output: (run, row, ...)."""
        return _as_output(self._checked_logits(model, task), task)

    def _checked_logits(self, model: Model, task: Task) -> Tensor:
        logits = self.logits(model, task).cpu().double()
        if not logits.isfinite().all():
            raise FcmiError("returned NaN or infinity: its training diverged")
        if task.returns.has_classes and not self.settings.returns:
            refuse_probabilities(logits)
        return logits

    @property
    def _loss(self) -> Callable[..., Tensor]:
        return partial(training_loss, smoothing=self.settings.label_smoothing)

    def _weights_by_row(self, task: Task) -> Tensor | None:
        """The sample weights as (copy, row of `x`), with 0 for the held-out rows."""
        if task.sample_weight is None:
            return None
        weights = np.zeros((len(task.rows), task.size))
        np.put_along_axis(weights, task.rows, task.sample_weight, axis=1)
        return torch.as_tensor(weights, device=self.device)

    def _optimizer(self, model: Model) -> "Sgld | torch.optim.Optimizer":
        s = self.settings
        options: dict[str, Any] = {"lr": s.lr, "weight_decay": s.weight_decay, "fused": True}
        if s.sgld:
            return Sgld(model.parameters(), s.lr, s.sgld)
        if s.optimizer in ("adam", "adamw"):
            kind = torch.optim.AdamW if s.optimizer == "adamw" else torch.optim.Adam
            return kind(model.parameters(), **options)
        return torch.optim.SGD(model.parameters(), momentum=s.momentum, **options)

    def _step(
        self, model: Model, optimizer: Any, steps: int, weights: Tensor | None
    ) -> Callable[[Tensor, Tensor, int], None]:
        """A function that takes one step, given its rows, their labels and its number."""
        s = self.settings
        is_scheduled = s.schedule != "constant" or bool(s.warmup)

        def backward(rows: Tensor, y: Tensor) -> None:
            with self._autocast():
                each = None if weights is None else weights.gather(1, rows).flatten()
                mean = self._loss(model(rows).flatten(0, 1), y.flatten(0, 1), weights=each)
                loss = mean * len(rows)  # The sum over copies of each copy's mean loss.
            loss.backward()

        # A graph would skip whatever the user's own code does in Python at each step.
        is_ours = not (s.is_users_module or s.transform)
        is_graphed = self.machine.cuda_graphs and self.device != "cpu" and is_ours
        passes = Graphed(backward, model.parameters()) if is_graphed else backward

        def step(rows: Tensor, y: Tensor, index: int) -> None:
            if isinstance(optimizer, Sgld):
                optimizer.steps = index
            elif is_scheduled:
                optimizer.param_groups[0]["lr"] = s.rate(index, steps)
            optimizer.zero_grad()
            passes(rows, y)
            if s.optimizer == "sgd" and s.momentum:
                _start_momentum(optimizer)
            optimizer.step()

        return step

    def _autocast(self) -> AbstractContextManager[object]:
        kind, enabled = torch.device(self.device).type, self.settings.precision == "bfloat16"
        return torch.autocast(kind, torch.bfloat16, enabled=enabled, cache_enabled=False)


def _new_state(task: Task) -> RunState:
    return RunState([*map(batch_order, task.seeds)], probe_order(task.seeds[0]))


def _start_momentum(optimizer: torch.optim.Optimizer) -> None:
    """Fused SGD fails on a parameter whose first gradient comes later than the others'."""
    for parameter in optimizer.param_groups[0]["params"]:
        if parameter.grad is not None and parameter not in optimizer.state:
            optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter.grad)


def _copy_of(generator: np.random.Generator) -> np.random.Generator:
    return np.random.Generator(copy(generator.bit_generator))


def _outputs_per_row(task: Task) -> int:
    return task.classes * math.prod(task.y.shape[2:])


def _as_output(logits: Tensor, task: Task) -> np.ndarray:
    if task.returns.is_real:
        return (logits if task.y.ndim > 2 else logits.flatten(1)).numpy()
    return (logits.softmax(2) if task.returns.per_class else logits.argmax(2)).numpy()


def training_loss(
    outputs: Tensor, y: Tensor, smoothing: float = 0.0, weights: Tensor | None = None
) -> Tensor:
    """The mean of each row's weighted cross-entropy or, for real targets, squared error."""
    reduction = "mean" if weights is None else "none"
    if y.is_floating_point():
        loss = functional.mse_loss(outputs.view_as(y), y.to(outputs.dtype), reduction=reduction)
    else:
        loss = functional.cross_entropy(outputs, y, label_smoothing=smoothing, reduction=reduction)
    return loss if weights is None else (loss.view(len(y), -1) * weights[:, None]).mean()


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
    """Run the block on one thread, as torch's results change with the count of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


class Sgld:
    """Stochastic gradient Langevin dynamics: W <- W - rate x gradient + deviation x N(0, I)."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, settings: SgldSettings) -> None:
        self.parameters = [p for p in parameters if p.requires_grad]
        self.lr, self.settings, self.steps = lr, settings, 0
        # Noise is drawn flat, then laid out as its parameter is: far faster than a strided draw.
        self.draws = [p.new_empty(p.numel()) for p in self.parameters]
        pairs = zip(self.draws, self.parameters, strict=True)
        self.noise = [draw.as_strided(p.shape, p.stride()) for draw, p in pairs]

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        rate = self.settings.rate(self.lr, self.steps)
        deviation = self.settings.deviation(self.lr, self.steps)
        for draw in self.draws:
            draw.normal_()
        torch._foreach_add_(self.parameters, self.noise, alpha=deviation)
        if gradients := {p: p.grad for p in self.parameters if p.grad is not None}:
            torch._foreach_sub_([*gradients], [*gradients.values()], alpha=rate)
        self.steps += 1


def gradient_variance(
    network: nn.Module, x: Tensor, y: Tensor, loss: Callable[[Tensor, Tensor], Tensor]
) -> float:
    """The sample variance of the per-example gradients, summed over all parameters.

    The SGLD bound needs it. It is taken in evaluation mode, and the modes, statistics and random
    state are left as they were.
    """
    parameters = {name: p.detach() for name, p in network.named_parameters() if p.requires_grad}

    def example_loss(values: dict[str, Tensor], example: Tensor, label: Tensor) -> Tensor:
        return loss(functional_call(network, values, example[None]), label[None])

    gradients = vmap(grad(example_loss), in_dims=(None, 0, 0), randomness="different")
    count = sum(parameter.numel() for parameter in parameters.values())
    chunk = max(FEWEST_EXAMPLES_AT_ONCE, GRADIENT_NUMBERS_AT_ONCE[x.device.type] // count)
    sums = {name: torch.zeros_like(p) for name, p in parameters.items()}
    squares = torch.zeros((), dtype=torch.float64, device=x.device)
    modes = [(layer, layer.training) for layer in network.modules()]
    network.eval()
    with torch.random.fork_rng([x.device] if x.is_cuda else []):
        for examples, labels in zip(x.split(chunk), y.split(chunk), strict=True):
            for name, gradient in gradients(parameters, examples, labels).items():
                sums[name] += gradient.sum(0)
                squares += gradient.square().sum()
    for layer, mode in modes:
        layer.training = mode
    of_mean = torch.stack([total.square().sum() for total in sums.values()]).double().sum() / len(x)
    return max(0.0, (squares - of_mean).item()) / (len(x) - 1)  # The one wait for the device.
