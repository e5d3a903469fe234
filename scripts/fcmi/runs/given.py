"""The pool of `fcmi.measure`, from the data that it was given."""

from dataclasses import replace
from typing import Any

import numpy as np

from fcmi.data.arrays import pool_from_arrays, weights_in
from fcmi.data.pool import Label, Pool
from fcmi.data.rows import as_numbers, container_of, is_frame, is_numbers, is_pandas, shape_of
from fcmi.data.selection import are_no_classes
from fcmi.errors import FcmiError, about
from fcmi.outputs import Output
from fcmi.training.kinds.base import LearnerSettings, Problem


def pool_of(x: Any, y: np.ndarray | None, groups: Any, weights: Any, returns: Output) -> Pool:
    if y is None and returns.needs_label:
        raise FcmiError(
            "y: give the labels or, for a Hugging Face Dataset, the name of their column. Only "
            'loss="returned" needs none'
        )
    # Labels that the loss does not need are only handed on, so they may be of any kind.
    real = returns.is_real or (not returns.needs_label and are_no_classes(y))
    pool = pool_from_arrays(x, y, real, groups)
    return (
        pool if weights is None else replace(pool, sample_weight=weights_in(weights, len(pool.y)))
    )


def pool_for(learner: LearnerSettings, pool: Pool, returns: Output, as_frame: bool | None) -> Pool:
    """With the inputs as numbers, if that is what the learner takes, and checked against it."""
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


def labels_as_given(pool: Pool, y: np.ndarray | None) -> tuple[Label, ...]:
    if y is None or not len(pool.names):
        return ()
    first = y[np.unique(pool.y, return_index=True)[1]].tolist()
    return tuple(
        label if type(label) in (str, bool) else own
        for label, own in zip(first, pool.labels, strict=True)
    )


def is_frame_of_numbers(x: Any) -> bool:
    if is_frame(x) and is_pandas(x):
        return all(dtype.kind in "biuf" for dtype in x.dtypes)
    return is_frame(x) and is_numbers(np.asarray(x))
