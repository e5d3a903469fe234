"""Features from a frozen model, from Python. They are those of the workflow's `embed`."""

from typing import Any

import numpy as np

from fcmi.arguments import type_checked
from fcmi.data.arrays import as_rows
from fcmi.data.rows import form_of, gaps_in, is_numbers, shape_of
from fcmi.data.settings import Embedding
from fcmi.errors import FcmiError, about
from fcmi.pretrained.embedding import check_embeddable, features_of
from fcmi.pretrained.hub import fetch_model
from fcmi.runs.block import placed
from fcmi.runs.settings import Placement
from fcmi.validation import validated


@type_checked
def embed(
    x: Any, model: str, *, size: int | None = None, device: str = "auto", progress: bool = True
) -> np.ndarray:
    """The features (row, feature) of images or text, for any learner to train on.

    Args:
        x: Strings, or images (row, channel, height, width) as bytes or as floats from 0 to 1.
        model: `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`.
        size: What images are scaled to, in place of the model's own size.
        device: "auto", "cpu" or "cuda".
        progress: Whether to show a progress bar.
    """
    embedding = validated(Embedding, {"model": model, "size": size})
    placement, rows = validated(Placement, {"device": device}), as_rows(x)
    with about("x"):
        check_embeddable(shape_of(rows)[1:], form_of(rows), gaps_in(rows))
        rows = rows if is_numbers(rows) else list(rows)
        if not len(rows) or not (is_numbers(rows) or all(isinstance(row, str) for row in rows)):
            raise FcmiError("it must hold one or more images or strings")
    with placed(placement.device, placement.jobs_per_gpu) as (claimed, _, _):
        return features_of(rows, embedding, fetch_model(model), claimed, progress)
