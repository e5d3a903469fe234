"""The functions that run an experiment from Python, without Snakemake: `measure`, `draw`, `embed`.

They draw, embed and train with the same code as the workflow's jobs.
"""

import inspect
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from fcmi.arguments import shown_loss, shown_params, split_learner, split_loss
from fcmi.arrays import Index, aligned, order_checksums
from fcmi.data.inputs import (
    as_inputs,
    as_numbers,
    container_of,
    incomplete_columns,
    inputs_and_labels,
    is_frame,
    is_numbers,
    is_pandas,
    shape_of,
)
from fcmi.data.leakage import refuse_copies, refuse_saved_index
from fcmi.data.pool import (
    Label,
    Pool,
    are_real_targets,
    as_labels,
    as_sample_weight,
    as_vector,
    checksum_of,
    pool_from_arrays,
)
from fcmi.data.sampling import draw_masks
from fcmi.data.settings import Embedding, Location
from fcmi.data.supersamples import Supersamples, from_pool
from fcmi.errors import PACKAGE, FcmiError, about, described, naming_missing_packages
from fcmi.files import users_path
from fcmi.learners import AnyLearner
from fcmi.learners.base import LearnerSettings, Problem
from fcmi.learners.reproducibility import Seeding
from fcmi.learners.sklearn_api import is_fitted
from fcmi.learners.usercode import pinned
from fcmi.outputs import Output
from fcmi.pretrained.embedding import check_embeddable, features_of
from fcmi.pretrained.models import fetch_model
from fcmi.pretrained.weights import prepare_weights
from fcmi.records import Json, Size
from fcmi.runs.devices import placed
from fcmi.runs.files import BlockRuns
from fcmi.runs.keys import Training
from fcmi.runs.merge import build_store
from fcmi.runs.objects import LiveCode, pickled, unpickled
from fcmi.runs.replay import replay
from fcmi.runs.scoring import Scorer
from fcmi.runs.settings import Device, Placement, Protocol, SupersampleCount, check_store_size
from fcmi.runs.sources import UserCode
from fcmi.runs.train import Block, Job, Observer, ensure_runs, riskiest_run
from fcmi.store import new_store
from fcmi.validation import type_checked, validated

LARGEST_POOL = 10**8
TRAINED_ANEW = (
    "this estimator is fitted, but each run trains a new copy, so the store is about its learner. "
    "To audit the fitted model itself, call fcmi.audit(store, target=model, x=x, y=y, members=...)"
)
MASKS_PER_TASK = 10
"""With several processes, each is given so many runs at a time."""


class Sample(Protocol):
    """The arguments of `draw`."""

    n: Size
    supersamples: SupersampleCount


