"""The three scopes: which runs share a count table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fcmi.errors import FcmiError
from fcmi.estimation.counts import count, loss_outcomes, prediction_outcomes
from fcmi.estimation.statistics import TRAINING_LOSS, Statistics

if TYPE_CHECKING:  # The Snakefile reads the names of bounds, and must start quickly.
    import xarray as xr

SCOPES = ("conditional", "unconditional", "pooled")


def has_losses(store: "xr.Dataset") -> bool:
    return "loss" in store or ("prediction" in store and "label" in store)


@dataclass(frozen=True)
class Runs:
    """One epoch of a store, as arrays (supersample, run, pair[, side])."""

    mask: np.ndarray
    loss: np.ndarray
    """Boolean if every loss is 0 or 1."""
    prediction: np.ndarray | None
    has_two_classes: bool = False
    """Whether there are just two, so that a 0-1 loss tells what was predicted."""
    example: np.ndarray | None = None
    """(supersample, pair, side): the row in the pool. Without it, all examples are distinct."""
    chosen: np.ndarray | None = None
    """The same shape: the examples of a subgroup."""

    @classmethod
    def of(cls, store: "xr.Dataset") -> "Runs":
        """From a checked store without an epoch dimension."""
        if not has_losses(store):
            raise FcmiError(
                "bounds need a loss with a known range, and this store has only scores: give the "
                "loss a `scale` or a `range`. fcmi.audit needs neither"
            )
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
        example = store["example"].to_numpy() if "example" in store else None
        return cls(store["mask"].to_numpy(), loss, prediction, has_two_classes, example)

    @property
    def is_zero_one(self) -> bool:
        return self.loss.dtype == bool

    @cached_property
    def rank(self) -> np.ndarray:
        """(supersample, run): an order by what the runs hold, whatever order they are stored in."""
        by_pair = [self.mask.astype(float), self.loss[..., 0] * 1.0, self.loss[..., 1] * 1.0]
        weight = np.sqrt(2 + sum(a.sum(1) * (k + 1) for k, a in enumerate(by_pair)))
        order = np.lexsort([np.einsum("srp,sp->sr", a, weight).round(6) for a in by_pair])
        return order.argsort(axis=1)

    def only(self, runs: np.ndarray) -> "Runs":
        """Some runs, (supersample, run), of each supersample."""
        index = np.arange(len(runs))[:, None], runs
        prediction = None if self.prediction is None else self.prediction[index]
        return replace(self, mask=self.mask[index], loss=self.loss[index], prediction=prediction)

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
            chosen=self.chosen,
        )


def combined(each: Statistics, scope: str, jackknife: bool = False) -> Statistics:
    """The unconditional or pooled estimate, or one for each supersample left out in turn."""
    supersamples = len(each.counts)
    weights = 1 - np.eye(supersamples) if jackknife else np.ones((1, supersamples))
    counts = symmetrised(each.counts.sum(1, keepdims=True)) if scope == "pooled" else each.counts
    shares = weights / weights.sum(1, keepdims=True)
    return Statistics(
        np.tensordot(weights, counts, 1),
        None if each.run_moments is None else shares @ each.run_moments,
        shares @ each.example_moment,
        each.gamma,
        n=each.n,
    )


def symmetrised(counts: np.ndarray) -> np.ndarray:
    """Each table, plus its copy with the sides swapped and U flipped."""
    return counts + counts[:, :, ::-1][..., [0, 2, 1, 3]]


def stacked(several: Sequence[Statistics]) -> Statistics:
    """Their estimates, one after the other."""
    if len(several) == 1:
        return several[0]
    arrays: dict[str, Any] = {}
    for name in (*Statistics.BY_PAIR, "run_moments", "example_moment"):
        parts = [getattr(each, name) for each in several]
        arrays[name] = None if parts[0] is None else np.concatenate(parts)
    return replace(several[0], **arrays)


def _determines(prediction: np.ndarray, loss: np.ndarray) -> bool:
    """Whether runs that predict the same for an example always have the same loss on it."""
    order = prediction.argsort(axis=1)
    steps = [np.diff(np.take_along_axis(a, order, 1), axis=1) != 0 for a in (prediction, loss)]
    return not (steps[1] & ~steps[0]).any()
