"""The scores and members of a study, from a store or from arrays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import expit
from scipy.stats import poisson

from fcmi.auditing.design import Design, design_of
from fcmi.errors import FcmiError
from fcmi.estimation.origin import class_names, settings_of
from fcmi.estimation.scopes import Runs, has_losses
from fcmi.outputs import SMALLEST_PROBABILITY

SIGNALS = ("logit", "probability", "loss")
LARGEST = 1e30
MOST_SCORES = 10**8


@dataclass(frozen=True)
class Scored:
    """Arrays are (run, example). A store's supersamples lie side by side."""

    scores: np.ndarray
    """Higher for what looks trained on: logits, or minus a loss."""
    members: np.ndarray
    are_logits: bool
    about_examples: pd.DataFrame
    """A row for each column: `example`, its row in the pool, and any `group` and `label`."""
    losses: np.ndarray | None = None
    """In [0, 1]."""
    supersamples: int = 1
    has_one_seed: bool | None = None
    """None if the seeds are not known."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def is_fixed(self) -> np.ndarray:
        """(example,): whether it was in all runs, or in none."""
        return np.asarray(self.members.all(0) | ~self.members.any(0))

    @cached_property
    def audited(self) -> np.ndarray:
        """The columns. Examples that never changed sides are left out, unless chance explains them.

        To leave those out would tie each coin to the others.
        """
        runs, share = len(self.members), self.members[:, ~self.is_fixed].mean()
        by_chance = len(self.is_fixed) * (share**runs + (1 - share) ** runs)
        is_chance = poisson.sf(self.is_fixed.sum() / 2 - 1, by_chance / 2) > 1e-6  # Two to a coin.
        return np.flatnonzero(~self.is_fixed | is_chance)

    @cached_property
    def design(self) -> Design:
        return design_of(self.members[:, self.audited])

    @property
    def memorised(self) -> tuple[np.ndarray, str]:
        """The loss whose rise, when an example is held out, is its memorisation; and its name."""
        if self.losses is not None:
            return self.losses, "0-1 loss" if self.losses.dtype == bool else "loss, from 0 to 1"
        return (
            (expit(-self.scores), "1 - probability") if self.are_logits else (-self.scores, "loss")
        )


def of_store(store: xr.Dataset) -> Scored:
    """`store` is checked, and has no epoch dimension."""
    members = store["mask"].to_numpy()[..., None] == np.arange(2)
    losses, notes = Runs.of(store).loss if has_losses(store) else None, []
    if "score" in store:
        scores = store["score"].to_numpy()
    else:
        assert losses is not None
        scores = -losses.astype(np.float32 if losses.dtype == bool else float)
        notes.append(
            "The store has no scores, so the attack saw only losses. That understates the risk: "
            "measure with scores=True."
        )
    if "prediction" in store and "label" in store:
        losses = store["prediction"].to_numpy() != store["label"].to_numpy()[:, None]
    columns = {"example": np.arange(members[:, 0].size)}
    columns |= {k: store[k].to_numpy().ravel() for k in ("example", "group", "label") if k in store}
    if "label" in store:
        columns["label"] = class_names(store)[columns["label"]]
    return _checked(
        Scored(
            side_by_side(scores),
            side_by_side(members),
            "score" in store and store["score"].attrs.get("signal", "logit") == "logit",
            pd.DataFrame(columns),
            None if losses is None else side_by_side(losses),
            store.sizes["supersample"],
            _has_one_seed(store),
            notes,
        )
    )


def side_by_side(array: np.ndarray) -> np.ndarray:
    """From (supersample, run, pair, side)."""
    return array.swapaxes(0, 1).reshape(array.shape[1], -1)


def _has_one_seed(store: xr.Dataset) -> bool | None:
    if "seed" in store:
        return len(np.unique(store["seed"])) == 1
    seeding = settings_of(store).get("seeding")
    return None if seeding is None else seeding == "fixed"


def of_arrays(scores: Any, members: Any, signal: str, losses: Any) -> Scored:
    if signal not in SIGNALS:
        raise FcmiError(f"signal must be one of {', '.join(SIGNALS)}, not {signal!r:.60}")
    chosen = _matrix("members", members)
    if not np.isin(chosen, (0, 1)).all():
        raise FcmiError("members must hold only true and false, or 1 and 0")
    values = _matrix("scores", scores, chosen.shape)
    if len(chosen) > chosen.shape[1] and not isinstance(members, xr.DataArray):
        raise FcmiError(
            "the arrays have {} runs of {} examples, so their axes seem swapped. Transpose them to "
            "(run, example), or give DataArrays with those dimensions".format(*chosen.shape)
        )
    if losses is not None:
        losses = _in_unit_range("losses", _matrix("losses", losses, chosen.shape))
    elif signal == "loss" and values.min() >= 0 and values.max() <= 1:
        losses = values
    if losses is not None:
        losses = losses.astype(bool if np.isin(losses, (0, 1)).all() else float)
    if signal == "probability":
        values = _in_unit_range("scores", values).astype(float)
        values = np.log(values + SMALLEST_PROBABILITY) - np.log(1 - values + SMALLEST_PROBABILITY)
    values, notes = _finite(-values.astype(float) if signal == "loss" else values)
    examples = pd.DataFrame({"example": np.arange(chosen.shape[1])})
    scored = Scored(values, chosen.astype(bool), signal != "loss", examples, losses, notes=notes)
    return _checked(scored)


def _matrix(name: str, given: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    if isinstance(given, xr.DataArray):
        if set(given.dims) != {"run", "example"}:
            raise FcmiError(f"{name} has the dimensions {given.dims}, not run and example")
        given = given.transpose("run", "example")
    try:
        array = np.asarray(given)
    except (ValueError, TypeError) as error:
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
    if array.dtype.kind == "f" and len(gaps := np.argwhere(np.isnan(array))):
        raise FcmiError(
            "{} has {:,} NaN, the first in run {} at example {}. Leave out those runs or "
            "examples".format(name, len(gaps), *gaps[0])
        )
    return array


def _in_unit_range(name: str, values: np.ndarray) -> np.ndarray:
    if len(outside := values[(values < -1e-6) | (values > 1 + 1e-6)]):
        raise FcmiError(f"{name} holds {outside[0]:g}, which is outside [0, 1]")
    return values.clip(0, 1)


def _finite(scores: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """An infinite score goes just beyond the finite ones."""
    scores = scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)
    if not (count := np.isinf(scores).sum()):
        return scores.clip(-LARGEST, LARGEST), []
    end = min(2 * float(np.abs(scores[np.isfinite(scores)]).max(initial=1)), LARGEST)
    return scores.clip(-end, end), [f"{count:,} infinite scores were taken as ±{end:g}."]


def _checked(scored: Scored) -> Scored:
    if scored.scores.size > MOST_SCORES:
        raise FcmiError(f"an audit takes up to {MOST_SCORES:,} scores: audit some of the examples")
    if scored.is_fixed.all():
        raise FcmiError(
            "no example was trained on in one run and held out in another, so there is nothing "
            "to compare. An audit needs two or more runs with other members"
        )
    return scored
