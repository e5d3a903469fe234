"""An experiment from Python, without Snakemake. It draws and trains as the workflow does."""

import inspect
import json
import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from tqdm.auto import tqdm

from fcmi.data.arrays import labels_in, one_for_each, pool_from_arrays
from fcmi.data.libraries import inputs_and_labels
from fcmi.data.pool import Label, checksum_of
from fcmi.data.sampling import draw_masks
from fcmi.data.supersamples import Supersamples, from_pool
from fcmi.errors import PACKAGE, FcmiError, named_failures, naming_missing_packages
from fcmi.records import Json, Size
from fcmi.runs import keys
from fcmi.runs.block import Job
from fcmi.runs.cache import LiveCode
from fcmi.runs.given import is_frame_of_numbers, labels_as_given, pool_for, pool_of
from fcmi.runs.legacy.bytes import clear_of_truncated_runs
from fcmi.runs.measuring import measured_runs, prepared
from fcmi.runs.merge import build_store
from fcmi.runs.objects import shown_loss, shown_params, split_learner, split_loss
from fcmi.runs.runfiles import remarks_on
from fcmi.runs.scoring import Scorer
from fcmi.runs.settings import Device, Placement, ProtocolSettings, SupersampleCount, Training
from fcmi.runs.userfiles import UserFiles
from fcmi.store import new_store
from fcmi.training.kinds import AnyLearner
from fcmi.training.kinds.base import LearnerSettings
from fcmi.training.repairs import repairs_of
from fcmi.training.seeding import Seeding, seeded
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