class Measurement(Sample):
    """The arguments of `measure`, with names in place of live objects."""

    learner: AnyLearner
    device: Device
    jobs: int | None
    as_frame: bool | None
    allow_copies: bool | None
    progress: bool | None
    verify: bool | None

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
    allow_copies: bool = False,
    verify: bool = True,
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
        as_frame: False gives the learner a DataFrame of numbers as an array.
        cache: A folder that keeps finished runs, so that a repeated call trains only new ones.
        jobs: How many processes train; -1 for one a core. The store does not depend on it.
        device: For torch modules: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar.
        allow_copies: Accept continuous data in which most rows have an exact copy.
        verify: Before cached runs are reused, train one of them again and compare its outputs.
    """
    named, objects = split_learner(learner)
    x, y = inputs_and_labels(x, y)
    by_row = {"x": x, "y": y, "groups": groups, "sample_weight": sample_weight}
    (x, y, groups, sample_weight), index = aligned(by_row)
    refuse_saved_index(x)
    y = None if y is None else as_labels(y)
    named_loss, loss_objects = split_loss(loss, learner, y)
    given: Json = {"n": n, "supersamples": supersamples, "masks": masks, "seed": seed}
    given |= {"seeding": seeding, "device": device, "jobs": jobs, "as_frame": as_frame}
    given |= {"progress": progress, "scores": scores, "learner": named, "loss": named_loss}
    settings = validated(Measurement, given | {"allow_copies": allow_copies, "verify": verify})
    check_store_size(
        settings.supersamples, settings.masks, settings.n, settings.learner.predicted_epochs()
    )
    if not isinstance(cache, str | os.PathLike | None):
        raise FcmiError(f"cache: give the path of a folder, not {cache!r:.60}")
    with about("cache"):
        root = None if cache is None else users_path(cache)
        if root and root.exists() and not root.is_dir():
            raise FcmiError(f"{root} is a file. Give the path of a folder")
    learner, loss = replace(settings.learner, **objects), replace(settings.loss, **loss_objects)

    pool = _pool(x, y, groups, sample_weight, loss.returns)
    checksums = {
        "inputs_checksum": checksum_of(pool.x),
        "labels_checksum": checksum_of(pool.y, pool.names),
        "column_checksums": json.dumps(pool.column_checksums()),
        **_of_index(index),
    }
    if not settings.allow_copies:
        refuse_copies(pool)
    pool = _checked_for(learner, pool, loss.returns, settings.as_frame)
    labels = _labels_as_given(pool, y)
    data = from_pool(pool, settings.n, settings.seed, range(settings.supersamples))
    samples = [data.one(number) for number in range(settings.supersamples)]
    data = replace(data, x=None)

    given_labels: Any = [*map(float, labels)] if y is not None and y.dtype.kind == "f" else labels
    code = UserCode.of(settings.learner.references(), settings.learner.files_read())
    training = Training.declared(settings, settings.learner, code, data.checksum[:16])
    job = Job(
        name="measure",
        training=replace(training, array_first=not settings.as_frame and _is_numeric_frame(pool.x)),
        learner=learner,
        code=code,
        root=root,
        placement=Placement(device=settings.device),
        labels=given_labels,
        has_own_loss=bool(loss.function),
    )
    total = settings.supersamples * settings.masks
    with tqdm(total=total, unit="run", disable=not settings.progress) as bar:
        observer = _Observer(bar, Scorer(loss, labels), samples)
        if is_fitted(objects.get("estimator")):
            observer.warn(TRAINED_ANEW)
        blocks = _runs(job, objects, samples, settings, observer)

    protocol = replace(settings, loss=shown_loss(settings.loss, loss_objects))
    params = shown_params(objects)
    description = protocol.described(
        settings.learner, settings.n, training.code, labels, None, params
    )
    if pool.sample_weight is not None:
        weights = {"sample_weight": f"<checksum:{checksum_of(pool.sample_weight)[:16]}>"}
        description = replace(
            description, settings=json.dumps(json.loads(description.settings) | weights)
        )
    description = replace(description, loss=loss, pool_size=len(pool.sizes))
    records = (record for block in blocks for record in block.runs.values())
    return build_store(records, data, description).assign_attrs(checksums)


def draw(
    y: Any, *, n: int, supersamples: int = 5, masks: int = 30, seed: int = 0, groups: Any = None
) -> xr.Dataset:
    """Supersamples and masks for training elsewhere: a store that lacks only `prediction`.

    `y` holds the pool's labels. Given just the pool's size, the store has no `label`. With `groups`
    it has `group` in its place, and lacks `loss`: the mean over each group's rows.
    """
    sizes = validated(Sample, {"n": n, "supersamples": supersamples, "masks": masks, "seed": seed})
    check_store_size(sizes.supersamples, sizes.masks, sizes.n, None)
    n, seed, numbers, runs = sizes.n, sizes.seed, range(sizes.supersamples), range(sizes.masks)
    (y, groups), index = aligned({"y": y, "groups": groups})
    is_labelled = isinstance(y, bool) or not isinstance(y, int | np.integer)
    if not (is_labelled or 0 < y <= LARGEST_POOL):
        raise FcmiError(f"the pool's size is {y}; it must be from 1 to 100 million")
    rows = np.zeros(len(as_vector(y, "labels")) if is_labelled else y, bool)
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
    return store.assign_attrs(seed=str(seed), pool_size=len(pool.sizes), **_of_index(index))


@type_checked
def embed(
    x: Any,
    model: str | os.PathLike,
    *,
    size: int | None = None,
    pooling: str | None = None,
    prompt: str | None = None,
    device: str = "auto",
    progress: bool = True,
) -> np.ndarray:
    """The features (row, feature) of images or text, for any learner to train on.

    Args:
        x: Strings, or images (row, channel, height, width) as bytes or as floats from 0 to 1.
        model: `hf:OWNER/NAME`, `hf:OWNER/NAME@REVISION`, or the folder of a saved model.
        size: What images are scaled to, in place of the model's own size.
        pooling: "mean", "cls", "max" or "lasttoken", in place of the model's own pooling of
            tokens and all that follows it.
        prompt: What is put before each text, in place of the model's default prompt.
        device: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar.
    """
    given = {"model": os.fspath(model), "size": size, "pooling": pooling, "prompt": prompt}
    embedding = validated(Embedding, given)
    placement, rows = validated(Placement, {"device": device}), as_inputs(x)
    with about("x"):
        check_embeddable(shape_of(rows)[1:], container_of(rows), incomplete_columns(rows))
        rows = rows if is_numbers(rows) else list(rows)
        if not len(rows) or not (is_numbers(rows) or all(isinstance(row, str) for row in rows)):
            raise FcmiError("it must hold one or more images or strings")
    with placed(placement.device, placement.jobs_per_gpu) as place:
        return features_of(rows, embedding, fetch_model(embedding.model), place.device, progress)


def _of_index(index: Index | None) -> dict[str, str]:
    """The attribute by which `fcmi.subgroups` knows the labels of the rows, if they had any."""
    return {} if index is None else {"index_checksums": " ".join(order_checksums(index))}


def _pool(x: Any, y: np.ndarray | None, groups: Any, weights: Any, returns: Output) -> Pool:
    if y is None and returns.needs_label:
        raise FcmiError(
            "y: give the labels or, for a Hugging Face Dataset, the name of their column. Only "
            'loss="returned" needs none'
        )
    # Labels that the loss does not need are only handed on, so they may be of any kind.
    real = returns.is_real or (not returns.needs_label and are_real_targets(y))
    pool = pool_from_arrays(x, y, real, groups)
    return (
        pool
        if weights is None
        else replace(pool, sample_weight=as_sample_weight(weights, len(pool.y)))
    )


def _checked_for(
    learner: LearnerSettings, pool: Pool, returns: Output, as_frame: bool | None
) -> Pool:
    """The pool, checked against the learner, and with its inputs as an array if that is needed."""
    if learner.needs_numbers or as_frame is False:
        numbers = as_numbers(pool.x)
        if numbers is None and as_frame is False and is_frame(pool.x):
            raise FcmiError("as_frame is False, but some columns are not numbers")
        pool = pool if numbers is None else replace(pool, x=numbers)
    shape, container = shape_of(pool.x)[1:], container_of(pool.x)
    is_weighted = pool.sample_weight is not None
    with about("learner"):
        learner.check(Problem(shape, pool.classes, returns, container, pool.gaps, is_weighted))
    return pool


def _labels_as_given(pool: Pool, y: np.ndarray | None) -> tuple[Label, ...]:
    """Each class's label, with text and Booleans as the caller typed them."""
    if y is None or not len(pool.names):
        return ()
    first = y[np.unique(pool.y, return_index=True)[1]].tolist()
    return tuple(
        label if type(label) in (str, bool) else own
        for label, own in zip(first, pool.labels, strict=True)
    )


