"""From the runs of one epoch to their results: each quantity's value, interval, floor and marks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr

from fcmi.base.errors import FcmiError
from fcmi.base.outputs import MEASURE
from fcmi.base.progress import with_progress
from fcmi.estimation import formulas
from fcmi.estimation.bayes import EmpiricalBayes
from fcmi.estimation.formulas import BOUNDS, ERRORS, QUANTITIES, SGLD_BOUNDS, Bound
from fcmi.estimation.influence import Influence
from fcmi.estimation.intervals import (
    Estimate,
    Interval,
    Sampling,
    bound_interval,
    interval,
    is_clearly_below,
)
from fcmi.estimation.measures import mean_of_measure, measures_of
from fcmi.estimation.own import RawBound, own_bounds
from fcmi.estimation.plugin import Jackknife, Key, PlugIn, Wanted, evaluate
from fcmi.estimation.statistics import SCOPES, Statistics, Unavailable
from fcmi.estimation.stores import Runs
from fcmi.results import AT_FLOOR, BELOW_THE_GAP, Estimator, Result

SHUFFLES, FEWEST_SHUFFLES = 20, 5
"""The floor limits the bias, so an interval needs some shuffles even if no floor is asked for."""
FLOOR_MARGIN, FLOOR_DEVIATIONS = 0.05, 4
VACUOUS = "vacuous"
NO_INTERVAL = "no interval: it needs more supersamples or more data"


@dataclass(frozen=True)
class Request:
    """Which quantities to estimate, and how. `fcmi.bounds` describes the fields."""

    names: Sequence[str]
    corrected: bool
    own: Mapping[str, Bound] = field(default_factory=dict)
    raw: Mapping[str, RawBound] = field(default_factory=dict)
    shuffles: int = SHUFFLES
    seed: int = 0
    gamma: float = 1.0
    scopes: Sequence[str] = SCOPES
    values_only: bool = False
    """Whether to leave out the bounds' intervals and floors, which take most of the time."""

    @classmethod
    def of(
        cls, only: str | Sequence[str] | None, default: Iterable[str], own: Any, **options: Any
    ) -> "Request":
        """The request for a user's arguments. Their own bounds are always among its names."""
        added = own_bounds(own)
        names = [only] if isinstance(only, str) else list(only or default)
        allowed = [*QUANTITIES, *added]
        if unknown := [name for name in names if not (name in allowed or name.startswith(MEASURE))]:
            raise FcmiError(f"there is no bound {unknown[0]!r}, only {', '.join(allowed)}")
        raw = {name: bound for name, bound in added.items() if isinstance(bound, RawBound)}
        own = {name: bound for name, bound in added.items() if isinstance(bound, Bound)}
        return cls([*names, *added], own=own, raw=raw, **options)

    @property
    def estimator(self) -> Estimator:
        return "corrected" if self.corrected else "plug-in"


def estimator_for(
    runs: Runs, corrected: bool, gamma: float = 1.0
) -> PlugIn | EmpiricalBayes | Jackknife:
    """The plug-in estimator, or else the corrected one that suits the loss."""
    if not corrected:
        return PlugIn(runs, gamma)
    return EmpiricalBayes(runs, gamma) if runs.is_zero_one else Jackknife(runs)


