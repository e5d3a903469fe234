"""Run a learner on masks of one supersample, and check what it returns."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fcmi.errors import FcmiError
from fcmi.losses import Output
from fcmi.training.seeding import Seeding
from fcmi.training.task import Learner, Outcome, Task


@dataclass(frozen=True)
class Runner:
    experiment: str
    """Only for error messages."""
    learner: Learner
    classes: int
    output: Output
    seeding: Seeding

    def train(
        self,
        x: np.ndarray,
        y: np.ndarray,
        masks: np.ndarray,
        supersample: int,
        runs: Sequence[int],
        progress: Callable[[float], object] = lambda runs: None,
    ) -> Iterator[np.ndarray]:
        """Yield records, one a run, as the learner finishes them.

        `x` is (pair, side, ...), `y` is (pair, side) and `masks` is (run, pair).
        """
        n = len(y)
        for start in range(0, len(runs), self.learner.together):
            group = slice(start, start + self.learner.together)
            rows = 2 * np.arange(n) + masks[group]
            task = Task(
                x=x.reshape(2 * n, *x.shape[2:]),
                rows=rows,
                y=y.ravel()[rows],
                seeds=[self.seeding.of_run(n, supersample, run) for run in runs[group]],
                runs=runs[group],
                classes=self.classes,
                output=self.output,
                progress=progress,
            )
            started = time.perf_counter()
            try:
                outcome = self.learner(task)
                outputs = _checked(outcome.outputs, task)
            except Exception as error:
                which = ", ".join(map(str, task.runs))
                kind = "" if isinstance(error, FcmiError) else f"raised {type(error).__name__}: "
                raise FcmiError(
                    f"experiment {self.experiment!r}, n = {n}, supersample {supersample}, "
                    f"run {which}: the learner {kind}{error}"
                ) from error
            seconds = (time.perf_counter() - started) / len(rows)
            yield _records(task, Outcome(outputs, outcome.sgld_sum), supersample, seconds)


def _checked(returned: object, task: Task) -> np.ndarray:
    outputs = np.asarray(returned)
    expected = (len(task.x), task.classes) if task.output == "probabilities" else (len(task.x),)
    if outputs.shape[2:] != expected:
        raise FcmiError(f"returned {task.output} of shape {outputs.shape[2:]}, not {expected}")
    if outputs.dtype.kind not in "biuf":
        raise FcmiError(f"returned {task.output} of type {outputs.dtype}, not numbers")
    if not np.isfinite(outputs).all():
        raise FcmiError("returned NaN or infinity")
    if task.output == "values":
        return outputs.astype(np.float64)
    if task.output == "probabilities":
        if outputs.min() < 0 or not np.allclose(outputs.sum(-1), 1, atol=1e-2):
            raise FcmiError("returned probabilities that are negative or do not sum to 1")
        return outputs.astype(np.float32)
    if not np.isin(outputs, np.arange(task.classes)).all():
        raise FcmiError(f"returned labels that are not class indices, 0 to {task.classes - 1}")
    return outputs.astype(np.min_scalar_type(-task.classes))


def _records(task: Task, outcome: Outcome, supersample: int, seconds: float) -> np.ndarray:
    runs, epochs, _, *rest = outcome.outputs.shape
    untracked = np.full((runs, epochs), np.nan)
    fields = {
        "supersample": np.full(runs, supersample),
        "run": np.array(task.runs),
        "seed": np.array(task.seeds),
        "seconds": np.full(runs, seconds),
        "mask": (task.rows % 2).astype(np.int8),
        "output": outcome.outputs.reshape(runs, epochs, -1, 2, *rest),
        "sgld_sum": untracked if outcome.sgld_sum is None else outcome.sgld_sum,
    }
    records = np.empty(runs, [(name, a.dtype, a.shape[1:]) for name, a in fields.items()])
    for name, values in fields.items():
        records[name] = values
    return records