def _is_numeric_frame(x: Any) -> bool:
    if is_frame(x) and is_pandas(x):
        return all(dtype.kind in "biuf" for dtype in x.dtypes)
    return is_frame(x) and is_numbers(np.asarray(x))


@dataclass
class _Observer(Observer):
    bar: "tqdm[Any]"
    scorer: Scorer
    samples: list[Supersamples]

    def found(self, count: int, left: int) -> None:
        self.bar.update(count)

    def trained(self, records: np.ndarray) -> None:
        loss = self.scorer.loss
        if loss.function or not loss.returns.needs_label:
            self.scorer.scored(records, self.samples)  # A fault should not wait for the last run.
        self.bar.update(len(records))

    def warn(self, text: str) -> None:
        """Warn at the user's line that called `measure`."""
        level, frame = 1, inspect.currentframe()
        while frame and (
            Path(frame.f_code.co_filename).is_relative_to(PACKAGE)
            or frame.f_globals.get("__name__") == "contextlib"
        ):
            level, frame = level + 1, frame.f_back
        warnings.warn(f"fcmi: {text}", stacklevel=level)


def _runs(
    job: Job, objects: Json, samples: list[Supersamples], settings: Measurement, observer: Observer
) -> list[BlockRuns]:
    """All the runs of a call. With a cache, their key also covers the live `objects`."""
    live = LiveCode(objects, job.code) if job.root else None
    if live and live.objects:
        training = replace(job.training, code=f"{job.training.code} {live.identity}")
        job = replace(job, training=training)
    with _with_weights(job) as job:
        if settings.verify and job.root and job.code.references:
            replays = (replay(job, sample, range(k, k + 1)) for k, sample in enumerate(samples))
            if (found := next(filter(None, replays), None)) and (message := found.settle(job)):
                observer.warn(f"cache: {message}")
        payload = None if settings.jobs in (1, None) else _payload(job, live, observer)
        if payload:
            blocks = _blocks(samples, settings, MASKS_PER_TASK)
            done = _in_processes(job, payload, blocks, settings.jobs, observer)
        else:
            done = ensure_runs(job, _blocks(samples, settings, settings.masks), observer)
    if live and live.has_changed():
        observer.warn(
            "cache: this call changed its own learner (a list, a counter or another value that it "
            "reads), so its runs will not be found again until that is as it was"
        )
    return done


