"""One training job: fill a run file with the runs that it lacks."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from warnings import warn

import numpy as np
from tqdm import tqdm

from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError, named_failures
from fcmi.files import read_cache
from fcmi.pretrained.weights import fetched_commit
from fcmi.runs.borrowing import borrow
from fcmi.runs.devices import claim_device
from fcmi.runs.draws import read_supersamples
from fcmi.runs.legacy.files import claim_folder
from fcmi.runs.requeue import TimeLimit
from fcmi.runs.runfiles import RunFile, check_same_commit, remarks_on, stamped
from fcmi.runs.settings import BlockSettings, Placement, Training
from fcmi.runs.userfiles import UserFiles
from fcmi.training.forms import Agreement
from fcmi.training.numerics import Numerics, gpu_numerics
from fcmi.training.options import TrainerOptions
from fcmi.training.repairs import repairs_of
from fcmi.training.runner import Runner
from fcmi.training.seeding import Seeding
from fcmi.training.task import Machine

PROGRESS_EVERY_SECONDS = 60
Train = Callable[..., Iterator[np.ndarray]]
"""Takes the arguments of `Runner.train`."""


@dataclass(frozen=True)
class Job:
    """All that is needed to train runs, in the workflow or from `fcmi.measure`."""

    experiment: str
    """Only for messages."""
    training: Training
    files: UserFiles
    placement: Placement
    weights: Path | None = None
    labels: Sequence[Label] = ()
    agreement: Agreement = field(default_factory=Agreement)
    is_keyed: bool = True
    """Whether its runs are kept, so that code which their key misses is worth a warning."""

    @classmethod
    def planned(
        cls, experiment: str, settings: BlockSettings, placement: Placement, weights: Path | None
    ) -> "Job":
        """A job of the workflow, once it is sure that the learner is the one that was planned."""
        training, files = settings.training, UserFiles.of(settings.training.learner)
        if files.fingerprint != settings.user_files:
            raise FcmiError(
                f"the code of {experiment!r} changed after this run began. Run it again"
            )
        if not settings.is_inspected:
            with files.in_force(print), named_failures():
                repairs = repairs_of(training.learner, settings.labels)
            if repairs != training.corrections:
                raise FcmiError(
                    f"the learner of {experiment!r} names labels or has seeds of its own, which "
                    "fcmi must see when it plans. Install what the learner imports beside "
                    "Snakemake too"
                )
        return cls(experiment, training, files, placement, weights, settings.labels)

    def runner(self, device: str = "cpu") -> Runner:
        training, placement = self.training, self.placement
        weights = str(self.weights) if self.weights else None
        machine = Machine(device, placement.cuda_graphs, weights, placement.jobs_per_gpu)
        return Runner(
            self.experiment,
            training.learner.build(machine),
            training.output,
            Seeding(training.seed, training.seeding),
            self.labels,
            training.array_first,
            training.scores,
            self.agreement,
        )

    def poorest_run(
        self, runs: Iterable[tuple[int, int, Supersamples, np.ndarray]]
    ) -> tuple[int, int] | None:
        """The run that is likeliest to fail for rare classes, if any may. It is trained first.

        Each is given by its supersample's number, its own, its supersample and its mask.
        """
        poor = []
        with self.files.in_force(lambda warning: None), named_failures():
            may_fail_on = getattr(self.runner().learner, "may_fail_on", lambda counts: False)
            for number, run, sample, mask in runs:
                if sample.classes > 1:
                    counts = np.bincount(sample.y[sample.training_rows(mask)], None, sample.classes)
                    if may_fail_on(counts):
                        poor.append(
                            (np.count_nonzero(counts), counts[counts > 0].min(), number, run)
                        )
        return min(poor)[2:] if poor else None

    @contextmanager
    def started(self, warn: Callable[[str], object] = warn) -> Iterator[Train]:
        """`Runner.train` on a claimed device, with each record stamped with how it was made."""
        learner, placement = self.training.learner, self.placement
        choice = placement.device if learner.uses_gpu else "cpu"
        commit = fetched_commit(self.weights) if self.weights else None
        tf32 = isinstance(learner, TrainerOptions) and learner.precision == "tf32"
        place = placed(choice, placement.jobs_per_gpu, tf32, self.training.seeding == "fixed", warn)
        unwatched = warn if self.is_keyed else lambda text: None
        with place as (device, model, numerics), self.files.in_force(unwatched):
            runner = self.runner(device)

            def train(*arguments: Any) -> Iterator[np.ndarray]:
                for records in runner.train(*arguments):
                    self.files.check_unchanged()
                    details = runner.used | (vars(numerics) if numerics else {})
                    yield stamped(
                        records, model, details | ({"weights_commit": commit} if commit else {})
                    )

            yield train


@contextmanager
def placed(
    choice: str,
    jobs_per_gpu: int,
    tf32: bool = False,
    deterministic: bool = False,
    warn: Callable[[str], object] = warn,
) -> Iterator[tuple[str, str, Numerics | None]]:
    """torch's name for a device that works, its model and, for a GPU, how it is set to compute."""
    with claim_device(choice, jobs_per_gpu) as (device, model), ExitStack() as stack:
        numerics = (
            None
            if device == "cpu"
            else stack.enter_context(gpu_numerics(tf32, deterministic, warn))
        )
        yield device, model, numerics


