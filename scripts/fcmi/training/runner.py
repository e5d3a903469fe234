"""Run a learner on masks of one supersample, and check what it returns."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError, described, with_users_frames
from fcmi.files import as_records
from fcmi.losses import Output
from fcmi.training.seeding import Seeding
from fcmi.training.task import Learner, Outcome, Task


@dataclass
class Runner:
    experiment: str
    """Only for error messages."""
    learner: Learner
    output: Output
    seeding: Seeding
    labels: tuple[Label, ...] | None = None
    array_first: bool = False
    _form: str | None = field(default=None, init=False)
    """The form of the inputs that the learner took in its first run."""

    def train(
        self,
        data: Supersamples,
        masks: np.ndarray,
        supersample: int,
        runs: Sequence[int],
        progress: Callable[[float], object] = lambda runs: None,
    ) -> Iterator[np.ndarray]:
        """Yield records, one a run, as the learner finishes them.

        `data` holds the one supersample, and `masks` is (run, pair).
        """
        together = 1 if data.most_rows else self.learner.together  # Groups differ in size.
        for start in range(0, len(runs), together):
            part = slice(start, start + together)
            rows = np.stack([data.training_rows(mask) for mask in masks[part]])
            task = Task(
                x=data.x,
                rows=rows,
                y=data.y[rows],
                seeds=[self.seeding.of_run(data.n, supersample, run) for run in runs[part]],
                runs=runs[part],
                classes=data.classes,
                output=self.output,
                progress=progress,
                labels=self.labels,
                array_first=self.array_first,
            )
            started = time.perf_counter()
            outcome = self._outcome(task, data, supersample)
            seconds = (time.perf_counter() - started) / len(rows)
            yield _records(task, outcome, data, masks[part], supersample, seconds)

    def _outcome(self, task: Task, data: Supersamples, supersample: int) -> Outcome:
        failures: dict[str, Exception] = {}
        for form in self._forms(task, failures):
            try:
                outcome = self.learner(replace(task, form=form))
                outcome = replace(outcome, outputs=_checked(outcome.outputs, task))
            except Exception as error:
                failures[form] = error
            else:
                self._form = form
                return outcome
        where = f"experiment {self.experiment!r}, n = {data.n}, supersample {supersample}"
        message = f"{where}, run {', '.join(map(str, task.runs))}: {_account(failures, data)}"
        raise FcmiError(message) from with_users_frames(next(iter(failures.values())))

    def _forms(self, task: Task, failures: dict[str, Exception]) -> list[str]:
        if self._form is not None or not hasattr(self.learner, "forms"):
            return [self._form or ""]
        try:
            return self.learner.forms(task)
        except Exception as error:
            failures[""] = error
            return []


def _account(failures: dict[str, Exception], data: Supersamples) -> str:
    causes = {form: described(error) for form, error in failures.items()}
    first = next(iter(causes.values()))
    parts = [f"the learner {first}"]
    parts += [f"Given {form}, it {cause}" for form, cause in causes.items() if cause != first]
    if data.gaps:
        parts.append(f"Note that {missing_values(data.gaps)}")
    return ". ".join(part.rstrip(".") for part in parts)


def missing_values(gaps: Sequence[str]) -> str:
    columns = ", ".join(gaps[:10]) + (", ..." if len(gaps) > 10 else "")
    return (
        f"the data has missing values in column {columns}. Fill them, put an imputer such as "
        "sklearn.impute.SimpleImputer first in a pipeline, or leave the column out"
    )


def _checked(returned: object, task: Task) -> np.ndarray:
    outputs = np.asarray(returned)
    expected = (task.size, task.classes) if task.output == "probabilities" else (task.size,)
    if outputs.shape[2:] == (*expected, 1):
        outputs = outputs[..., 0]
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


def _records(
    task: Task,
    outcome: Outcome,
    data: Supersamples,
    masks: np.ndarray,
    supersample: int,
    seconds: float,
) -> np.ndarray:
    """`output` is (epoch, pair, side, ...). With groups it is (epoch, row, ...), padded with 0."""
    runs, epochs, rows, *rest = outcome.outputs.shape
    if data.most_rows:
        outputs = np.zeros((runs, epochs, data.most_rows, *rest), outcome.outputs.dtype)
        outputs[:, :, :rows] = outcome.outputs
    else:
        outputs = outcome.outputs.reshape(runs, epochs, -1, 2, *rest)
    # The SGLD bound is about changing one row, so it says nothing of groups.
    is_tracked = outcome.sgld_sum is not None and not data.most_rows
    fields = {
        "supersample": np.full(runs, supersample),
        "run": np.array(task.runs),
        "seed": np.array(task.seeds),
        "seconds": np.full(runs, seconds),
        "mask": masks.astype(np.int8),
        "output": outputs,
        "sgld_sum": np.asarray(outcome.sgld_sum) if is_tracked else np.full((runs, epochs), np.nan),
    }
    if outcome.epochs:
        fields["epoch"] = np.tile(outcome.epochs, (runs, 1))
    return as_records(fields)
