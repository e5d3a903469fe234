"""An experiment from Python, without Snakemake. It draws and trains as the workflow does."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from fcmi.data.arrays import pool_from_arrays
from fcmi.data.pool import Pool
from fcmi.data.supersamples import from_pool
from fcmi.errors import FcmiError
from fcmi.jobs import placed_runner
from fcmi.losses import LOSSES
from fcmi.merge import build_store
from fcmi.planning import schema
from fcmi.planning.config import validated
from fcmi.planning.fingerprint import training_fingerprint
from fcmi.planning.points import check_shape
from fcmi.sampling import draw_masks, learner_seed
from fcmi.store import DIMENSIONS, FORMAT_VERSION
from fcmi.training.learners import kind_of, uses_trainer

MASKS_PER_TASK = 10


class Sample(schema.Protocol):
    n: schema.Size
    supersamples: schema.Supersamples


class Measurement(Sample):
    learner: schema.Learner
    device: schema.Device


def measure(
    learner: Any,
    x: Any,
    y: Any,
    *,
    n: int,
    supersamples: int = 5,
    masks: int = 30,
    seed: int = 0,
    loss: str | dict[str, Any] = "zero_one",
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
    settings = validated(Measurement, given).plain()
    output = LOSSES[settings["loss"]["name"]].output
    pool = pool_from_arrays(x, y, real=output == "values")
    if uses_trainer(named):
        check_shape(settings["learner"], list(pool.x.shape[1:]))
    if named.get("weights"):
        raise FcmiError(
            "`weights` are fetched by the workflow: here, load them in a `module` factory"
        )
    data = from_pool(pool, n, seed, range(supersamples))
    settings["code"] = training_fingerprint(settings["learner"])
    training = {"learner": settings["learner"] | objects, "classes": pool.classes, "output": output}
    with tqdm(total=supersamples * masks, unit="run", disable=not progress) as bar:
        records = []
        for part in _finished_runs(settings | training, data, jobs):
            records.append(part)
            bar.update(len(part))
    recorded = {key: settings[key] for key in ("learner", *protocol, "code")}
    return build_store(np.concatenate(records), data, recorded)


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
    seeds = [[learner_seed(n, seed, s, run, False) for run in range(masks)] for s in numbers]
    store = xr.Dataset(attrs={"format_version": FORMAT_VERSION, "seed": str(seed)})
    store["mask"] = DIMENSIONS["mask"], [draw_masks(n, seed, s, range(masks)) for s in numbers]
    store["example"] = DIMENSIONS["example"], data["example"]
    store["seed"] = ("supersample", "run"), seeds
    if not unlabelled:
        store["label"] = (
            DIMENSIONS["label"],
            data["y"],
            {"classes": json.dumps(pool.names.tolist())},
        )
    return store


def _described(learner: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """The learner's settings with a name in place of any object, and that object."""
    if hasattr(learner, "state_dict"):
        raise FcmiError("each run needs a new module: pass {'module': a function that builds one}")
    if not isinstance(learner, dict):
        learner = learner() if isinstance(learner, type) else learner
        if not (hasattr(learner, "fit") or callable(learner)):
            raise FcmiError(f"a learner is an estimator, a function or a dict, not {learner!r}")
        learner = {"estimator" if hasattr(learner, "fit") else "function": learner}
    kind = kind_of(learner)
    if kind not in ("module", "estimator", "function") or isinstance(learner[kind], str):
        return learner, {}
    thing = learner[kind]
    name = getattr(thing, "__name__", type(thing).__name__).strip("<>")
    params = learner.get("params", {})
    own = thing.get_params(deep=False) if hasattr(thing, "get_params") else params
    shown = json.loads(json.dumps(own, default=repr, skipkeys=True))
    return learner | {kind: f"<object>.{name}", "params": shown}, {kind: thing, "params": params}


def _finished_runs(
    settings: dict[str, Any], data: dict[str, Any], jobs: int
) -> Iterator[np.ndarray]:
    runs = range(settings["masks"])
    size = len(runs) if jobs == 1 else MASKS_PER_TASK
    tasks = [
        (settings, x, y, number, runs[start : start + size])
        for number, (x, y) in enumerate(zip(data["x"], data["y"], strict=True))
        for start in runs[::size]
    ]
    if jobs == 1:
        return (part for task in tasks for part in _train(*task))
    return Parallel(jobs, return_as="generator_unordered")(delayed(_train_all)(*t) for t in tasks)


def _train(
    settings: dict[str, Any], x: np.ndarray, y: np.ndarray, supersample: int, runs: range
) -> Iterator[np.ndarray]:
    with placed_runner("measure", settings, settings["classes"], settings["device"]) as train:
        masks = draw_masks(len(y), settings["seed"], supersample, runs)
        yield from train(x, y, masks, supersample, runs)


def _train_all(*arguments: Any) -> np.ndarray:
    return np.concatenate(list(_train(*arguments)))