def train_block(job: Job, supersamples: Path, masks: Path, output: Path) -> None:
    """Progress goes to standard output once a minute, and a line for each run to standard error."""
    draw, data = read_cache(masks), read_supersamples([supersamples], inputs=True)
    numbers, runs = (range(draw[key][0], draw[key][-1] + 1) for key in ("supersample", "run"))
    labelled = {k: replace(data, x=None).one(k - numbers.start) for k in numbers}
    file, folder = RunFile(output, numbers, runs, job.training.to_json()), output.parents[1]
    borrow(file, job.training, labelled.__getitem__)
    missing = {number: file.missing(number) for number in numbers}
    left = sum(map(len, missing.values()))
    print(f"{left} of {len(numbers) * len(runs)} runs are left to train", file=sys.stderr)
    if job.files.hashes:
        claim_folder(folder, job.files.fingerprint)
    if not left:
        file.finish()
        return
    if job.weights:
        check_same_commit(folder, fetched_commit(job.weights))

    def mask_of(number: int, run: int) -> np.ndarray:
        return draw["mask"][number - numbers.start, run - runs.start]

    order = list(missing.items())
    each = ((k, run, labelled[k], mask_of(k, run)) for k in numbers for run in missing[k])
    if first := job.poorest_run(each):
        missing[first[0]].remove(first[1])
        order.insert(0, (first[0], [first[1]]))
    with (
        replace(job, agreement=Agreement.within(folder)).started(_warn) as train,
        _progress_bar(f"{job.experiment} n={data.n} {output.stem}", left) as bar,
        file.saved_on_error(),
    ):
        limit = TimeLimit() if job.placement.requeue else None
        for number, wanted in order:
            sample = data.one(number - numbers.start)
            coins = np.array([mask_of(number, run) for run in wanted])
            for records in train(sample, coins, number, wanted, bar.update):
                file.add(records)
                done, seconds = records["run"].tolist(), records["seconds"].sum()
                print(f"supersample {number}, run {done}: {seconds:.2f} s", file=sys.stderr)
                for remark in sorted(remarks_on(records)) if (number, done[0]) == (0, 0) else ():
                    _warn(f"{job.experiment}: {remark}")
                left -= len(done)
                if left and limit and not limit.allows_another():
                    file.save()
                    limit.requeue()
    file.finish()


def _warn(text: str) -> None:
    print(f"warning: {text}")


def _progress_bar(title: str, total: int) -> "tqdm[Any]":
    return tqdm(
        desc=title,
        total=total,
        file=sys.stdout,
        delay=PROGRESS_EVERY_SECONDS,
        mininterval=PROGRESS_EVERY_SECONDS,
        maxinterval=float("inf"),
        bar_format="{desc}: {n:.1f} of {total} runs, {remaining} left\n",
    )
