"""Run a learner on masks of one supersample, and check what it returns."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fcmi.data.pool import Label
from fcmi.data.rows import missing_values
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError, described, named_failures, with_users_frames
from fcmi.files import as_records
from fcmi.outputs import OutputName, true_class_logit
from fcmi.records import Json
from fcmi.training.forms import Agreement, Form
from fcmi.training.seeding import Seeding
from fcmi.training.task import Learner, Outcome, Task


@dataclass
class Runner:
    experiment: str
    """Only for error messages."""
    learner: Learner
    output: OutputName
    seeding: Seeding
    labels: Sequence[Label] = ()
    array_first: bool = False
    scores: bool = False
    agreement: Agreement = field(default_factory=Agreement)
    used: Json = field(default_factory=dict, init=False)
    """The form and the remarks of the latest runs, for their records."""
    _form: Form | None = field(default=None, init=False)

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
        together = 1 if data.is_grouped else self.learner.together  # Groups differ in size.
        for start in range(0, len(runs), together):
            part = slice(start, start + together)
            task = replace(self.task(data, masks[part], supersample, runs[part]), progress=progress)
            started = time.perf_counter()
            try:
                outcome = self._outcome(task)
            except FcmiError as error:
                where = f"experiment {self.experiment!r}, n = {data.n}, supersample {supersample}"
                where += f", run {', '.join(map(str, task.runs))}"
                causes = ". ".join([str(error), *self._likely_causes(task, data)])
                raise FcmiError(f"{where}: {causes}") from error.__cause__
            seconds = (time.perf_counter() - started) / len(task.runs)
            yield _records(task, outcome, data, masks[part], supersample, seconds)

    def task(
        self, data: Supersamples, masks: np.ndarray, supersample: int, runs: Sequence[int]
    ) -> Task:
        rows = np.stack([data.training_rows(mask) for mask in masks])
        return Task(
            x=data.x,
            rows=rows,
            y=data.y[rows],
            seeds=[self.seeding.of_run(data.n, supersample, run) for run in runs],
            runs=runs,
            classes=data.classes,
            output=self.output,
            scores=self.scores,
            labels=self.labels,
            sample_weight=None if data.sample_weight is None else data.sample_weight[rows],
            groups=None if data.group is None else data.group.ravel().repeat(data.sizes.ravel()),
            pool_rows=data.pool_rows,
            rows_in_pool=data.rows_in_pool,
            array_first=self.array_first,
        )

    def forms(self, task: Task) -> list[Form]:
        with named_failures():
            return self.learner.forms(task) if hasattr(self.learner, "forms") else [Form()]

    def _outcome(self, task: Task) -> Outcome:
        if self._form is None:
            forms = self.forms(task)
            self._form = forms[0] if len(forms) == 1 else self.agreement.form()
        if self._form is None:
            form, outcome = self._first_that_works(task, forms)
            self._form = self.agreement.propose(form)
            if self._form == form:
                return outcome
        try:
            return self._attempt(task, self._form)
        except Exception as error:
            message = f"the learner {described(error)}".rstrip(".")
            if len(self.forms(task)) > 1:
                message += f". It was given {self._form}, as in the study's first run. Its "
                message += "`inputs` and `labels` can choose otherwise"
            raise FcmiError(message) from with_users_frames(error)

    def _first_that_works(self, task: Task, forms: list[Form]) -> tuple[Form, Outcome]:
        """A form is passed over only for an error that comes twice, and is not the machine's."""
        failures: dict[Form, Exception] = {}
        for form in forms:
            earlier = type(failures[forms[0]]).__name__ if failures else None
            for _ in range(2):
                try:
                    return (form := replace(form, after=earlier)), self._attempt(task, form)
                except Exception as error:
                    failures[form] = error
                    if _is_the_machines(error):
                        raise _none_worked(failures) from with_users_frames(error)
        raise _none_worked(failures) from with_users_frames(failures[forms[0]])

    def _attempt(self, task: Task, form: Form) -> Outcome:
        outcome = self.learner(replace(task, form=form))
        outputs = np.asarray(outcome.outputs)
        if outputs.shape[2:] == (*task.shape, 1):
            outputs = outputs[..., 0]
        if outputs.shape[2:] != task.shape:
            found = outputs.shape[2:]
            raise FcmiError(f"returned {task.output} of shape {found}, not {task.shape}")
        if task.scores and outcome.logits is None:
            raise FcmiError("returned classes, but `scores` needs probabilities, (row, class)")
        self.used = {"form": form.plain(), "remarks": [remark.name for remark in outcome.remarks]}
        return replace(outcome, outputs=task.returns.checked(outputs, task.classes))

    def _likely_causes(self, task: Task, data: Supersamples) -> Iterator[str]:
        if data.gaps:
            yield f"Note that {missing_values(data.gaps)}"
        if task.classes > 1 and hasattr(self.learner, "may_fail_on"):
            counts = np.bincount(task.y[0], minlength=task.classes)
            if not counts.all() or self.learner.may_fail_on(counts):
                rarest = (task.labels or range(task.classes))[int(counts.argmin())]
                yield (
                    f"This training set has {counts.min() or 'no'} rows of the class {rarest!r}: "
                    "if the learner needs more, use a larger n, or leave out the rare classes"
                )


def _is_the_machines(error: Exception) -> bool:
    of_a_gpu = getattr(sys.modules.get("torch"), "OutOfMemoryError", MemoryError)
    return any(isinstance(e, (MemoryError, OSError, of_a_gpu)) for e in (error, error.__context__))


def _none_worked(failures: dict[Form, Exception]) -> FcmiError:
    forms_by_cause: dict[str, Form] = {}
    for form, error in failures.items():
        forms_by_cause.setdefault(described(error).rstrip("."), form)
    (first, _), *others = forms_by_cause.items()
    parts = [f"the learner {first}", *(f"Given {form}, it {cause}" for cause, form in others)]
    return FcmiError(". ".join(parts))


def _records(
    task: Task,
    outcome: Outcome,
    data: Supersamples,
    masks: np.ndarray,
    supersample: int,
    seconds: float,
) -> np.ndarray:
    """`output` and `score` are laid out by `Supersamples.by_example`."""
    runs, epochs = outcome.outputs.shape[:2]
    # The SGLD bound is about changing one row, so it says nothing of groups.
    is_tracked = outcome.sgld_sum is not None and not data.is_grouped
    fields = {
        "supersample": np.full(runs, supersample),
        "run": np.array(task.runs),
        "seed": np.array(task.seeds),
        "seconds": np.full(runs, seconds),
        "mask": masks.astype(np.int8),
        "output": data.by_example(outcome.outputs),
        "sgld_sum": np.asarray(outcome.sgld_sum) if is_tracked else np.full((runs, epochs), np.nan),
    }
    if outcome.epochs:
        fields["epoch"] = np.tile(outcome.epochs, (runs, 1))
    if task.scores:
        fields["score"] = data.by_example(true_class_logit(np.asarray(outcome.logits), data.y))
    return as_records(fields)