@naming_missing_packages()
def measure(
    learner: Any,
    x: Any,
    y: Any = None,
    *,
    n: int,
    supersamples: int = 5,
    masks: int = 30,
    seed: int = 0,
    loss: Any = "zero_one",
    seeding: str = "per_run",
    groups: Any = None,
    sample_weight: Any = None,
    scores: bool = False,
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
            list. The learner gets rows of the same type. Or a torch `Dataset` of (input, label)
            pairs, or a Hugging Face `Dataset`.
        y: Its labels, numbers or text; real targets for the losses `absolute` and `squared`;
            several columns for a loss of your own. For a Hugging Face `Dataset`, a column's name.
            The loss `returned` needs none.
        n: The size of a training set. The pool needs 2n examples.
        supersamples: How many times to draw n pairs.
        masks: How many runs to train on each supersample.
        seed: Decides the supersamples, the masks and each run's seed.
        loss: A name; a function `(predictions, y)` that returns a loss in [0, 1] for each row; or
            a loss's settings as in a config. With "returned", the learner returns each row's loss.
        seeding: "per_run", or "fixed" for one seed in all runs.
        groups: The patient, speaker or user of each row. A group is then one example.
        sample_weight: A weight for each row, which is handed to the fit. Losses are not weighted.
        scores: Keep a `score` for each prediction, for `fcmi.audit`. The bounds stay the same.
        as_frame: For a DataFrame of numbers alone, which a function gets as an array, with a
            warning. True gives it the DataFrame, and False gives any learner an array.
        cache: A folder that keeps finished runs, so that a repeated call trains only new ones.
        jobs: How many processes train; -1 for one a core. The store does not depend on it.
        device: For torch modules: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar.
    """
    named, objects = split_learner(learner)
    with seeded(0):  # A Dataset's random transform is drawn once, and the same in every call.
        x, y = inputs_and_labels(x, y)
    y = None if y is None else labels_in(y)
    named_loss, loss_objects = split_loss(loss, learner, y)
    given: Json = {"n": n, "supersamples": supersamples, "masks": masks, "seed": seed}
    given |= {"seeding": seeding, "device": device, "jobs": jobs, "as_frame": as_frame}
    given |= {"progress": progress, "scores": scores, "learner": named, "loss": named_loss}
    settings = validated(Measurement, given)
    live = replace(settings.learner, **objects)

    pool = pool_of(x, y, groups, sample_weight, settings.loss.returns)
    checksums = {
        "inputs_checksum": checksum_of(pool.x),
        "labels_checksum": checksum_of(pool.y, pool.names),
    }
    pool = pool_for(live, pool, settings.loss.returns, settings.as_frame)
    labels = labels_as_given(pool, y)
    data = from_pool(pool, settings.n, settings.seed, range(settings.supersamples))
    samples = [data.one(index) for index in range(settings.supersamples)]
    data = replace(data, x=None)

    files = UserFiles.of(settings.learner)
    training = _training(settings, live, samples[0], files, labels)
    shown = replace(settings.learner, **shown_params(objects))
    protocol = replace(settings, loss=shown_loss(settings.loss, loss_objects))
    description = protocol.described(shown, settings.n, training.code, labels)
    description = replace(
        description, loss=replace(settings.loss, **loss_objects), pool_size=len(pool.sizes)
    )

    own: Any = [*map(float, labels)] if y is not None and y.dtype.kind == "f" else labels
    placement = Placement(device=settings.device)
    job = Job("measure", replace(training, learner=live), files, placement, labels=own)
    scorer = Scorer(description.loss, labels)
    parts = list(_runs(job, training, objects, samples, settings, cache, scorer))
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
    is_labelled &= not data.is_grouped
    store = new_store(
        mask=[draw_masks(n, seed, number, runs) for number in numbers],
        example=data.example,
        seed=[[Seeding(seed).of_run(n, number, run) for run in runs] for number in numbers],
        label=data.y.reshape(data.sizes.shape) if is_labelled else None,
        group=data.group,
    )
    if is_labelled:
        store["label"].attrs["classes"] = json.dumps(pool.names.tolist())
    return store.assign_attrs(seed=str(seed), pool_size=len(pool.sizes))


def _runs(
    job: Job,
    training: Training,
    objects: Json,
    samples: list[Supersamples],
    settings: Measurement,
    root: Any,
    scorer: Scorer,
) -> Iterator[np.ndarray]:
    """`training` names the `objects` that `job` holds, and `root` is the cache's folder, if any."""
    code = None if root is None else LiveCode(objects, job.files)
    cache = clear_of_truncated_runs(code.cache(root, training), job, samples[0]) if code else None
    modules, said = code.modules if code else (), set[str]()
    with (
        prepared(job, cache) as job,
        tqdm(total=len(samples) * settings.masks, unit="run", disable=not settings.progress) as bar,
    ):
        jobs = settings.jobs or 1
        for part in measured_runs(job, samples, settings.masks, jobs, cache, modules, _warn):
            if settings.loss.function or not settings.loss.returns.needs_label:
                scorer.scored(part, samples)  # A fault in it should not wait for the last run.
            for remark in sorted(remarks_on(part) - said):
                _warn(remark)
                said.add(remark)
            bar.update(len(part))
            yield part
    if code and code.has_changed():
        _warn(
            "cache: this call changed its own learner, as by adding to a list or a counter that it "
            "reads, so its runs will not be found again until that has the value it began with"
        )


def _warn(text: str) -> None:
    """At the user's line that called `measure`."""
    level, frame = 1, inspect.currentframe()
    while frame and (
        Path(frame.f_code.co_filename).is_relative_to(PACKAGE)
        or frame.f_globals.get("__name__") == "contextlib"
    ):
        level, frame = level + 1, frame.f_back
    warnings.warn(f"fcmi: {text}", stacklevel=level)


def _training(
    settings: Measurement,
    live: LearnerSettings,
    data: Supersamples,
    files: UserFiles,
    labels: tuple[Label, ...],
) -> Training:
    with files.in_force(lambda warning: None), named_failures():
        repairs = replace(repairs_of(live, labels), pairwise=False)  # Here kernels were right.
    draw = keys.draw_key(data.checksum[:16], settings.seed)
    code = keys.code_key(settings.learner, files.hashes)
    training = settings.training(settings.learner, draw, code, repairs)
    return replace(training, array_first=not settings.as_frame and is_frame_of_numbers(data.x))
