"""From the outputs of runs to each example's loss, score and prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fcmi.base.arrays import as_numpy
from fcmi.base.errors import FcmiError, named_failures
from fcmi.base.files import as_records
from fcmi.base.outputs import LABELS, ROW_LOSSES, logits_of, true_class_logit
from fcmi.data.pool import Label
from fcmi.data.supersamples import Supersamples
from fcmi.learners.usercode import load_object
from fcmi.losses import LOSSES, NO_METRICS, LossSettings

ROUNDING = 1e-6
LARGEST_LOSS = float(np.finfo(np.float32).max)
"""A larger loss counts as this in a score, so that sums of scores are finite."""


@dataclass(frozen=True)
class Scorer:
    """Applies a loss to the records of runs."""

    loss: LossSettings
    labels: Sequence[Label] = ()
    """The classes as the user's own loss is shown them."""
    with_scores: bool = False

    def scored(self, records: np.ndarray, samples: Sequence[Supersamples]) -> np.ndarray:
        """The records with each run's losses and scores, and classes in place of probabilities."""
        each = [self._of_run(run, samples[run["supersample"]]) for run in records]
        fields = {name: records[name] for name in records.dtype.names or ()}
        fields |= {name: np.stack([run[name] for run in each]) for name in each[0]}
        if self.loss.returns.per_class:
            likeliest = np.stack([run["output"].argmax(-1) for run in records])
            fields["output"] = fields.pop("classes", likeliest).astype(likeliest.dtype)
        return as_records(dict(sorted(fields.items())))

    def baseline(self, data: Supersamples) -> float:
        """The mean loss of one answer for all rows, or NaN if the loss takes no such answer.

        That is the commonest class, the classes' shares, or the targets' mean or median.
        """
        returns = self.loss.returns
        if returns is ROW_LOSSES or not self.loss.limits:
            return np.nan
        if returns.is_real:
            answer = np.median(data.y, 0) if self.loss.name == "absolute" else data.y.mean(0)
        else:
            shares = np.bincount(data.y, minlength=data.classes) / len(data.y)
            answer = shares if returns.per_class else shares.argmax()
        try:
            raw = self._raw(np.broadcast_to(answer, (1, len(data.y), *np.shape(answer))), data.y)
        except FcmiError:
            return np.nan
        return float(data.means(np.clip(raw / self.loss.limits[1], 0, 1)).mean())

    def _of_run(self, run: Any, data: Supersamples) -> dict[str, np.ndarray]:
        """One run's `loss` and `score`, each (epoch, pair, side), and its `clipped`.

        `clipped` holds the number of held-out rows whose loss was cut off, and the number of all.
        """
        returns, outputs, fields = self.loss.returns, data.by_row(run["output"]), {}
        if self.with_scores and returns.has_classes:
            is_held = "score" in run.dtype.names
            scores = (
                data.by_row(run["score"])
                if is_held
                else true_class_logit(logits_of(outputs), data.y)
            )
            fields["score"] = data.means(scores)
        if self.loss.name == "zero_one" and not data.is_grouped:
            return fields  # The store's labels and predictions say it all.
        raw = self._raw(outputs, data.y)
        if not returns.has_classes and (self.with_scores or returns is ROW_LOSSES):
            fields["score"] = data.means(-np.minimum(raw, LARGEST_LOSS))
        if self.loss.limits:
            low, high = self.loss.limits
            held_out = raw[-1, data.training_rows(1 - run["mask"])]
            is_clipped = (held_out > high) | (held_out < low - ROUNDING)
            fields["clipped"] = np.array([is_clipped.sum(), len(held_out)])
            fields["loss"] = data.means(np.clip((raw - low) / (high - low), 0, 1))
        return fields

    def _raw(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The losses (epoch, row), before any scaling."""
        if not self.loss.name:
            return np.array([self._own(epoch, y) for epoch in outputs])
        raw = LOSSES[self.loss.name].raw(outputs, y[None])
        if self.loss.returns is ROW_LOSSES and self.loss.scale and raw.min() < -ROUNDING:
            raise FcmiError(
                f"the learner returned the loss {raw.min():g}, but a `scale` is for losses from 0. "
                "Give `range`, the losses that count as 0 and as 1, in its place"
            )
        return raw

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return load_object(self.loss.function)

    def _own(self, outputs: np.ndarray, y: np.ndarray) -> np.ndarray:
        if self.loss.returns is LABELS:
            outputs, y = (np.array(self.labels)[indices] for indices in (outputs, y))
        params = self.loss.params or {}
        with named_failures("the loss"):
            losses = as_numpy(self._function(outputs.copy(), y.copy(), **params)).astype(float)
        if not losses.ndim:
            raise FcmiError(f"the loss returned one number for all rows. {NO_METRICS}")
        if losses.shape != y.shape[:1]:
            raise FcmiError(
                f"the loss returned shape {losses.shape}, not one for each of {len(y)} rows"
            )
        highest = np.inf if self.loss.scale else 1 + ROUNDING
        if len(outside := losses[~((losses >= -ROUNDING) & (losses <= highest))]):
            raise FcmiError(
                f"the loss returned {outside[0]:g}. It must be from 0 to 1, or be 0 or more and "
                "have a `scale`, the loss that counts as 1"
            )
        return losses


def numbered(classes: np.ndarray, data: Supersamples) -> np.ndarray:
    """The store's `prediction` for one supersample: (run, epoch, pair, side).

    For a group, it is a number for each distinct list of its rows' classes.
    """
    if not data.is_grouped:
        return classes
    rows = classes[..., : len(data.y)].reshape(-1, len(data.y))
    groups = np.split(rows, data.sizes.cumsum()[:-1], axis=1)
    numbers = [np.unique(group, axis=0, return_inverse=True)[1] for group in groups]
    return np.stack(numbers, axis=-1).astype(np.int32).reshape(*classes.shape[:2], -1, 2)
