"""Features from a frozen model, from Python. They are those of the workflow's `embed`."""

import os
from typing import Any

import numpy as np

from fcmi.arguments import type_checked
from fcmi.data.arrays import as_rows
from fcmi.data.rows import container_of, gaps_in, is_numbers, shape_of
from fcmi.data.settings import Embedding
from fcmi.errors import FcmiError, about
from fcmi.pretrained.embedding import check_embeddable, features_of
from fcmi.pretrained.models import fetch_model
from fcmi.runs.block import placed
from fcmi.runs.settings import Placement
from fcmi.validation import validated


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
    placement, rows = validated(Placement, {"device": device}), as_rows(x)
    with about("x"):
        check_embeddable(shape_of(rows)[1:], container_of(rows), gaps_in(rows))
        rows = rows if is_numbers(rows) else list(rows)
        if not len(rows) or not (is_numbers(rows) or all(isinstance(row, str) for row in rows)):
            raise FcmiError("it must hold one or more images or strings")
    with placed(placement.device, placement.jobs_per_gpu) as (claimed, _, _):
        return features_of(rows, embedding, fetch_model(embedding.model), claimed, progress)
