"""The few lines that a user can quote."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from fcmi.arguments import type_checked
from fcmi.estimation.corrected import Corrected
from fcmi.estimation.formulas import MEASURED, fast_rate
from fcmi.estimation.rows import AT_FLOOR, VACUOUS, Request, rows_of
from fcmi.estimation.scopes import Runs
from fcmi.estimation.table import SHUFFLES, last_epoch
from fcmi.estimation.uncertainty import Estimate
from fcmi.store import checked

QUOTED = fast_rate.__name__
"""Always this one, conditional and corrected. Taking the least of many estimates would bias it."""
FEWEST_MASKS = 10


@dataclass(frozen=True, repr=False)
class Summary:
    """Printed, it is a few lines. An interval is NaN with one supersample."""

    n: int
    supersamples: int
    masks: int
    epoch: int | None
    train_error: float
    test_error: float
    gap: float
    gap_low: float
    gap_high: float
    bound: str
    value: float
    low: float
    high: float
    floor: float
    vacuous: bool
    noise: bool
    """Whether the value cannot be told from its floor."""
    more: Literal["masks", "supersamples"]
    """Which to double next."""
    reason: str

    def __repr__(self) -> str:
        sizes = f"n = {self.n}, supersamples = {self.supersamples}, masks = {self.masks}"
        return "\n".join(
            [
                sizes if self.epoch is None else f"{sizes}, epoch {self.epoch}",
                f"Errors   {self.train_error:.4f} in training, {self.test_error:.4f} held out",
                f"Gap      {_with_interval(self.gap, self.gap_low, self.gap_high)}",
                f"Bound    {_with_interval(self.value, self.low, self.high)}: {self.bound}, "
                "conditional, corrected",
                f"Verdict  {self._verdict()}",
                f"Next     More {self.more}: {self.reason}.",
            ]
        )

    def _verdict(self) -> str:
        if self.vacuous:
            return "Vacuous: it allows a test error of 1."
        if self.noise:
            return f"Noise: shuffled masks give {self.floor:.4f}, so no leak is seen."
        return f"Neither vacuous nor noise: shuffled masks give {self.floor:.4f}."


@type_checked
def summary(dataset: xr.Dataset) -> Summary:
    """The errors, the gap and the bound to quote, at the last epoch, and what to train next."""
    store = last_epoch(checked(dataset))
    request = Request([*MEASURED, QUOTED], {}, corrected=True, shuffles=SHUFFLES)
    rows = {row.bound: row for row in rows_of(store, request) if row.scope == "conditional"}
    gap, train, test, bound = (rows[name].estimate for name in request.names)
    assert gap and train and test and bound
    noise = AT_FLOOR in rows[QUOTED].note
    more, reason = _advice(store, bound, noise)
    return Summary(
        n=store.sizes["pair"],
        supersamples=store.sizes["supersample"],
        masks=store.sizes["run"],
        epoch=store["epoch"].item() if "epoch" in store.coords else None,
        train_error=train.value,
        test_error=test.value,
        gap=gap.value,
        gap_low=gap.interval[0],
        gap_high=gap.interval[1],
        bound=QUOTED,
        value=bound.value,
        low=bound.interval[0],
        high=bound.interval[1],
        floor=float(rows[QUOTED].floor),
        vacuous=VACUOUS in rows[QUOTED].note,
        noise=noise,
        more=more,
        reason=reason,
    )


def _advice(
    store: xr.Dataset, bound: Estimate, noise: bool
) -> tuple[Literal["masks", "supersamples"], str]:
    """Doubling either costs the same. Masks lessen the bias; supersamples narrow the interval."""
    supersamples, masks = store.sizes["supersample"], store.sizes["run"]
    if supersamples == 1:
        return "supersamples", "an interval needs two or more"
    if masks < FEWEST_MASKS:
        return "masks", f"fewer than {FEWEST_MASKS} say little about any example"
    if noise and bound.value > 0:
        return "masks", "they lower the floor"
    halves = [Runs.of(store.isel(run=slice(start, None, 2))) for start in (0, 1)]
    from_half = np.mean([fast_rate(Corrected(runs).statistics(runs.mask)) for runs in halves])
    drift = abs(from_half - bound.value)
    doubled = stdtrit(2 * supersamples - 1, 0.975) * bound.standard_error / np.sqrt(2)
    gain = max(0, bound.margin - doubled)
    if drift > gain:
        return "masks", f"half as many would move the bound by {drift:.4f}"
    return "supersamples", f"twice as many would take about {gain:.4f} off each end of the interval"


def _with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.4f}" if np.isnan(low) else f"{value:.4f} (95%: {low:.4f} to {high:.4f})"
