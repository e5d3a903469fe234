"""The scores and members that an audit needs: from a store, or from arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit

from fcmi.auditing.references import DEVIATIONS, Design, design_of, rates_follow_scores
from fcmi.base.arrays import aligned, as_numpy
from fcmi.base.errors import FcmiError
from fcmi.base.outputs import SMALLEST_PROBABILITY
from fcmi.estimation.caveats import copies_notes
from fcmi.estimation.stores import Runs, class_names, has_losses, settings_of
from fcmi.store import FILL_VALUES

SIGNALS = ("logit", "probability", "loss")
LARGEST_SCORE = 1e30
FLOAT32_LOGIT = 25 * np.log(2)
"""The logit from which a probability rounds to 1 in float32."""
MOST_SCORES = 10**8


@dataclass(frozen=True)
class ScoredRuns:
    """The runs of an audit, as arrays (run, example). A store's supersamples lie side by side."""

    scores: np.ndarray
    """The logits of the true class, or minus a loss: higher for what looks trained on."""
    members: np.ndarray
    """Whether the run trained on the example."""
    are_logits: bool
    about_examples: pd.DataFrame
    """A row for each column: `example`, its row in the pool, and any `group` and `label`."""
    losses: np.ndarray | None = None
    """The errors or the losses in [0, 1], if there are any."""
    supersamples: int = 1
    has_one_seed: bool = False
    """Whether the runs are known to have had, or may have been left with, the same seed."""
    has_own_masks: bool = False
    """Whether fcmi drew the masks, which then cannot depend on the examples."""
    notes: list[str] = field(default_factory=list)
    are_folds: bool = False
    """Whether the runs are k-fold splits that were made to resemble one given model."""

    @cached_property
    def example(self) -> np.ndarray:
        """(example,): a number for each distinct id. Columns that share one are one example."""
        ids = self.about_examples["example"]
        return ids.to_numpy() if ids.dtype.kind == "i" else pd.factorize(ids.astype(str))[0]

    @cached_property
    def is_constant(self) -> np.ndarray:
        """(example,): whether it was a member of all runs, or of none."""
        return np.asarray(self.members.all(0) | ~self.members.any(0))

    @cached_property
    def audited(self) -> np.ndarray:
        """The columns to attack: all if the coins are independent, else all but the constant ones.

        Leaving out columns that are constant by chance would make the coins dependent.
        """
        keeps_all = self.are_folds or design_of(self.members) is Design.INDEPENDENT
        return np.flatnonzero(~self.is_constant | keeps_all)

    @cached_property
    def design(self) -> Design:
        if self.are_folds:
            return Design.DEPENDENT
        members, scores = self.members[:, self.audited], self.scores[:, self.audited]
        design = design_of(members)
        is_in_doubt = design is Design.INDEPENDENT and not self.has_own_masks
        return Design.UNEQUAL if is_in_doubt and rates_follow_scores(members, scores) else design

    @property
    def memorisation_loss(self) -> tuple[np.ndarray, str]:
        """The loss whose rise, when an example is held out, is its memorisation; and its name."""
        if self.losses is not None:
            return self.losses, "0-1 loss" if self.losses.dtype == bool else "loss, from 0 to 1"
        return (
            (expit(-self.scores), "1 - probability") if self.are_logits else (-self.scores, "loss")
        )


def scores_of_store(store: xr.Dataset) -> ScoredRuns:
    """The scores of a checked store without an epoch dimension, or else minus its losses."""
    members = store["mask"].to_numpy()[..., None] == np.arange(2)
    losses, notes = Runs.of(store).loss if has_losses(store) else None, copies_notes(store)
    if "score" in store:
        scores = store["score"].to_numpy()
        is_logit = store["score"].attrs.get("signal", "logit") == "logit"
        scores = _unsaturated(scores) if is_logit else scores
    else:
        assert losses is not None
        scores = -losses.astype(np.float32 if losses.dtype == bool else float)
        notes.append(
            "The attack saw only losses, and no scores. That understates the risk: measure with "
            "scores=True."
        )
    if "prediction" in store and "label" in store:
        losses = store["prediction"].to_numpy() != store["label"].to_numpy()[:, None]
    columns = {"example": np.arange(members[:, 0].size)}
    columns |= {k: store[k].to_numpy().ravel() for k in ("example", "group", "label") if k in store}
    if "label" in store:
        columns["label"] = class_names(store)[columns["label"]]
    return _checked(
        ScoredRuns(
            side_by_side(scores),
            side_by_side(members),
            "score" in store and store["score"].attrs.get("signal", "logit") == "logit",
            pd.DataFrame(columns),
            None if losses is None else side_by_side(losses),
            store.sizes["supersample"],
            _has_one_seed(store),
            "seed" in store and "pool_size" in store.attrs,
            notes,
        )
    )


