"""An experiment from Python, without Snakemake. It draws and trains as the workflow does."""

import json
import os
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from tqdm.auto import tqdm

from fcmi.data.arrays import one_for_each, pool_from_arrays
from fcmi.data.pool import Label, Pool, checksum_of
from fcmi.data.rows import as_numbers, form_of, is_frame, is_numbers, is_pandas, shape_of
from fcmi.data.sampling import draw_masks
from fcmi.data.supersamples import Supersamples, from_pool
from fcmi.errors import FcmiError, about, named_failures
from fcmi.records import Json, Size
from fcmi.runs import keys
from fcmi.runs.block import Job
from fcmi.runs.measuring import cache_folder, measured_runs, with_weights
from fcmi.runs.merge import build_store
from fcmi.runs.objects import shown_loss, shown_params, split_learner, split_loss
from fcmi.runs.scoring import Scorer
from fcmi.runs.settings import Device, Placement, ProtocolSettings, SupersampleCount, Training
from fcmi.runs.userfiles import UserFiles
from fcmi.store import new_store
from fcmi.training.kinds import AnyLearner
from fcmi.training.kinds.base import Corrections, LearnerSettings, Problem
from fcmi.training.seeding import Seeding
from fcmi.validation import validated

LARGEST_POOL = 10**8


class Sample(ProtocolSettings):
    n: Size
    supersamples: SupersampleCount


class Measurement(Sample):
    learner: AnyLearner
    device: Device
    jobs: int | None
    as_frame: bool | None
    progress: bool | None

    def __post_init__(self) -> None:
        if self.jobs == 0:
            raise ValueError("jobs: give 1 or more, or -1 for one process a core")


def measure(
    learner: Any,
    x: Any,
    y: Any,
    *,
    n: int,
    supersamples: int = 5,
    masks: int = 30,
    seed: int = 0,
    loss: Any = "zero_one",
    seeding: str = "per_run",
    groups: Any = None,
    as_frame: bool | None = None,
    cache: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    device: str = "auto",
    progress: bool = True,
) -> xr.Dataset:
    """Train `learner` supersamples x masks times, and return the store for `fcmi.bounds`.

    Args:
        learner: A scikit-learn estimator; a function `(x_train, y_train, x, seed)` that returns
            its predictions on `x`; or a learner's settings as in a config, in which `module`,
            `estimator`, `function` and `transform` may be objects.
        x: The pool's inputs, a row for each example: an array, a DataFrame, a sparse matrix or a
            list. The learner gets rows of the same type.
        y: Its labels, numbers or text; real targets for the losses `absolute` and `squared`.
        n: The size of a training set. The pool needs 2n examples.
        supersamples: How many times to draw n pairs.
        masks: How many runs to train on each supersample.
        seed: Decides the supersamples, the masks and each run's seed.
        loss: A name; a function `(predictions, y)` that returns a loss in [0, 1] for each row; or
            a loss's settings as in a config.
        seeding: "per_run", or "fixed" for one seed in all runs.
        groups: The patient, speaker or user of each row. A group is then one example.
        as_frame: For a DataFrame of numbers alone, which a function gets as an array unless it
            fails on that. True gives it the DataFrame, and False gives any learner an array.
        cache: A folder that keeps finished runs, so that a repeated call trains only new ones.
        jobs: How many processes train; -1 for one a core. The store does not depend on it.
        device: For torch modules: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar.
    """
    named, objects = split_learner(learner)
    named_loss, loss_objects = split_loss(loss, learner, one_for_each(y, "labels"))
    sizes = {"n": n, "supersamples": supersamples, "masks": masks, "seed": seed}
    choices: Json = {"seeding": seeding, "device": device, "jobs": jobs, "as_frame": as_frame}
    choices["progress"] = progress
    settings = validated(Measurement, sizes | choices | {"learner": named, "loss": named_loss})
    live = replace(settings.learner, **objects)
    real = settings.loss.needs == "values"
    pool = pool_from_arrays(x, y, real, groups)
    checksums = {
        "inputs_checksum": checksum_of(pool.x),
        "labels_checksum": checksum_of(pool.y, pool.names),
    }
    pool = _pool_for(live, pool, settings.as_frame)
    labels = _labels_as_given(pool, y)
    files = UserFiles.of(settings.learner)
    with files.in_force(lambda warning: None), named_failures():
        corrections, is_pairwise = live.corrections(labels), live.is_pairwise()
    data = from_pool(pool, settings.n, settings.seed, range(settings.supersamples))
    samples = [_sample(pool, data, index, is_pairwise) for index in range(settings.supersamples)]
    data = replace(data, x=None)
    training = _training(settings, data, files, corrections, _is_array_first(pool, settings))
    folder = None if cache is None else cache_folder(cache, training, objects, files, settings.n)
    job = Job("measure", replace(training, learner=live), files, Placement(device=settings.device))
    shown = replace(settings.learner, **shown_params(objects))
    protocol = replace(settings, loss=shown_loss(settings.loss, loss_objects))
    description = protocol.described(shown, settings.n, training.code, labels)
    description = replace(description, loss=replace(settings.loss, **loss_objects))
    scorer, parts = Scorer(description.loss, labels), []
    with (
        with_weights(job, folder) as job,
        tqdm(total=len(samples) * settings.masks, unit="run", disable=not progress) as bar,
    ):
        for part in measured_runs(job, samples, settings.masks, settings.jobs or 1, folder):
            if settings.loss.function:  # A fault in it should not wait for the last run.
                scorer.scored(part, samples, with_losses=True)
            parts.append(part)
            bar.update(len(part))
    return build_store(parts, data, description).assign_attrs(checksums)