class Estimation:
    """The results of a request on the runs of one epoch, or of one subgroup in it."""

    results: dict[Key, Result]
    """The requested results, in the order of a bounds table."""
    estimates: dict[Key, Estimate]
    """The estimate behind each result that has a value."""

    def __init__(
        self, runs: Runs, request: Request, epoch: Any = None, store: xr.Dataset | None = None
    ) -> None:
        if "fcmi" not in request.names and not request.own:  # Counting predictions is slow.
            runs = replace(runs, prediction=None)
        self.runs, self.request, self.epoch, self.sampling = runs, request, epoch, Sampling([runs])
        self.results, self.estimates = {}, {}
        self._counted = runs.statistics(runs.mask, request.gamma)
        self._influence = cache(partial(Influence, self._counted))
        self._add_errors()
        self._add_bounds()
        if store is not None:
            for name, bound in request.raw.items():
                self._add_raw_bound(name, bound, store)
            if "sgld_sum" in store:
                self._add_sgld_bounds(store["sgld_sum"])
            for name in (name for name in request.names if name.startswith(MEASURE)):
                self._add_measure(name, measures_of(store).get(name))
        self.results = {k: r for k, r in self.results.items() if r.quantity in request.names}

    @classmethod
    def of(cls, store: xr.Dataset, request: Request, epoch: Any = None) -> "Estimation":
        """The estimation for a checked store that has no epoch dimension."""
        return cls(Runs.of(store), request, epoch, store)

    def _add_errors(self) -> None:
        """Add the gap and the two errors. They are plain means, so they need no correction."""
        for name, formula in ERRORS.items():
            influence = self._influence("conditional").values(formula)
            estimate = replace(Estimate.of_mean(formula(self._counted)), influence=influence)
            ends = interval(estimate, self.sampling, least=-1 if name == "gap" else 0, most=1)
            self._add((name, "conditional"), estimate, ends)

    def _add_bounds(self) -> None:
        runs, request = self.runs, self.request
        bounds = {name: b for name, b in {**BOUNDS, **request.own}.items() if name in request.names}
        scopes = {*request.scopes, *(["pooled"] if "unconditional" in request.scopes else [])}
        wanted = {(k, s): b for s in SCOPES for k, b in bounds.items() if s in scopes & {*b.scopes}}
        if not wanted:
            return
        estimator = estimator_for(runs, request.corrected, request.gamma)
        observed = estimator.statistics(runs.mask) if request.corrected else self._counted
        reasons = self._reasons_for_no_value(observed, wanted)
        valid = {key: bound for key, bound in wanted.items() if key not in reasons}
        is_whole = valid and not request.values_only
        estimates, shuffled = self._estimates(estimator, observed, valid) if is_whole else ({}, {})
        values = estimator.values([runs.mask], valid) if valid and request.values_only else {}
        for key, bound in wanted.items():
            if key in reasons:
                self._add_without_value(key, reasons[key])
            elif request.values_only:
                value = float(values[key].item())
                marks = (VACUOUS,) * self._is_vacuous(value)
                self.results[key] = Result(*key, request.estimator, self.epoch, value, marks=marks)
            else:
                self._add_bound(key, bound, estimates[key], shuffled[key])

    def _estimates(
        self, estimator: PlugIn | EmpiricalBayes | Jackknife, observed: Statistics, wanted: Wanted
    ) -> tuple[dict[Key, Estimate], dict[Key, np.ndarray]]:
        """Each bound's estimate, with its influence values and its bias; and its shuffled values.

        Pairs are exchangeable, so the unconditional scope has the true value of the pooled one. Its
        estimate is further off by the difference of the two.
        """
        count = min(max(self.request.shuffles, FEWEST_SHUFFLES), estimator.most_shuffles)
        masks = self.runs.shuffled_masks(count, self.request.seed)
        shuffled = estimator.values(with_progress(masks, "Shuffling masks", count), wanted)
        estimates = estimator.estimates(observed, wanted)
        for (name, scope), bound in wanted.items():
            if scope != "unconditional":
                estimate = _with_floor(estimates[name, scope], shuffled[name, scope])
                influence = self._influence_values(name, scope, bound)
                estimates[name, scope] = replace(estimate, influence=influence)
        for name in (name for name, scope in wanted if scope == "unconditional"):
            own, pooled = estimates[name, "unconditional"], estimates[name, "pooled"]
            (down, up), excess = pooled.widened(0, 0), own.value - pooled.value
            bias = max(down + excess, 0), max(up - excess, 0)
            estimates[name, "unconditional"] = replace(
                own, influence=pooled.influence, sensitivity=None, bias=bias
            )
        return estimates, shuffled

    def _influence_values(self, name: str, scope: str, bound: Bound) -> np.ndarray | None:
        """None for a user's bound that is no function of means over pairs."""
        formula, influence = bound.on_one_supersample or bound.formula, self._influence(scope)
        is_smooth = name in BOUNDS or scope == "pooled" or influence.is_function_of_means(formula)
        return influence.values(formula) if is_smooth else None

    def _reasons_for_no_value(self, observed: Statistics, wanted: Wanted) -> dict[Key, str]:
        """The bounds whose conditions fail, or whose formula needs a statistic that is absent.

        The second can befall only a corrected or a user's bound, which is tried on a single pair.
        """
        arrays = {name: getattr(observed, name) for name in observed.BY_PAIR}
        one_pair = replace(observed, **{k: a[:, :1] for k, a in arrays.items() if a is not None})
        refusal, reasons = "not corrected" if self.request.corrected else "not applicable", {}
        for key, bound in wanted.items():
            if unmet := bound.unmet_condition(self.runs):
                reasons[key] = f"not applicable: {unmet}"
            elif self.request.corrected or key[0] in self.request.own:
                try:
                    with np.errstate(all="ignore"):
                        evaluate(one_pair, {key: bound})
                except Unavailable as error:
                    reasons[key] = f"{refusal}: {error}"
        return reasons

    def _add_bound(self, key: Key, bound: Bound, estimate: Estimate, shuffled: np.ndarray) -> None:
        """Add one bound. `shuffled` holds its values from shuffled masks."""
        gap = self.results["gap", "conditional"]
        marks = [*bound.marks, *self._marks(estimate)]
        # A user's function is treated as the built-in bounds are, unless its values rule that out.
        is_a_bound = key[0] in BOUNDS or not estimate.value < gap.low - 1e-9
        least = 0.0 if key[0] in BOUNDS or min(estimate.value, *shuffled) > -1e-9 else -np.inf
        at_least = (gap.low, gap.high) if is_a_bound else None
        ends = bound_interval(estimate, self.sampling, least, at_least)
        marks += [AT_FLOOR] if _is_at_floor(estimate.value, shuffled) else []
        asked_for = shuffled[: self.request.shuffles]
        self._add(key, estimate, ends, marks, asked_for.mean() if len(asked_for) else np.nan)

    def _add_raw_bound(self, name: str, bound: RawBound, store: xr.Dataset) -> None:
        """Add a user's function of each supersample. Its interval is from their spread."""
        key, request = (name, "conditional"), self.request
        if request.corrected:
            self._add_without_value(key, "not corrected: it is a function of the raw store")
            return
        if "loss" not in store:
            store = store.assign(loss=(store["prediction"].dims, self.runs.loss.astype(float)))
        masks = self.runs.shuffled_masks(max(request.shuffles, FEWEST_SHUFFLES), request.seed)
        estimate = Estimate.of_mean(bound.values(name, store, self.runs.mask))
        shuffled = np.array([bound.values(name, store, mask).mean() for mask in masks])
        declared = Bound(ERRORS["gap"], key[1:], ())
        self._add_bound(key, declared, _with_floor(estimate, shuffled), shuffled)

    def _add_sgld_bounds(self, sums: xr.DataArray) -> None:
        """Add the two bounds that come from the gradients of SGLD, and not from count tables."""
        valid, published = ((name, "conditional") for name in SGLD_BOUNDS)
        if self.request.corrected:
            reason = "not corrected: it comes from gradients, so few masks do not bias it"
            self._add_without_value(valid, reason)
            self._add_without_value(published, reason)
            return
        if not isinstance(sums.attrs.get("batch_size"), Real) or not sums.attrs["batch_size"] >= 1:
            raise FcmiError("`sgld_sum` needs the attribute batch_size, a number from 1")
        arguments = sums.to_numpy(), self.runs.mask.shape[2], sums.attrs["batch_size"]
        if sums.attrs.get("noise") == "published":
            reason = "not applicable: needs Langevin noise, not the published noise"
            self._add_without_value(valid, reason)
        else:
            estimate = Estimate.of_mean(formulas.sgld(*arguments))
            ends = interval(estimate, self.sampling, least=0, most=np.inf)
            self._add(valid, estimate, ends, self._marks(estimate))
        estimate = Estimate.of_mean(formulas.sgld_published(*arguments))
        ends = interval(estimate, self.sampling, least=0, most=np.inf)
        self._add(
            published, estimate, ends, ["as published; no valid bound", *self._marks(estimate)]
        )

    def _add_measure(self, name: str, values: xr.DataArray | None) -> None:
        """Add a measure's mean. Its interval is from the spread over supersamples."""
        key, estimate = (name, "conditional"), None if values is None else mean_of_measure(values)
        if estimate is None:
            self._add_without_value(key, "not recorded in every run")
        else:
            margin = self.sampling.variance(estimate).margin
            self._add(key, estimate, (estimate.value - margin, estimate.value + margin))

    def _is_vacuous(self, value: float) -> bool:
        return bool(value + self._counted.train_error.mean() >= 1 - 1e-9)

    def _marks(self, estimate: Estimate) -> list[str]:
        """A bound says nothing if it lets the test error reach 1, and is false below the gap."""
        if self._is_vacuous(estimate.value):
            return [VACUOUS]
        key = "gap", "conditional"
        is_below = is_clearly_below(estimate, self.estimates[key], self.results[key].low)
        return [BELOW_THE_GAP] if is_below else []

    def _add(
        self,
        key: Key,
        estimate: Estimate,
        ends: Interval,
        marks: Sequence[str] = (),
        floor: float = np.nan,
    ) -> None:
        marks = (*marks, NO_INTERVAL) if np.isnan(ends[0]) else tuple(marks)
        margin = self.sampling.variance(estimate).margin
        numbers = estimate.value, estimate.std, *ends, float(floor), margin
        self.results[key] = Result(*key, self.request.estimator, self.epoch, *numbers, marks)
        self.estimates[key] = estimate

    def _add_without_value(self, key: Key, reason: str) -> None:
        self.results[key] = Result(*key, self.request.estimator, self.epoch, marks=(reason,))


def _with_floor(estimate: Estimate, shuffled: np.ndarray) -> Estimate:
    """The estimate with the bias that its values from shuffled masks leave possible.

    A value at its floor may be all bias. Otherwise a plug-in may be too high by its whole floor. A
    corrected estimate's floor is the root of some leftover information, so it counts by its square.
    """
    value, floor, (down, up) = estimate.value, float(shuffled.mean()), estimate.bias
    if _is_at_floor(value, shuffled):
        return replace(estimate, bias=(max(value, down), up))
    if estimate.sensitivity is None:
        return replace(estimate, bias=(max(floor, down), max(-floor, up)))
    lowest, highest = estimate.sensitivity
    return replace(estimate, sensitivity=(min(lowest, max(value**2 - floor**2, 0) ** 0.5), highest))


def _is_at_floor(value: float, shuffled: np.ndarray) -> bool:
    """Whether a value cannot be told from those that shuffled masks give.

    It cannot if it is within 5% or four standard deviations of their mean, or below one of them.
    """
    floor = shuffled.mean()
    tolerance = max(FLOOR_MARGIN * floor, FLOOR_DEVIATIONS * shuffled.std())
    return bool(value <= max(floor + tolerance, shuffled.max()) + 1e-12)