def side_by_side(array: np.ndarray) -> np.ndarray:
    """An array (supersample, run, pair, side), reshaped to (run, example)."""
    return array.swapaxes(0, 1).reshape(array.shape[1], -1)


def _has_one_seed(store: xr.Dataset) -> bool:
    settings = settings_of(store)
    learner = settings.get("learner")
    keeps_seeds = isinstance(learner, dict) and bool(learner.get("keep_seeds"))
    is_fixed = len(np.unique(store["seed"])) == 1 if "seed" in store else False
    return is_fixed or keeps_seeds or settings.get("seeding") == "fixed"


def with_signal(store: xr.Dataset, signal: str) -> xr.Dataset:
    """A checked store as `signal` asks it to be attacked: by its scores, or by its losses alone."""
    if signal not in ("logit", "loss"):
        raise FcmiError(f'with a store, signal can only be "loss", not {signal!r:.60}')
    if signal == "loss":
        return store.drop_vars("score", errors="ignore") if has_losses(store) else store
    if "prediction" in store and "score" not in store:
        raise FcmiError(
            "this store has predicted classes and no scores, and an attack on those finds far less "
            "than there is. Measure with scores=True, or set `scores: true` in the config. For the "
            'attack on losses alone, give signal="loss", or --signal loss'
        )
    return store


def scores_of_arrays(scores: Any, members: Any, signal: str, losses: Any) -> ScoredRuns:
    """Check and convert the arguments of `fcmi.audit` that stand in place of a store."""
    given = {"members": members, "scores": scores, "losses": losses}
    given = {name: _by_run_and_example(name, array) for name, array in given.items()}
    (members, scores, losses), ids = aligned(dict(zip(given, aligned(given)[0], strict=True)), 1)
    membership = _matrix("members", members)
    if not np.isin(membership, (0, 1)).all():
        raise FcmiError("members must hold only true and false, or 1 and 0")
    values = _matrix("scores", scores, membership.shape)
    if len(membership) > membership.shape[1] and not isinstance(members, xr.DataArray):
        raise FcmiError(
            "the arrays have {} runs of {} examples, so their axes seem swapped. Transpose them to "
            "(run, example), or give DataArrays with those dimensions".format(*membership.shape)
        )
    if losses is not None:
        losses = _in_unit_range("losses", _matrix("losses", losses, membership.shape))
    elif signal == "loss" and values.min() >= 0 and values.max() <= 1:
        losses = values
    if losses is not None:
        losses = losses.astype(bool if np.isin(losses, (0, 1)).all() else float)
    values, notes = as_scores(values, signal, signal != "loss")
    examples = pd.DataFrame(
        {"example": range(membership.shape[1]) if ids is None else ids.to_flat_index()}
    )
    scored = ScoredRuns(
        values, membership.astype(bool), signal != "loss", examples, losses, notes=notes
    )
    return _checked(scored)


def as_scores(values: np.ndarray, signal: str, are_logits: bool) -> tuple[np.ndarray, list[str]]:
    """Values of some `signal` as finite scores, and any note on them.

    Where scores are logits, a loss is the cross-entropy: minus the log of the probability.
    """
    if signal not in SIGNALS:
        raise FcmiError(f"signal must be one of {', '.join(SIGNALS)}, not {signal!r:.60}")
    if signal == "probability":
        if not are_logits:
            raise FcmiError("signal: the store's scores are minus a loss, and not of probabilities")
        values = logits_of_probabilities(_in_unit_range("scores", values))
    elif signal == "loss" and are_logits:
        if values.min() < -1e-6:
            raise FcmiError(f"target: a cross-entropy cannot be {values.min():g}")
        losses = values.astype(float).clip(0, -np.log(SMALLEST_PROBABILITY))
        values = -losses - np.log(SMALLEST_PROBABILITY - np.expm1(-losses))
    elif signal == "loss":
        values = -values.astype(float)
    values, notes = _finite(values)
    return _unsaturated(values) if are_logits else values, notes


