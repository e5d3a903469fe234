"""The rows of a bounds table for one epoch, each with its estimate, interval, floor and marks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from numbers import Real

import numpy as np
import xarray as xr

from fcmi.errors import FcmiError
from fcmi.estimation import formulas
from fcmi.estimation.corrected import method_for
from fcmi.estimation.estimate import Estimate
from fcmi.estimation.floors import at_floor, shuffled_masks
from fcmi.estimation.formulas import BOUNDS, MEASURED, Bound
from fcmi.estimation.influence import Influence
from fcmi.estimation.luck import Luck
from fcmi.estimation.plugin import Key, evaluated
from fcmi.estimation.scopes import SCOPES, Runs
from fcmi.estimation.statistics import Statistics, Unavailable

NO_INTERVAL = "no interval: it needs more supersamples or more data"


@dataclass(frozen=True)
class Request:
    names: Sequence[str]
    own: Mapping[str, Bound]
    corrected: bool
    shuffles: int
    seed: int = 0
    gamma: float = 1.0
    scopes: Sequence[str] = SCOPES


@dataclass(frozen=True)
class Row:
    bound: str
    scope: str
    estimate: Estimate | None = None
    low: float = np.nan
    high: float = np.nan
    floor: float = np.nan
    remark: str = ""
    """Without an estimate, why there is none."""
    is_vacuous: bool = False
    is_at_floor: bool = False

    @property
    def value(self) -> float:
        return self.estimate.value if self.estimate else np.nan

    @property
    def note(self) -> str:
        marks = {
            self.remark: bool(self.remark),
            "vacuous": self.is_vacuous,
            "at floor": self.is_at_floor,
            NO_INTERVAL: bool(self.estimate and np.isnan(self.low)),
        }
        return ", ".join(mark for mark, applies in marks.items() if applies)


class Rows:
    """Those of one epoch, or of a subgroup in it."""

    def __init__(self, runs: Runs, request: Request) -> None:
        if "fcmi" not in request.names and not request.own:  # Counting predictions is slow.
            runs = replace(runs, prediction=None)
        self.runs, self.request, self.luck = runs, request, Luck([runs])
        self.counted = runs.conditional(runs.mask, request.gamma)
        self._influence = cache(partial(Influence, self.counted))

    def of(self, store: xr.Dataset) -> list[Row]:
        """All that were asked for. `store` is the one that the runs came from."""
        rows = [*self.measured.values(), *self.bounds(), *self._sgld(store)]
        return [row for row in rows if row.bound in self.request.names]

    @cached_property
    def measured(self) -> dict[str, Row]:
        rows = {}
        for name, formula in MEASURED.items():
            terms = self._influence(SCOPES[0]).terms(formula)
            estimate = replace(Estimate.of_mean(formula(self.counted)), terms=terms)
            rows[name] = self._row((name, SCOPES[0]), estimate, -1 if name == "gap" else 0, 1)
        return rows

    def bounds(self) -> Iterator[Row]:
        runs, request = self.runs, self.request
        bounds = {name: b for name, b in {**BOUNDS, **request.own}.items() if name in request.names}
        wanted = {(k, s): b for s in request.scopes for k, b in bounds.items() if s in b.scopes}
        if not wanted:
            return
        method = method_for(runs, request.corrected, request.gamma)
        each = method.statistics(runs.mask) if request.corrected else self.counted
        objections = {name: bound.objection(runs) for name, bound in bounds.items()}
        notes = {k: f"not applicable: {objections[k[0]]}" for k in wanted if objections[k[0]]}
        in_doubt = bounds if request.corrected else request.own
        lacking = _lacking(
            each, {k: b for k, b in wanted.items() if k[0] in in_doubt and k not in notes}
        )
        notes |= {key: f"{method.refusal}: {reason}" for key, reason in lacking.items()}
        valid = {key: bound for key, bound in wanted.items() if key not in notes}
        estimates = method.estimates(each, valid) if valid else {}
        shuffles = min(request.shuffles, method.most_shuffles) if valid else 0
        floors = (
            method.values(shuffled_masks(runs, shuffles, request.seed), valid) if shuffles else {}
        )
        for key, bound in wanted.items():
            if key in notes:
                yield Row(*key, remark=notes[key])
            else:
                yield self._bound(key, bound, estimates[key], floors.get(key))

    def _bound(
        self, key: Key, bound: Bound, estimate: Estimate, shuffled: np.ndarray | None
    ) -> Row:
        formula, terms = bound.across_supersamples or bound.formula, None
        if key[0] in BOUNDS or key[1] == "pooled" or self._influence(SCOPES[0]).follows(formula):
            terms = self._influence(key[1]).terms(formula)
        row = self._row(key, replace(estimate, terms=terms), bound.least)
        row = replace(row, remark=bound.remark, is_vacuous=self._is_vacuous(row.value))
        if shuffled is not None:
            is_at_floor = at_floor(row.value, shuffled)
            row = replace(row, floor=float(shuffled.mean()), is_at_floor=is_at_floor)
        if row.is_at_floor and self.request.corrected:  # It may as well be 0.
            row = replace(row, low=np.minimum(row.low, 0))
        if key[0] in self.request.own:
            return row
        gap = self.measured["gap"]  # A proven bound is at least the gap.
        ends = np.maximum([row.low, row.high], [min(gap.low, row.value), gap.high]).tolist()
        return replace(row, low=ends[0], high=ends[1])

    def _row(self, key: Key, estimate: Estimate, least: float, most: float = np.inf) -> Row:
        value, unseen = estimate.value, self.luck.unseen
        down, up = self.luck.error(estimate).margins
        down = np.max([np.hypot(down, estimate.below), unseen * value])
        up = np.max([up, estimate.above, unseen * (1 - value)])
        low, high = np.clip([value - down, value + up], min(least, value), max(most, value))
        return Row(*key, estimate, float(low), float(high))

    def _is_vacuous(self, value: float) -> bool:
        """A loss is at most 1, so a bound that lets the test error reach 1 says nothing."""
        return bool(value + self.counted.train_error.mean() >= 1 - 1e-9)

    def _sgld(self, store: xr.Dataset) -> Iterator[Row]:
        if "sgld_sum" not in store:
            return
        if self.request.corrected:
            remark = "not corrected: it comes from gradients, so few masks do not bias it"
            yield from (Row(name, SCOPES[0], remark=remark) for name in ("sgld", "sgld_published"))
            return
        sums = store["sgld_sum"]
        if not isinstance(sums.attrs.get("batch_size"), Real) or not sums.attrs["batch_size"] >= 1:
            raise FcmiError("`sgld_sum` needs the attribute batch_size, a number from 1")
        arguments = sums.to_numpy(), store.sizes["pair"], sums.attrs["batch_size"]
        if sums.attrs.get("noise") == "published":
            remark = "not applicable: needs Langevin noise, not the published noise"
            yield Row("sgld", SCOPES[0], remark=remark)
        else:
            row = self._row(("sgld", SCOPES[0]), Estimate.of_mean(formulas.sgld(*arguments)), 0)
            yield replace(row, is_vacuous=self._is_vacuous(row.value))
        estimate = Estimate.of_mean(formulas.sgld_published(*arguments))
        row = self._row(("sgld_published", SCOPES[0]), estimate, 0)
        yield replace(row, remark="as published; no valid bound")


def _lacking(each: Statistics, wanted: Mapping[Key, Bound]) -> dict[Key, str]:
    """The rows whose formula asks for a statistic that is absent, by a trial on one pair."""
    arrays = {name: getattr(each, name) for name in each.BY_PAIR}
    trial = replace(each, **{name: a[:, :1] for name, a in arrays.items() if a is not None})
    reasons = {}
    for key, bound in wanted.items():
        try:
            with np.errstate(all="ignore"):
                evaluated(trial, {key: bound})
        except Unavailable as error:
            reasons[key] = str(error)
    return reasons