def draw(
    y: Any, *, n: int, supersamples: int = 5, masks: int = 30, seed: int = 0, groups: Any = None
) -> xr.Dataset:
    """Supersamples and masks for training elsewhere: a store that lacks only `prediction`.

    `y` holds the pool's labels. Given just the pool's size, the store has no `label`. With `groups`
    it has `group` in its place, and lacks `loss`: the mean over each group's rows.
    """
    sizes = validated(Sample, {"n": n, "supersamples": supersamples, "masks": masks, "seed": seed})
    n, seed, numbers, runs = sizes.n, sizes.seed, range(sizes.supersamples), range(sizes.masks)
    is_labelled = isinstance(y, bool) or not isinstance(y, int | np.integer)
    if not (is_labelled or 0 < y <= LARGEST_POOL):
        raise FcmiError(f"the pool's size is {y}; it must be from 1 to 100 million")
    rows = np.zeros(len(one_for_each(y, "labels")) if is_labelled else y, bool)
    pool = pool_from_arrays(rows, y if is_labelled else rows, not is_labelled, groups)
    data = from_pool(pool, n, seed, numbers)
    is_labelled &= not data.most_rows
    store = new_store(
        mask=[draw_masks(n, seed, number, runs) for number in numbers],
        example=data.example,
        seed=[[Seeding(seed).of_run(n, number, run) for run in runs] for number in numbers],
        label=data.y.reshape(data.sizes.shape) if is_labelled else None,
        group=data.group,
    )
    if is_labelled:
        store["label"].attrs["classes"] = json.dumps(pool.names.tolist())
    return store.assign_attrs(seed=str(seed))


def _pool_for(learner: LearnerSettings, pool: Pool, as_frame: bool | None) -> Pool:
    """With the inputs as numbers, if that is what the learner takes, and checked against it."""
    if learner.needs_numbers or as_frame is False:
        numbers = as_numbers(pool.x)
        if numbers is None and as_frame is False and is_frame(pool.x):
            raise FcmiError("as_frame is False, but some columns are not numbers")
        pool = pool if numbers is None else replace(pool, x=numbers)
    real = not len(pool.names)
    with about("learner"):
        learner.check(Problem(shape_of(pool.x)[1:], pool.classes, real, form_of(pool.x), pool.gaps))
    return pool


def _labels_as_given(pool: Pool, y: Any) -> tuple[Label, ...]:
    if not len(pool.names):
        return ()
    first = one_for_each(y, "labels")[np.unique(pool.y, return_index=True)[1]].tolist()
    return tuple(
        label if type(label) in (str, bool) else own
        for label, own in zip(first, pool.labels, strict=True)
    )


def _is_array_first(pool: Pool, settings: Measurement) -> bool:
    if settings.as_frame or not is_frame(pool.x):
        return False
    if is_pandas(pool.x):
        return all(dtype.kind in "biuf" for dtype in pool.x.dtypes)
    return is_numbers(np.asarray(pool.x))


def _sample(pool: Pool, data: Supersamples, index: int, is_pairwise: bool) -> Supersamples:
    """One supersample. A kernel or a distance matrix keeps only the columns of its own rows."""
    sample = data.one(index)
    if not is_pairwise or data.example is None:
        return sample
    if shape_of(pool.x) != (len(pool.y),) * 2:
        raise FcmiError(f"the estimator takes a square matrix, not one of shape {shape_of(pool.x)}")
    rows = pool.rows_of(data.example[index].ravel())
    return replace(sample, x=sample.x.iloc[:, rows] if is_pandas(sample.x) else sample.x[:, rows])


def _training(
    settings: Measurement,
    data: Supersamples,
    files: UserFiles,
    corrections: Corrections,
    array_first: bool,
) -> Training:
    return Training(
        draw=keys.draw_key(data.checksum[:16], settings.seed),
        learner=keys.with_weights_key(settings.learner),
        output=settings.loss.needs,
        seed=settings.seed,
        seeding=settings.seeding,
        code=keys.code_key(settings.learner, files.hashes),
        corrections=corrections,
        array_first=array_first,
    )
