"""The few lines that a user can quote."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr

from fcmi.arguments import type_checked
from fcmi.estimation.corrected import method_for
from fcmi.estimation.formulas import BOUNDS, MEASURED, fast_rate
from fcmi.estimation.origin import clipped_share
from fcmi.estimation.rows import Request, Row, Rows
from fcmi.estimation.scopes import SCOPES, Runs
from fcmi.estimation.table import SHUFFLES, last_epoch
from fcmi.store import checked

QUOTED = fast_rate.__name__
"""Always this one, conditional and corrected. Taking the least of many estimates would bias it."""
FEWEST_MASKS = 8
MASKS_TO_SAY_NOISE = 15
MUCH_CLIPPED = 0.05
More = Literal["masks", "supersamples", "data"]


@dataclass(frozen=True, repr=False)
class Summary:
    """Printed, it is a few lines. Each interval is a 95% one, for new data."""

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
    """Whether, from enough runs, neither the gap nor the bound can be told from 0."""
    more: More
    """Which to double next."""
    reason: str
    too_few_runs: bool = False
    """Whether more masks are needed to tell the value from its floor."""
    clipped: float = 0.0
    """The share of the held-out losses that the loss's scale cut off."""

    def __repr__(self) -> str:
        sizes = f"n = {self.n}, supersamples = {self.supersamples}, masks = {self.masks}"
        return "\n".join(
            [
                sizes if self.epoch is None else f"{sizes}, epoch {self.epoch}",
                f"Errors   {self.train_error:.4f} in training, {self.test_error:.4f} held out",
                f"Gap      {with_interval(self.gap, self.gap_low, self.gap_high)}",
                f"Bound    {with_interval(self.value, self.low, self.high)}: {self.bound}, "
                "conditional, corrected",
                f"Verdict  {self.verdict}",
                *(f"Note     {note}" for note in self.notes),
                f"Next     More {self.more}: {self.reason}.",
            ]
        )

    @property
    def verdict(self) -> str:
        return f"{self._judgement()} It is about the loss, not privacy."

    def _judgement(self) -> str:
        shuffled = f"shuffled masks give {self.floor:.4f}."
        if self.too_few_runs:
            return f"Too few runs to tell the bound: {shuffled}"
        if self.vacuous:
            return "Vacuous: the bound allows a test error of 1."
        if self.noise:
            return f"Noise: the gap may be 0, and {shuffled}"
        return f"Neither vacuous nor noise: {shuffled}"

    @property
    def notes(self) -> list[str]:
        notes = {
            "The gap itself is clear: its interval excludes 0.": (
                self.too_few_runs and (self.gap_low > 0 or self.gap_high < 0)
            ),
            "The estimate of the bound is below the measured gap, though the true bound is at "
            "least the true gap.": round(self.value, 4) < round(self.gap, 4),
            f"The scale cut off {self.clipped:.0%} of the held-out losses, so all this is about "
            "the clipped loss.": self.clipped >= MUCH_CLIPPED,
        }
        return [note for note, applies in notes.items() if applies]


@type_checked
def summary(dataset: xr.Dataset) -> Summary:
    """The errors, the gap and the bound to quote, at the last epoch, and what to get more of.

    The bound measures what the loss reveals of the masks. It says nothing of what an attacker can
    learn: for that, see `fcmi.audit`.
    """
    store = last_epoch(checked(dataset))
    epoch = store["epoch"].item() if "epoch" in store.coords else None
    return summary_of(Runs.of(store), store.sizes["pair"], epoch, clipped_share(store))


def summary_of(runs: Runs, n: int, epoch: int | None = None, clipped: float = 0.0) -> Summary:
    rows, (supersamples, masks, _) = quoted_rows(runs), runs.mask.shape
    (gap, train, test), (bound,) = rows.measured.values(), rows.bounds()
    has_gap = gap.low > 0 or gap.high < 0
    is_open = bound.is_at_floor and (has_gap or masks < MASKS_TO_SAY_NOISE)
    more, reason = _advice(rows, bound)
    return Summary(
        n=n,
        supersamples=supersamples,
        masks=masks,
        epoch=epoch,
        train_error=train.value,
        test_error=test.value,
        gap=gap.value,
        gap_low=gap.low,
        gap_high=gap.high,
        bound=QUOTED,
        value=bound.value,
        low=bound.low,
        high=bound.high,
        floor=bound.floor,
        vacuous=bound.is_vacuous,
        noise=bound.is_at_floor and not is_open,
        more=more,
        reason=reason,
        too_few_runs=is_open,
        clipped=clipped,
    )


def quoted_rows(runs: Runs, corrected: bool = True) -> Rows:
    """The errors and the bound to quote."""
    return Rows(runs, Request([*MEASURED, QUOTED], {}, corrected, SHUFFLES, scopes=SCOPES[:1]))


def as_columns(rows: Rows, bound: Row) -> dict[str, float]:
    """The two errors, `gap` and `bound`, each followed by its `_low` and `_high`."""
    named = {name: rows.measured[name] for name in ("train_error", "test_error", "gap")}
    return {
        name + suffix: number
        for name, row in (named | {"bound": bound}).items()
        for suffix, number in (("", row.value), ("_low", row.low), ("_high", row.high))
    }


def _advice(rows: Rows, bound: Row) -> tuple[More, str]:
    """Masks lessen the bias. Supersamples narrow the interval, as far as the pool allows."""
    assert bound.estimate
    masks = rows.runs.mask.shape[1]
    if masks < FEWEST_MASKS:
        return "masks", f"with fewer than {FEWEST_MASKS}, the bound can be far off"
    if bound.is_at_floor and bound.floor > 0:
        return "masks", "they lower the floor"
    error = rows.luck.error(bound.estimate)
    if not error.variance > 1e-20:
        return "data", "the examples drawn all behave alike, so only others could tell more"
    margin, pool = np.mean(error.margins), error.pool / error.variance
    gains = margin * (1 - np.sqrt([(1 + pool) / 2, 1 - pool / 2]))  # Twice the draws, or the rows.
    if (drift := abs(_from_half_the_masks(rows.runs) - bound.value)) > gains.max():
        return "masks", f"half as many would move the bound by {drift:.4f}"
    if gains[1] > gains[0]:
        limit = margin * (1 - np.sqrt(pool))
        return "data", f"more runs could take only about {limit:.4f} off each end of the interval"
    gain = f"about {gains[0]:.4f} off each end of the interval"
    return "supersamples", f"twice as many would take {gain}"


def _from_half_the_masks(runs: Runs) -> float:
    key, order = (QUOTED, SCOPES[0]), runs.rank.argsort(axis=1)
    halves = [runs.only(order[:, start::2]) for start in (0, 1)]
    found = [method_for(half, True).values([half.mask], {key: BOUNDS[QUOTED]}) for half in halves]
    return float(np.mean([values[key] for values in found]))


def with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.4f}" if np.isnan(low) else f"{value:.4f} (95%: {low:.4f} to {high:.4f})"
