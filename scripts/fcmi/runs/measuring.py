"""Train the runs of `fcmi.measure`: in this process or in several, and with or without a cache."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed

from fcmi.data.sampling import draw_masks
from fcmi.data.settings import Location
from fcmi.data.supersamples import Supersamples
from fcmi.errors import described
from fcmi.pretrained.weights import fetched_commit, prepare_weights
from fcmi.runs.block import Job, Train
from fcmi.runs.borrowing import borrow
from fcmi.runs.cache import Cache
from fcmi.runs.runfiles import RunFile, check_same_commit
from fcmi.runs.workers import packed, unpacked
from fcmi.training.forms import Agreement

MASKS_PER_TASK = 10


@dataclass(frozen=True)
class Block:
    """Some runs on one supersample."""

    sample: Supersamples
    number: int
    runs: range
    done: Collection[int] = ()
    """Those that another block gives."""

    def records(self, job: Job, train: Train, cache: Cache | None) -> Iterator[np.ndarray]:
        """As they are found in the cache, or finished."""
        wanted = [run for run in self.runs if run not in self.done]
        if not cache:
            yield from train(self.sample, self.masks(job, wanted), self.number, wanted)
            return
        name = f"n{self.sample.n}/s{self.number}-{self.number}_r{self.runs[0]}-{self.runs[-1]}.npz"
        file = RunFile(cache.folder / name, range(self.number, self.number + 1), self.runs, "")
        borrow(file, cache.training, lambda number: self.sample)
        missing = file.missing(self.number)
        yield from (file.records[self.number, run] for run in wanted if run not in missing)
        if missing:
            cache.prepare()
            with file.saved_on_error():
                for records in train(self.sample, self.masks(job, missing), self.number, missing):
                    file.add(records)
                    yield records
            file.finish()

    def masks(self, job: Job, runs: Collection[int]) -> np.ndarray:
        return draw_masks(self.sample.n, job.training.seed, self.number, runs)


@contextmanager
def prepared(job: Job, cache: Cache | None) -> Iterator[Job]:
    """With its weights, and a file for its form. Downloads go where torch keeps its own."""
    with TemporaryDirectory() as temporary:
        agreement = Agreement.within(cache.folder if cache else Path(temporary))
        job = replace(job, agreement=agreement, is_keyed=cache is not None)
        if weights := job.training.learner.pretrained():
            from torch.hub import get_dir

            job = replace(job, weights=(file := Path(temporary, "weights.safetensors")))
            prepare_weights(weights, Location(data_dir=f"{get_dir()}/checkpoints"), file)
            if cache:
                check_same_commit(cache.folder, fetched_commit(file))
        yield job


def measured_runs(
    job: Job,
    samples: list[Supersamples],
    masks: int,
    jobs: int,
    cache: Cache | None,
    modules: Collection[str],
    warn: Callable[[str], object],
) -> Iterator[np.ndarray]:
    """Each run's record, once. `modules` are the user's that other processes must be sent."""
    blocks = [Block(sample, number, range(masks)) for number, sample in enumerate(samples)]
    parcel = None if jobs == 1 else _parcel(job, modules, warn)
    first = job.poorest_run(
        (block.number, run, block.sample, mask)
        for block in blocks
        for run, mask in enumerate(block.masks(job, block.runs))
    )
    if parcel and not first and _is_undecided(job, blocks[0]):
        first = 0, 0  # It chooses the form, whichever process would have been the quickest.
    here = [] if parcel else blocks
    if first:
        number, run = first
        alone = replace(blocks[number], runs=range(run, run + 1))
        blocks[number] = replace(blocks[number], done=[run])
        here = [alone, *here]
    if here:
        with job.started(warn) as train:
            for block in here:
                yield from block.records(job, train, cache)
    if parcel:
        tasks = (
            delayed(_in_a_worker)(
                parcel, replace(block, runs=block.runs[start:][:MASKS_PER_TASK]), cache
            )
            for block in blocks
            for start in range(0, masks, MASKS_PER_TASK)
        )
        for parts in Parallel(jobs, return_as="generator_unordered")(tasks):
            yield from parts


def _parcel(job: Job, modules: Collection[str], warn: Callable[[str], object]) -> bytes | None:
    try:
        return packed(job, modules)
    except Exception as error:
        warn(f"all runs are trained in this process, as sending the learner on {described(error)}")
        return None


def _is_undecided(job: Job, block: Block) -> bool:
    if job.agreement.form():
        return False
    with job.files.in_force(lambda warning: None):
        runner = job.runner()
        return len(runner.forms(runner.task(block.sample, block.masks(job, [0]), 0, [0]))) > 1


def _in_a_worker(parcel: bytes, block: Block, cache: Cache | None) -> list[np.ndarray]:
    with unpacked(parcel) as job, job.started() as train:
        return list(block.records(job, train, cache))
