"""An experiment from Python, without Snakemake. It draws and trains as the workflow does."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from fcmi.data.arrays import pool_from_arrays
from fcmi.data.pool import Pool
from fcmi.data.sampling import draw_masks
from fcmi.data.supersamples import Supersamples, from_pool
from fcmi.errors import FcmiError
from fcmi.records import Json, Size
from fcmi.runs.block import Job
from fcmi.runs.keys import code_key, draw_key
from fcmi.runs.merge import build_store
from fcmi.runs.settings import Device, Placement, ProtocolSettings, SupersampleCount, Training
from fcmi.runs.userfiles import UserFiles
from fcmi.store import new_store
from fcmi.training.kinds import KINDS, LEARNER_KINDS, AnyLearner
from fcmi.training.kinds.base import CodeSettings, Problem
from fcmi.training.seeding import Seeding
from fcmi.validation import validated

MASKS_PER_TASK = 10


class Sample(ProtocolSettings):
    n: Size
    supersamples: SupersampleCount


class Measurement(Sample):
    learner: AnyLearner
    device: Device


def measure(
    learner: Any,
    x: Any,
    y: Any,
    *,
    n: int,
    supersamples: int = 5,
    masks: int = 30,
    seed: int = 0,
    loss: str | Json = "zero_one",
    seeding: str = "per_run",
    jobs: int = 1,
    device: str = "auto",
    progress: bool = True,
) -> xr.Dataset:
    """Train `learner` supersamples x masks times, and return the store for `fcmi.bounds`.

    Args:
        learner: A scikit-learn estimator; a function `(x_train, y_train, x, seed)` that returns
            its predictions on `x`; or a learner's settings as in a config, in which `module`,
            `estimator` and `function` may be objects.
        x: The pool's inputs, (example, ...).
        y: Its labels, numbers or text; real targets for the losses `absolute` and `squared`.
        n: The size of a training set. The pool needs 2n examples.
        supersamples: How many times to draw n pairs.
        masks: How many runs to train on each supersample.
        seed: Decides the supersamples, the masks and each run's seed.
        loss: A name, or `{"name": ..., "scale": ...}`.
        seeding: "per_run", or "fixed" for one seed in all runs.
        jobs: How many processes train; -1 for one a core. The store does not depend on it.
        device: For torch modules: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar.
    """
    named, objects = _described(learner)
    protocol = {"masks": masks, "seed": seed, "seeding": seeding, "loss": loss}
    given = protocol | {"n": n, "supersamples": supersamples, "learner": named, "device": device}
    settings = validated(Measurement, given)
    real = settings.loss.output == "values"
    pool = pool_from_arrays(x, y, real)
    settings.learner.check(Problem(pool.x.shape[1:], pool.classes, real))
    if settings.learner.pretrained():
        raise FcmiError(
            "`weights` are fetched by the workflow: here, load them in a `module` factory"
        )
    data = from_pool(pool, settings.n, settings.seed, range(settings.supersamples))
    files = UserFiles.of(settings.learner)
    training = Training(
        draw=draw_key(data.checksum[:16], settings.seed),
        learner=replace(settings.learner, **objects),
        output=settings.loss.output,
        seed=settings.seed,
        seeding=settings.seeding,
        code=code_key(settings.learner, files.hashes),
    )
    job = Job("measure", training, files, Placement(device=settings.device))
    with tqdm(total=len(data.y) * settings.masks, unit="run", disable=not progress) as bar:
        records = []
        for part in _finished_runs(job, data, range(settings.masks), jobs):
            records.append(part)
            bar.update(len(part))
    about = settings.described(settings.learner, settings.n, training.code)
    return build_store(np.concatenate(records), data, about)


def draw(y: Any, *, n: int, supersamples: int = 5, masks: int = 30, seed: int = 0) -> xr.Dataset:
    """Supersamples and masks for training elsewhere: a store that lacks only `prediction`.

    `y` holds the pool's labels. Given just the pool's size, the store has no `label`.
    """
    validated(Sample, {"n": n, "supersamples": supersamples, "masks": masks, "seed": seed})
    if unlabelled := isinstance(y, int | np.integer):
        if not 0 <= (size := int(y)) <= 10**8:
            raise FcmiError(f"the pool's size is {y}; the limit is 100 million")
        pool = Pool(np.zeros(size, bool), np.zeros(size, bool), np.array([], str), np.array([]))
    else:
        pool = pool_from_arrays(np.zeros(len(y)), y, real=False)
    data, numbers = from_pool(pool, n, seed, range(supersamples)), range(supersamples)
    store = new_store(
        mask=[draw_masks(n, seed, number, range(masks)) for number in numbers],
        example=data.example,
        seed=[[Seeding(seed).of_run(n, number, run) for run in range(masks)] for number in numbers],
        label=None if unlabelled else data.y,
    )
    if not unlabelled:
        store["label"].attrs["classes"] = json.dumps(pool.names.tolist())
    return store.assign_attrs(seed=str(seed))


def _described(learner: Any) -> tuple[Json, Json]:
    """The learner's settings with a name in place of any object, and that object."""
    if hasattr(learner, "state_dict"):
        raise FcmiError("each run needs a new module: pass {'module': a function that builds one}")
    if not isinstance(learner, dict):
        learner = learner() if isinstance(learner, type) else learner
        if not (hasattr(learner, "fit") or callable(learner)):
            raise FcmiError(f"a learner is an estimator, a function or a dict, not {learner!r}")
        learner = {"estimator" if hasattr(learner, "fit") else "function": learner}
    kind = LEARNER_KINDS.key_among(learner)
    if not (kind and issubclass(KINDS[kind], CodeSettings)) or isinstance(learner[kind], str):
        return learner, {}
    thing = learner[kind]
    name = getattr(thing, "__name__", type(thing).__name__).strip("<>")
    params = learner.get("params", {})
    own = thing.get_params(deep=False) if hasattr(thing, "get_params") else params
    shown = json.loads(json.dumps(own, default=repr, skipkeys=True))
    return learner | {kind: f"<object>.{name}", "params": shown}, {kind: thing, "params": params}


def _finished_runs(job: Job, data: Supersamples, runs: range, jobs: int) -> Iterator[np.ndarray]:
    size = len(runs) if jobs == 1 else MASKS_PER_TASK
    tasks = [
        (job, data.classes, x, y, number, runs[start : start + size])
        for number, (x, y) in enumerate(zip(data.x, data.y, strict=True))
        for start in runs[::size]
    ]
    if jobs == 1:
        return (part for task in tasks for part in _train(*task))
    return Parallel(jobs, return_as="generator_unordered")(delayed(_train_all)(*t) for t in tasks)


def _train(
    job: Job, classes: int, x: np.ndarray, y: np.ndarray, supersample: int, runs: range
) -> Iterator[np.ndarray]:
    with job.started(classes) as train:
        masks = draw_masks(len(y), job.training.seed, supersample, runs)
        yield from train(x, y, masks, supersample, runs)


def _train_all(*arguments: Any) -> np.ndarray:
    return np.concatenate(list(_train(*arguments)))