def logits_of_probabilities(given: np.ndarray) -> np.ndarray:
    """ln p - ln(1 - p). A float32 of exactly 1 is taken for the least that would round to 1."""
    p = given.astype(float)
    rest = np.maximum(1 - p, np.exp(-FLOAT32_LOGIT) if given.dtype == np.float32 else 0)
    return np.log(p + SMALLEST_PROBABILITY) - np.log(rest + SMALLEST_PROBABILITY)


def _unsaturated(logits: np.ndarray) -> np.ndarray:
    """Logits of probabilities of 0 or 1, moved in to where float32 ends if the others end there."""
    for sign in (1, -1):
        is_extreme = sign * logits > -np.log(SMALLEST_PROBABILITY) - 1
        largest = np.max(sign * logits, where=~is_extreme, initial=0)
        if is_extreme.any() and FLOAT32_LOGIT - 4 < largest < FLOAT32_LOGIT:
            logits = np.where(is_extreme, sign * FLOAT32_LOGIT, logits)
    return logits


def refuse_reversed(scored: ScoredRuns) -> None:
    """Refuse scores that are clearly lower for members, by a sign test clustered by example."""
    centred = scored.scores - np.median(scored.scores, axis=1, keepdims=True)
    is_high = centred > np.median(centred, axis=0)
    terms = (is_high & scored.members).sum(0) - is_high.mean(0) * scored.members.sum(0)
    if terms.sum() < -DEVIATIONS * np.sqrt(2 * terms @ terms):
        raise FcmiError(
            "members score clearly lower than the others. If the scores are losses, give "
            'signal="loss", or their negatives. If 0 marks a member, give 1 - members. If this is '
            "as it should be, set members_score_lower"
        )


def _by_run_and_example(name: str, given: Any) -> Any:
    if not isinstance(given, xr.DataArray):
        return given
    if set(given.dims) != {"run", "example"}:
        raise FcmiError(f"{name} has the dimensions {given.dims}, not run and example")
    return given.transpose("run", "example")


def _matrix(name: str, given: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    try:
        array = as_numpy(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise FcmiError(f"{name} is no array (run, example): {error!s:.80}") from error
    if array.ndim != 2 or array.dtype.kind not in "biuf" or not array.size:
        raise FcmiError(
            f"{name} must be numbers (run, example), but has shape {array.shape} and type "
            f"{array.dtype}"
        )
    if shape and array.shape != shape:
        advice = ": the axes of one are swapped" if array.shape == shape[::-1] else ""
        raise FcmiError(
            f"{name} has shape {array.shape} and members {shape}, but both must be "
            f"(run, example){advice}"
        )
    if array.dtype.kind == "f" and len(gaps := np.argwhere(is_unwritten(array))):
        raise FcmiError(
            "{} has {:,} NaN, masked or never-written values, the first in run {} at example {}. "
            "Leave out those runs or examples".format(name, len(gaps), *gaps[0])
        )
    return array


def is_unwritten(values: np.ndarray) -> np.ndarray:
    """Whether each float is NaN, or the fill value that netCDF leaves where nothing was written."""
    return np.isnan(values) | (values == np.float64(FILL_VALUES["f8"]))


def _in_unit_range(name: str, values: np.ndarray) -> np.ndarray:
    if len(outside := values[(values < -1e-6) | (values > 1 + 1e-6)]):
        raise FcmiError(f"{name} holds {outside[0]:g}, which is outside [0, 1]")
    return values.clip(0, 1)


def _finite(scores: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The scores with infinite ones put at twice the largest finite one, and a note if so."""
    scores = scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)
    if not (count := np.isinf(scores).sum()):
        return scores.clip(-LARGEST_SCORE, LARGEST_SCORE), []
    end = min(2 * float(np.abs(scores[np.isfinite(scores)]).max(initial=1)), LARGEST_SCORE)
    return scores.clip(-end, end), [f"{count:,} infinite scores were taken as ±{end:g}."]


def _checked(scored: ScoredRuns) -> ScoredRuns:
    if scored.scores.size > MOST_SCORES:
        raise FcmiError(f"an audit takes up to {MOST_SCORES:,} scores: audit some of the examples")
    if scored.is_constant.all():
        raise FcmiError(
            "no example was trained on in one run and held out in another, so there is nothing "
            "to compare. An audit needs two or more runs with other members"
        )
    return scored
