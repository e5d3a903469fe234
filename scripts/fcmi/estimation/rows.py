"""The rows of a bounds table for one epoch, each with its estimate, its floor and its marks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import xarray as xr

from fcmi.errors import FcmiError
from fcmi.estimation import formulas
from fcmi.estimation.corrected import Corrected
from fcmi.estimation.formulas import BOUNDS, MEASURED, Bound
from fcmi.estimation.plugin import Key, PlugIn, evaluated, mean_values
from fcmi.estimation.scopes import SCOPES, Runs
from fcmi.estimation.statistics import Statistics, Unavailable
from fcmi.estimation.uncertainty import Estimate, at_floor, shuffled_masks

VACUOUS, AT_FLOOR = "vacuous", "at floor"


@dataclass(frozen=True)
class Request:
    names: Sequence[str]
    own: Mapping[str, Bound]
    corrected: bool
    shuffles: int
    seed: int = 0
    gamma: float = 1.0


@dataclass(frozen=True)
class Row:
    bound: str
    scope: str
    estimate: Estimate | None = None
    floor: float = np.nan
    note: str = ""


def rows_of(store: xr.Dataset, request: Request) -> list[Row]:
    """`store` is checked, and has no epoch dimension."""
    runs = Runs.of(store)
    if "fcmi" not in request.names and not request.own:  # Counting predictions is slow.
        runs = replace(runs, prediction=None)
    measured = runs.conditional(runs.mask, request.gamma)
    errors = (measured.test_error - measured.train_error, measured.train_error, measured.test_error)
    rows = [
        *(
            Row(name, SCOPES[0], Estimate.of_mean(e))
            for name, e in zip(MEASURED, errors, strict=True)
        ),
        *_bound_rows(runs, measured, request),
        *_sgld_rows(store, runs, request.corrected),
    ]
    return [row for row in rows if row.bound in request.names]


def _bound_rows(runs: Runs, measured: Statistics, request: Request) -> Iterator[Row]:
    bounds = {name: b for name, b in {**BOUNDS, **request.own}.items() if name in request.names}
    if not bounds:
        return
    wanted = {(name, s): b for s in SCOPES for name, b in bounds.items() if s in b.scopes}
    method = Corrected(runs, request.gamma) if request.corrected else PlugIn(runs, request.gamma)
    each = method.statistics(runs.mask) if request.corrected else measured
    objections = {name: bound.objection(runs) for name, bound in bounds.items()}
    notes = {key: f"not applicable: {objections[key[0]]}" for key in wanted if objections[key[0]]}
    in_doubt = bounds if request.corrected else request.own
    lacking = _lacking(
        each, {k: b for k, b in wanted.items() if k[0] in in_doubt and k not in notes}
    )
    notes |= {key: f"{method.refusal}: {reason}" for key, reason in lacking.items()}
    valid = {key: bound for key, bound in wanted.items() if key not in notes}
    estimates = method.estimates(each, valid)
    shuffles = min(request.shuffles, method.most_shuffles) if valid else 0
    masks = shuffled_masks(runs, shuffles, request.seed) if shuffles else ()
    floors = mean_values(map(method.statistics, masks), valid)
    for key, bound in wanted.items():
        if key in notes:
            yield Row(*key, note=notes[key])
            continue
        estimate, shuffled = estimates[key], floors.get(key, np.empty(0))
        marks = [bound.remark, _vacuous(estimate.value, measured.train_error.mean())]
        if floors and at_floor(estimate.value, shuffled):
            marks.append(AT_FLOOR)
            if request.corrected:  # It may as well be 0.
                estimate = replace(estimate, below=np.inf)
        floor = shuffled.mean() if floors else np.nan
        yield Row(*key, estimate, floor, ", ".join(filter(None, marks)))


def _lacking(each: Statistics, wanted: Mapping[Key, Bound]) -> dict[Key, str]:
    """The rows whose formula asks for a statistic that is absent, by a trial on one pair."""
    predictions = None if each.prediction_counts is None else each.prediction_counts[:, :1]
    trial = replace(each, counts=each.counts[:, :1], prediction_counts=predictions)
    reasons = {}
    for key, bound in wanted.items():
        try:
            with np.errstate(all="ignore"):
                evaluated(trial, {key: bound})
        except Unavailable as error:
            reasons[key] = str(error)
    return reasons


def _vacuous(value: float, train_error: float) -> str:
    """A loss is at most 1, so a bound that lets the test error reach 1 says nothing."""
    return VACUOUS if value + train_error >= 1 - 1e-9 else ""


def _sgld_rows(store: xr.Dataset, runs: Runs, corrected: bool) -> Iterator[Row]:
    if "sgld_sum" not in store:
        return
    if corrected:
        note = "not corrected: it comes from gradients, so few masks do not bias it"
        yield from (Row(name, SCOPES[0], note=note) for name in ("sgld", "sgld_published"))
        return
    sums = store["sgld_sum"]
    if not isinstance(sums.attrs.get("batch_size"), Real) or not sums.attrs["batch_size"] >= 1:
        raise FcmiError("`sgld_sum` needs the attribute batch_size, a number from 1")
    arguments = sums.to_numpy(), store.sizes["pair"], sums.attrs["batch_size"]
    if sums.attrs.get("noise") == "published":
        note = "not applicable: needs Langevin noise, not the published noise"
        yield Row("sgld", SCOPES[0], note=note)
    else:
        estimate = Estimate.of_mean(formulas.sgld(*arguments))
        yield Row(
            "sgld", SCOPES[0], estimate, note=_vacuous(estimate.value, runs.trained_loss.mean())
        )
    estimate = Estimate.of_mean(formulas.sgld_published(*arguments))
    yield Row("sgld_published", SCOPES[0], estimate, note="as published; no valid bound")
