"""Softmax regression by full-batch descent, the learner of Wang and Mao's Gaussian figures."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.records import Count, Positive, Record
from fcmi.learners.base import Cost, Learner, LearnerSettings, Machine, Outcome, Problem, Task

if TYPE_CHECKING:
    from torch import Tensor


class Descent(Record):
    lr: Positive = 0.01
    """The learning rate."""
    steps: Count = 500
    """The most steps."""
    stop_at: Positive = 0.99
    """The training accuracy that ends a run."""


class LinearSettings(LearnerSettings):
    key = "linear"
    revision = 1
    predicts_likeliest = has_logits = True

    linear: Descent
    """Softmax regression by full-batch gradient descent."""

    def build(self, machine: Machine) -> Learner:
        return LinearSoftmax(self.linear.lr, self.linear.steps, self.linear.stop_at)

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if problem.output.is_real:
            raise FcmiError("`linear` predicts classes, but the loss needs real targets")

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        return Cost(6e-9 * n * self.linear.steps * problem.classes)


@dataclass(frozen=True)
class LinearSoftmax(Learner):
    """Fits many runs as one tensor, by gradient descent on the mean cross-entropy.

    A run stops after the step before which its training accuracy was `stop_at` or more.
    """

    lr: float
    steps: int
    stop_at: float
    together = 100

    def __call__(self, task: Task) -> Outcome:
        logits = self.fit(task) @ _with_ones(task.x).T
        task.progress(len(task.seeds))
        outputs = logits.softmax(1).mT if task.returns.per_class else logits.argmax(1)
        if not logits.isfinite().all():
            raise FloatingPointError("gradient descent diverged")
        return Outcome(outputs.numpy()[:, None], logits=logits.mT.numpy()[:, None])

    def fit(self, task: Task) -> "Tensor":
        """The weights (run, class, feature + 1), with the bias last.

        In float64, so that rounding, which may vary with the number of runs, moves no prediction.
        """
        import torch

        x = _with_ones(task.x)[task.rows]
        x_transposed, y = x.mT.contiguous(), torch.as_tensor(task.y)[:, None]
        n, features = x.shape[1], x.shape[2] - 1
        weights = torch.stack(
            [_initial_weights(task.classes, features, seed) for seed in task.seeds]
        )
        target = torch.zeros(len(x), task.classes, n, dtype=x.dtype).scatter_(1, y, 1.0) @ x
        final, running = weights.clone(), torch.arange(len(x))
        for _ in range(self.steps):
            logits = weights @ x_transposed
            logits -= logits.amax(1, keepdim=True)
            stopped = (logits.gather(1, y) == 0).sum((1, 2), dtype=x.dtype) / n >= self.stop_at
            probabilities = logits.exp_()
            probabilities *= probabilities.sum(1, keepdim=True).reciprocal_()
            weights.sub_(probabilities @ x - target, alpha=self.lr / n)
            if stopped.any():
                final[running] = weights
                weights, x, x_transposed, y, target, running = (
                    tensor[~stopped] for tensor in (weights, x, x_transposed, y, target, running)
                )
                if not len(running):
                    break
        final[running] = weights
        return final


def _with_ones(x: np.ndarray) -> "Tensor":
    """The flat inputs with a last column of ones, for the bias."""
    import torch

    flat = torch.tensor(x, dtype=torch.float64).reshape(len(x), -1)
    return torch.nn.functional.pad(flat, (0, 1), value=1.0)


def _initial_weights(classes: int, features: int, seed: int) -> "Tensor":
    """The weights that `torch.nn.Linear` draws after `torch.manual_seed(seed)`."""
    import torch

    generator, limit = torch.Generator().manual_seed(seed), features**-0.5
    weight = torch.empty(classes, features).uniform_(-limit, limit, generator=generator)
    bias = torch.empty(classes, 1).uniform_(-limit, limit, generator=generator)
    return torch.cat([weight, bias], dim=1).double()
