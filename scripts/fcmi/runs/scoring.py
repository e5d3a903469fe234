"""From the outputs of runs to each example's loss and prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError, named_failures
from fcmi.files import as_records
from fcmi.losses import LOSSES, LossSettings
from fcmi.training.usercode import load_object

ROUNDING = 1e-6


@dataclass(frozen=True)
class Scorer:
    loss: LossSettings
    labels: Sequence[Label] = ()
    """The classes as the user's own loss is shown them."""

    def scored(
        self, records: np.ndarray, samples: Sequence[Supersamples], with_losses: bool
    ) -> np.ndarray:
        """The records with `loss`, and with predicted classes in place of any probabilities."""
        fields = {name: records[name] for name in records.dtype.names or ()}
        if with_losses:
            each = [self._losses(run, samples[run["supersample"]]) for run in records]
            fields["loss"], fields["clipped"] = map(np.stack, zip(*each, strict=True))
        if self.loss.needs == "probabilities":
            fields["output"] = np.stack([run["output"].argmax(-1) for run in records])
        return as_records(fields)

    def _losses(self, run: Any, data: Supersamples) -> tuple[np.ndarray, np.ndarray]:
        """(epoch, pair, side), of one run, and how many held-out rows were cut off, of how many."""
        outputs = run["output"]
        by_row = (
            outputs[:, : len(data.y)]
            if data.most_rows
            else outputs.reshape(len(outputs), -1, *outputs.shape[3:])
        )
        if self.loss.name:
            losses = LOSSES[self.loss.name](by_row, data.y[None], self.loss.scale)
        else:
            losses = np.array([self._own(epoch, data.y) for epoch in by_row])
        is_clipped = losses[-1, data.training_rows(1 - run["mask"])] > 1
        losses = np.clip(losses, 0, 1)
        if data.most_rows:
            sizes = data.sizes.ravel()
            losses = np.add.reduceat(losses, sizes.cumsum() - sizes, axis=-1) / sizes
        return losses.reshape(len(losses), -1, 2), np.array([is_clipped.sum(), len(is_clipped)])

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return load_object(self.loss.function)

    def _own(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.loss.needs == "labels":
            outputs, y = (np.array(self.labels)[indices] for indices in (outputs, y))
        with named_failures("the loss"):
            losses = np.asarray(
                self._function(outputs.copy(), y.copy(), **self.loss.params or {}), float
            )
        if losses.shape != y.shape:
            raise FcmiError(
                f"the loss returned shape {losses.shape}, not one for each of {len(y)} rows"
            )
        highest = np.inf if self.loss.scale else 1 + ROUNDING
        if len(outside := losses[~((losses >= -ROUNDING) & (losses <= highest))]):
            raise FcmiError(
                f"the loss returned {outside[0]:g}. It must be from 0 to 1, or be 0 or more and "
                "have a `scale`, the loss that counts as 1"
            )
        return losses / (self.loss.scale or 1)


def numbered(classes: np.ndarray, data: Supersamples) -> np.ndarray:
    """The store's `prediction` for one supersample: (run, epoch, pair, side).

    For a group, it is a number for each distinct list of its rows' classes.
    """
    if not data.most_rows:
        return classes
    rows = classes[..., : len(data.y)].reshape(-1, len(data.y))
    groups = np.split(rows, data.sizes.cumsum()[:-1], axis=1)
    numbers = [np.unique(group, axis=0, return_inverse=True)[1] for group in groups]
    return np.stack(numbers, axis=-1).astype(np.int32).reshape(*classes.shape[:2], -1, 2)
