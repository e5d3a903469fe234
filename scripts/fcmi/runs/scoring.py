"""From the outputs of runs to each example's loss and prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.errors import FcmiError, named_failures
from fcmi.losses import LOSSES, LossSettings
from fcmi.training.usercode import load_object

ROUNDING = 1e-6


@dataclass(frozen=True)
class Scorer:
    """Its methods take the `output` of some runs, and the one supersample that they trained on.

    They return (run, epoch, pair, side).
    """

    loss: LossSettings
    labels: Sequence[Label] = ()
    """The classes as the user's own loss is shown them."""

    def losses(self, outputs: np.ndarray, data: Supersamples) -> np.ndarray:
        """A group's loss is the mean over its rows."""
        by_row = _by_row(outputs, data)
        if self.loss.name:
            losses = LOSSES[self.loss.name](by_row, data.y[None, None], self.loss.scale)
        else:
            losses = np.array([[self._own(epoch, data.y) for epoch in run] for run in by_row])
        if data.most_rows:
            sizes = data.sizes.ravel()
            losses = np.add.reduceat(losses, sizes.cumsum() - sizes, axis=-1) / sizes
        return losses.reshape(*losses.shape[:2], -1, 2)

    def predictions(self, outputs: np.ndarray, data: Supersamples) -> np.ndarray:
        """Class indices. For a group, a number for each distinct list of its rows' classes."""
        classes = _by_row(outputs, data)
        classes = classes.argmax(-1) if self.loss.needs == "probabilities" else classes
        if data.most_rows:
            each = np.split(classes.reshape(-1, len(data.y)), data.sizes.cumsum()[:-1], axis=1)
            numbers = [np.unique(rows, axis=0, return_inverse=True)[1] for rows in each]
            classes = np.stack(numbers, axis=-1).astype(np.int32)
        return classes.reshape(*outputs.shape[:2], -1, 2)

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
        return np.clip(losses / (self.loss.scale or 1), 0, 1)


def _by_row(outputs: np.ndarray, data: Supersamples) -> np.ndarray:
    if data.most_rows:
        return outputs[:, :, : len(data.y)]
    return outputs.reshape(*outputs.shape[:2], -1, *outputs.shape[4:])
