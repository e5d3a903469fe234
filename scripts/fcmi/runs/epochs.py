"""Runs of a function that stops early, which have different numbers of epochs.

An array of records has one length for all runs, so a shorter run is padded by repeating its last
entry. The epoch's number is repeated too, so the padding can be told from the run, and removed.
"""

from collections.abc import Sequence

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.files import as_records
from fcmi.base.outputs import MEASURE_PREFIX

BY_EPOCH = ("output", "classes", "score", "loss", "sgld_sum", "epoch")
"""The fields of a record whose first axis is the epoch, beside the measures."""


def names_epochs(records: np.ndarray) -> bool:
    """Whether the learner itself numbered its epochs."""
    return "epoch" in (records.dtype.names or ())


def padded(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The same records, each as long as the longest run."""
    if not any(map(names_epochs, parts)):
        return [*parts]
    if not all(map(names_epochs, parts)):
        raise FcmiError("the learner returned epochs in one run and none in another")
    _check_schedules({tuple(np.unique(row).tolist()) for part in parts for row in part["epoch"]})
    steps = np.arange(max(part["epoch"].shape[1] for part in parts))
    return [_taken(part, np.minimum(steps, part["epoch"].shape[1] - 1)[None]) for part in parts]


def unpadded(run: np.ndarray) -> np.ndarray:
    """The record of one run, as the learner returned it."""
    return _taken(run, np.arange(run["epoch"].argmax() + 1)[None]) if names_epochs(run) else run


def on_shared_epochs(records: np.ndarray) -> np.ndarray:
    """The records at the epochs for which every run has predictions, or has stopped before.

    A run that has stopped keeps its last predictions and measures at all later epochs.
    """
    epochs = records["epoch"]
    every = np.unique(epochs)
    index = np.stack([np.searchsorted(own, every) for own in epochs])
    has_stopped, index = index == epochs.shape[1], np.minimum(index, epochs.shape[1] - 1)
    is_shared = (has_stopped | (np.take_along_axis(epochs, index, 1) == every)).all(0)
    shared = _gathered(records, index[:, is_shared])
    shared["epoch"] = every[is_shared]
    return shared


def _check_schedules(schedules: set[tuple[int, ...]]) -> None:
    """Two runs may differ only in where they stop."""
    passed = {epoch: schedule for schedule in sorted(schedules) for epoch in schedule[:-1]}
    for other in sorted(schedules):
        if skipped := [epoch for epoch in passed.keys() - set(other) if epoch < other[-1]]:
            one = passed[min(skipped)]
            raise FcmiError(
                f"the learner returned the epochs {[*one]} in one run and {[*other]} in another. "
                "A run may stop early, but until then it must predict at the same epochs"
            )


def _taken(records: np.ndarray, index: np.ndarray) -> np.ndarray:
    """As `_gathered`, for an index that only pads or trims, and so may change nothing."""
    return records if index.shape[1] == records["epoch"].shape[1] else _gathered(records, index)


def _gathered(records: np.ndarray, index: np.ndarray) -> np.ndarray:
    """The records at the positions `index`, (run or 1, epoch), along their epochs."""
    runs, fields = np.arange(len(records))[:, None], {}
    for name in records.dtype.names or ():
        is_by_epoch = name in BY_EPOCH or name.startswith(MEASURE_PREFIX)
        fields[name] = records[name][runs, index] if is_by_epoch else records[name]
    return as_records(fields)
