"""Runs of another key serve where they are the same training, and hold all that is needed."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

from fcmi.data.supersamples import Supersamples
from fcmi.files import as_records
from fcmi.outputs import LABELS, logits_of, true_class_logit
from fcmi.runs.runfiles import RunFile
from fcmi.runs.settings import Training


def borrow(file: RunFile, training: Training, sample_of: Callable[[int], Supersamples]) -> None:
    """Give `file`, which lies in ROOT/KEY/nN/, what its siblings in ROOT hold and it lacks."""
    for sibling in training.siblings():
        if missing := set(product(file.supersamples, file.runs)) - file.records.keys():
            found = file.found_in(file.path.parents[2] / sibling.key / file.path.parent.name)
            for position in missing & found.keys():
                record = _as_wanted(found[position], sibling, training, sample_of(position[0]))
                if record is not None:
                    file.records[position] = record


def _as_wanted(
    record: np.ndarray, held: Training, wanted: Training, sample: Supersamples
) -> np.ndarray | None:
    fields: dict[str, Any] = {name: record[name] for name in record.dtype.names or ()}
    environment, score = fields.pop("environment"), fields.pop("score", None)
    outputs = sample.by_row(record["output"][0])
    if wanted.scores and score is None:
        if wanted.learner.has_logits and outputs.min() < np.finfo(outputs.dtype).tiny:
            return None  # Rounding has lost how confident it was.
        score = sample.by_example(true_class_logit(logits_of(outputs), sample.y)[None])
    if held.output != wanted.output:
        if ((outputs == outputs.max(-1, keepdims=True)).sum(-1) > 1).any():
            return None  # Rounding may have made the tie.
        fields["output"] = sample.by_example(LABELS.kept(outputs.argmax(-1), sample.classes)[None])
    return as_records(
        fields | ({"score": score} if wanted.scores else {}) | {"environment": environment}
    )
