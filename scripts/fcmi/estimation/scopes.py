"""The three scopes: which runs share a count table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fcmi.estimation.counts import count, loss_outcomes, prediction_outcomes
from fcmi.estimation.statistics import TRAINING_LOSS, Statistics

if TYPE_CHECKING:  # The Snakefile reads the names of bounds, and must start quickly.
    import xarray as xr

SCOPES = ("conditional", "unconditional", "pooled")


@dataclass(frozen=True)
class Runs:
    """One epoch of a store, as arrays (supersample, run, pair[, side])."""

    mask: np.ndarray
    loss: np.ndarray
    """Boolean if every loss is 0 or 1."""
    prediction: np.ndarray | None
    has_two_classes: bool = False
    """Whether there are just two, so that a 0-1 loss tells what was predicted."""

    @classmethod
    def of(cls, store: "xr.Dataset") -> "Runs":
        """From a checked store without an epoch dimension."""
        prediction = store["prediction"].to_numpy() if "prediction" in store else None
        if "loss" in store:
            loss = store["loss"].to_numpy()
            loss = loss.astype(bool if ((loss == 0) | (loss == 1)).all() else float)
        else:
            loss = store["prediction"].to_numpy() != store["label"].to_numpy()[:, None]
        if prediction is not None and "loss" in store and not _determines(prediction, loss):
            prediction = None
        has_two_classes = False
        if prediction is not None and "label" in store:
            label = store["label"].to_numpy()
            low, high = min(prediction.min(), label.min()), max(prediction.max(), label.max())
            are_two = all(((part == low) | (part == high)).all() for part in (label, prediction))
            has_two_classes = are_two and np.array_equal(loss, prediction != label[:, None])
        return cls(store["mask"].to_numpy(), loss, prediction, has_two_classes)

    @cached_property
    def trained_loss(self) -> np.ndarray:
        return self._loss_on(self.mask)

    def _loss_on(self, mask: np.ndarray) -> np.ndarray:
        return np.where(mask, self.loss[..., 1], self.loss[..., 0])

    @cached_property
    def _loss_outcomes(self) -> tuple[np.ndarray, int, np.ndarray | None]:
        return loss_outcomes(self.loss)

    @cached_property
    def _prediction_outcomes(self) -> tuple[np.ndarray, int] | None:
        return None if self.prediction is None else prediction_outcomes(self.prediction)

    def conditional(self, mask: np.ndarray, gamma: float = 1.0) -> Statistics:
        """One estimate for each supersample, as if the runs had trained on `mask`."""
        counts = count(mask, *self._loss_outcomes).astype(float)
        times = np.einsum("spuo->spu", counts)
        losses = np.einsum("spuo,uo->spu", counts, TRAINING_LOSS)
        squares = np.divide(losses**2, times, out=np.zeros_like(times), where=times > 0)
        outcomes = self._prediction_outcomes
        return Statistics(
            counts,
            run_moments=(self._loss_on(mask).mean(2) ** 2).mean(1),
            example_moment=squares.sum((1, 2)) / mask[0].size,
            gamma=gamma,
            prediction_counts=count(mask, *outcomes) if outcomes else None,
            n=mask.shape[2],
        )


def combined(each: Statistics, scope: str, jackknife: bool = False) -> Statistics:
    """The unconditional or pooled estimate, or one for each supersample left out in turn."""
    supersamples = len(each.counts)
    weights = 1 - np.eye(supersamples) if jackknife else np.ones((1, supersamples))
    counts = each.counts
    if scope == "pooled":
        counts = counts.sum(1, keepdims=True)
        counts = counts + counts[:, :, ::-1][..., [0, 2, 1, 3]]  # Sides swapped and U flipped.
    shares = weights / weights.sum(1, keepdims=True)
    return Statistics(
        np.tensordot(weights, counts, 1),
        None if each.run_moments is None else shares @ each.run_moments,
        shares @ each.example_moment,
        each.gamma,
        n=each.n,
    )


def stacked(several: Sequence[Statistics]) -> Statistics:
    """Their estimates, one after the other."""
    if len(several) == 1:
        return several[0]
    arrays: dict[str, Any] = {}
    for name in ("counts", "run_moments", "example_moment", "prediction_counts"):
        parts = [getattr(each, name) for each in several]
        arrays[name] = None if parts[0] is None else np.concatenate(parts)
    return replace(several[0], **arrays)


def _determines(prediction: np.ndarray, loss: np.ndarray) -> bool:
    """Whether runs that predict the same for an example always have the same loss on it."""
    order = prediction.argsort(axis=1)
    steps = [np.diff(np.take_along_axis(a, order, 1), axis=1) != 0 for a in (prediction, loss)]
    return not (steps[1] & ~steps[0]).any()
