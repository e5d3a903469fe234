"""Linear softmax by full-batch gradient descent, with all runs fitted as one tensor."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fcmi.training.task import Outcome, Task


@dataclass(frozen=True)
class LinearSoftmax:
    """A run stops after the step before which its training accuracy was `stop_at` or more."""

    lr: float
    steps: int
    stop_at: float
    together: int = 100

    def __call__(self, task: Task) -> Outcome:
        logits = self.fit(task) @ _with_ones(task.x).T
        task.progress(len(task.seeds))
        outputs = logits.softmax(1).mT if task.returns.per_class else logits.argmax(1)
        if not logits.isfinite().all():
            raise FloatingPointError("gradient descent diverged")
        return Outcome(outputs.numpy()[:, None], logits=logits.mT.numpy()[:, None])

    def fit(self, task: Task) -> Tensor:
        """The weights (run, class, feature + 1), with the bias last.

        In float64, so that rounding, which may vary with the number of runs, moves no prediction.
        """
        x = _with_ones(task.x)[task.rows]
        x_transposed, y = x.mT.contiguous(), torch.as_tensor(task.y)[:, None]
        n, features = x.shape[1], x.shape[2] - 1
        weights = torch.stack([_initial(task.classes, features, seed) for seed in task.seeds])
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


def _with_ones(x: np.ndarray) -> Tensor:
    flat = torch.tensor(x, dtype=torch.float64).reshape(len(x), -1)
    return torch.nn.functional.pad(flat, (0, 1), value=1.0)


def _initial(classes: int, features: int, seed: int) -> Tensor:
    """What `torch.nn.Linear` draws after `torch.manual_seed(seed)`."""
    generator, limit = torch.Generator().manual_seed(seed), features**-0.5
    weight = torch.empty(classes, features).uniform_(-limit, limit, generator=generator)
    bias = torch.empty(classes, 1).uniform_(-limit, limit, generator=generator)
    return torch.cat([weight, bias], dim=1).double()