def _blocks(samples: list[Supersamples], settings: Measurement, size: int) -> list[Block]:
    """The runs of each supersample, in blocks of at most `size`."""
    spans = [range(settings.masks)[start:][:size] for start in range(0, settings.masks, size)]
    return [
        Block(sample, range(k, k + 1), runs, draw_masks(settings.n, settings.seed, k, runs)[None])
        for k, sample in enumerate(samples)
        for runs in spans
    ]


@contextmanager
def _with_weights(job: Job) -> Iterator[Job]:
    """The job with a file of its pretrained weights. Downloads go where torch keeps its own."""
    if not (weights := job.learner.pretrained()):
        yield job
        return
    from torch.hub import get_dir

    with TemporaryDirectory() as folder:
        file = Path(folder, "weights.safetensors")
        prepare_weights(weights, Location(data_dir=f"{get_dir()}/checkpoints"), file)
        yield replace(job, weights=file)


def _payload(job: Job, live: LiveCode | None, observer: Observer) -> bytes | None:
    try:
        return pickled(job, live.modules if live else ())
    except Exception as error:
        cause = f"sending the learner on {described(error)}"
        observer.warn(f"all runs are trained in this process, as {cause}")
        return None


def _in_processes(
    job: Job, payload: bytes, blocks: list[Block], processes: int | None, observer: Observer
) -> list[BlockRuns]:
    """The block with the riskiest run goes first, so that a failure for rare classes comes soon."""
    every = [(i, (b.supersamples[0], run)) for i, b in enumerate(blocks) for run in b.runs]
    with pinned(job.code.texts):
        if riskiest := riskiest_run(job.runner(), blocks, every):
            blocks.insert(0, blocks.pop(riskiest[0]))
    tasks = (delayed(_in_a_worker)(payload, block) for block in blocks)
    done = []
    for block in Parallel(processes, return_as="generator_unordered")(tasks):
        for record in block.runs.values():
            observer.trained(record)
        done.append(block)
    return done


def _in_a_worker(payload: bytes, block: Block) -> BlockRuns:
    with unpickled(payload) as job:
        return ensure_runs(job, [block], Observer())[0]
