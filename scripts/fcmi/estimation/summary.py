"""The errors, the gap and the one bound to quote: of a whole store, and of its subgroups.

The bound to quote is an inequality for each example, averaged by convexity. So it holds over any
set of examples that is chosen without looking at the masks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from tabulate import tabulate

from fcmi.arrays import as_numpy, index_of, order_checksums
from fcmi.errors import FcmiError
from fcmi.estimation.caveats import clipped_share, data_notes, joined_notes, store_notes
from fcmi.estimation.estimates import VACUOUS, Estimation, Request, estimator_for
from fcmi.estimation.formulas import BOUNDS, ERRORS
from fcmi.estimation.guarantee import guarantee
from fcmi.estimation.intervals import NEGLIGIBLE_VARIANCE
from fcmi.estimation.stores import Runs, class_names, last_epoch
from fcmi.progress import with_progress
from fcmi.results import AT_FLOOR, GIVEN, WIDE_SUFFIXES, Result, to_wide_row
from fcmi.store import DIMENSIONS, checked
from fcmi.validation import type_checked

QUOTED = "fast_rate", "conditional"
"""The bound to quote. It is always the same, as the least of many estimates would be biased."""
HEADLINE = ("train_error", "test_error", "gap", "bound")
"""The quantities of a summary, as wide rows name them."""
FEWEST_MASKS = 8
MASKS_TO_SAY_NOISE = 15
MOST_SUBGROUPS = 1000
BY_EXAMPLE = DIMENSIONS["example"]
More = Literal["masks", "supersamples", "data"]


@dataclass(frozen=True, repr=False)
class Summary:
    """What `fcmi.summary` returns. It prints as a few lines. Intervals are 95%, for new data."""

    n: int
    supersamples: int
    masks: int
    epoch: int | None
    train_error: float
    test_error: float
    guarantee: float
    """With a probability of 95%, the trained models' mean error on new data is at most this."""
    gap: float
    gap_low: float
    gap_high: float
    bound: str
    """The name of the bound that `value`, `low`, `high` and `floor` are of."""
    value: float
    low: float
    high: float
    floor: float
    vacuous: bool
    noise: bool
    """Whether, from enough runs, neither the gap nor the bound can be told from 0."""
    more: More
    """Which of the three to double next, for the `reason` below."""
    reason: str
    too_few_runs: bool
    """Whether more masks are needed to tell the value from its floor."""
    results: Sequence[Result]
    """The errors, the gap and the bound, as rows of the table of results."""
    clipped: float = 0.0
    """The share of the held-out losses that the loss's scale cut off."""
    caveats: Sequence[str] = ()
    """The notes that are about the store, and not about this estimate."""

    def __repr__(self) -> str:
        at_most = np.ceil(1e4 * self.guarantee) / 1e4
        sizes = f"n = {self.n}, supersamples = {self.supersamples}, masks = {self.masks}"
        return "\n".join(
            [
                sizes if self.epoch is None else f"{sizes}, epoch {self.epoch}",
                f"Errors   {self.train_error:.4f} in training, {self.test_error:.4f} held out",
                f"At most  {at_most:.4f} on new data, averaged over these models: a 95% guarantee",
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
        }
        return [*(note for note, applies in notes.items() if applies), *self.caveats]


@type_checked
def summary(dataset: xr.Dataset) -> Summary:
    """The errors, a guarantee, the gap and the bound to quote, at the last epoch.

    The bound measures what the loss reveals of the masks. It says nothing of what an attacker can
    learn: for that, see `fcmi.audit`.
    """
    store = last_epoch(checked(dataset))
    epoch = store["epoch"].item() if "epoch" in store.coords else None
    found = summary_of(Runs.of(store), store.sizes["pair"], epoch)
    return replace(found, clipped=clipped_share(store), caveats=store_notes(store))


def summary_of(runs: Runs, n: int, epoch: int | None = None) -> Summary:
    """The summary of some runs, whose training sets have the size `n`."""
    estimation, (supersamples, masks, _) = estimate_headline(runs), runs.mask.shape
    train, test, gap, bound = headline_results(estimation)
    at_floor, has_gap = AT_FLOOR in bound.marks, gap.low > 0 or gap.high < 0
    too_few_runs = at_floor and (has_gap or masks < MASKS_TO_SAY_NOISE)
    more, reason = _advice(estimation)
    return Summary(
        n=n,
        supersamples=supersamples,
        masks=masks,
        epoch=epoch,
        train_error=train.value,
        test_error=test.value,
        guarantee=_guarantee(runs),
        gap=gap.value,
        gap_low=gap.low,
        gap_high=gap.high,
        bound=QUOTED[0],
        value=bound.value,
        low=bound.low,
        high=bound.high,
        floor=bound.floor,
        vacuous=VACUOUS in bound.marks,
        noise=at_floor and not too_few_runs,
        more=more,
        reason=reason,
        too_few_runs=too_few_runs,
        results=(train, test, gap, bound),
    )


def _guarantee(runs: Runs) -> float:
    """It is for the fewest examples that any run held out, which is n unless they are unpaired."""
    is_held_out = runs.mask[..., None] != np.arange(2)
    counted = is_held_out if runs.in_subgroup is None else is_held_out & runs.in_subgroup[:, None]
    if not (sizes := counted.sum((2, 3))).all():
        return 1.0
    return guarantee(float((runs.loss.sum((2, 3), where=counted) / sizes).mean()), int(sizes.min()))


def estimate_headline(runs: Runs, corrected: bool = True) -> Estimation:
    """Estimate the errors, the gap and the bound to quote."""
    return Estimation(runs, Request([*ERRORS, QUOTED[0]], corrected, scopes=QUOTED[1:]))


def headline_results(estimation: Estimation) -> list[Result]:
    """The results of `estimate_headline`, in the order and under the names of `HEADLINE`."""
    errors = [estimation.results[name, "conditional"] for name in HEADLINE[:-1]]
    return [*errors, replace(estimation.results[QUOTED], quantity="bound")]


def _advice(estimation: Estimation) -> tuple[More, str]:
    """What to get more of, and why.

    Masks lessen the bias. Supersamples narrow the interval, as far as the pool allows.
    """
    runs, bound = estimation.runs, estimation.results[QUOTED]
    if runs.mask.shape[1] < FEWEST_MASKS:
        return "masks", f"with fewer than {FEWEST_MASKS}, the bound can be far off"
    if AT_FLOOR in bound.marks and bound.floor > 0:
        return "masks", "they lower the floor"
    variance = estimation.sampling.variance(estimation.estimates[QUOTED])
    if not variance.total > NEGLIGIBLE_VARIANCE:
        return "data", "the examples drawn all behave alike, so only others could tell more"
    margin, pool = np.mean(variance.skewed_margins), variance.of_pool / variance.total
    gains = margin * (1 - np.sqrt([(1 + pool) / 2, 1 - pool / 2]))  # Twice the draws, or the rows.
    if (drift := abs(_from_half_the_masks(runs) - bound.value)) > gains.max():
        return "masks", f"half as many would move the bound by {drift:.4f}"
    if gains[1] > gains[0]:
        limit = margin * (1 - np.sqrt(pool))
        return "data", f"more runs could take only about {limit:.4f} off each end of the interval"
    gain = f"about {gains[0]:.4f} off each end of the interval"
    return "supersamples", f"twice as many would take {gain}"


def _from_half_the_masks(runs: Runs) -> float:
    """The mean of the bound to quote over the two halves of the runs."""
    halves = runs.halves()
    wanted = {QUOTED: BOUNDS[QUOTED[0]]}
    found = [estimator_for(half, corrected=True).values([half.mask], wanted) for half in halves]
    return float(np.mean([values[QUOTED] for values in found]))


def with_interval(value: float, low: float, high: float) -> str:
    return f"{value:.4f}" if np.isnan(low) else f"{value:.4f} (95%: {low:.4f} to {high:.4f})"


@type_checked
def subgroups(dataset: xr.Dataset, by: Any = "label", *, corrected: bool = True) -> pd.DataFrame:
    """A row for each subgroup of the examples, at the last epoch, with 95% intervals for new data.

    Args:
        dataset: A store.
        by: "label", or another variable of the store; or a value for each row of the pool, in the
            order of `x`. With groups, a mapping from each group's name to its value. It must be
            known without looking at the runs.
        corrected: Whether the bound is corrected, as that of `fcmi.summary` is.

    Returns:
        The subgroup's value, and the columns examples, train_error, test_error, gap and bound, the
        last four each with `_low` and `_high`, and then floor, note and bound_estimator.
    """
    store = last_epoch(checked(dataset))
    name, values = _subgroup_values(store, by)
    try:
        codes, found = pd.factorize(values, sort=True, use_na_sentinel=False)
    except TypeError as error:
        raise FcmiError(f"by: its values must be numbers or texts ({error})") from error
    if len(found) > MOST_SUBGROUPS:
        raise FcmiError(
            f"by: it has {len(found):,} values, and the limit is {MOST_SUBGROUPS:,}. Cut numbers "
            "into bands, as pandas.qcut does"
        )
    runs, codes = Runs.of(store), codes.reshape(-1, store.sizes["pair"], 2)
    rows = [
        _subgroup_row(runs, codes == code, corrected)
        for code in with_progress(range(len(found)), "Subgroups")
    ]
    numbers = [quantity + suffix for quantity in HEADLINE for suffix in WIDE_SUFFIXES.values()]
    table = pd.DataFrame(rows, columns=["examples", *numbers, "floor", "note"])
    table = table.astype(dict.fromkeys([*numbers, "floor"], float))
    table["note"] = [joined_notes(note, *data_notes(store)) for note in table["note"]]
    table["bound_estimator"] = "corrected" if corrected else "plug-in"
    found = class_names(store)[found] if isinstance(by, str) and by == "label" else found
    table.insert(0, "subgroup" if name in table else name, found)
    return table


def with_variable(store: xr.Dataset, values: pd.Series) -> tuple[xr.Dataset, str]:
    """The store with a further variable, and its name. `values` has one for each `example`."""
    name = GIVEN.format(values.name) if values.name in store.variables else str(values.name)
    looked_up = np.asarray(_by_example(store, values)).reshape(store["example"].shape)
    return store.assign({name: (BY_EXAMPLE, looked_up)}), name


def _subgroup_values(store: xr.Dataset, by: Any) -> tuple[str, pd.Series]:
    """The name for the subgroups' column, and its value for each example of each supersample."""
    if isinstance(by, str):
        names = [str(name) for name, v in store.items() if set(v.dims) == set(BY_EXAMPLE)]
        if by not in names:
            raise FcmiError(
                f"by: this store has no `{by}`, only {', '.join(names) or 'losses'}. Pass a value "
                "for each row of the pool"
            )
        return by, pd.Series(store[by].transpose(*BY_EXAMPLE).to_numpy().ravel())
    name = getattr(by, "name", None)
    name = name if isinstance(name, str) else "subgroup"
    if "group" in store:
        return name, _by_group(store, by)
    if (
        isinstance(by, Mapping)
        or (by.ndim if hasattr(by, "ndim") else np.asarray(by, object).ndim) != 1
    ):
        raise FcmiError("by: give a variable's name, or one value for each row of the pool")
    if (index := index_of(by)) is not None:
        _check_order(store, index)
    is_plain = isinstance(by, pd.Series | pd.Categorical | pd.Index | list | tuple)
    return name, _by_example(store, pd.Series(by if is_plain else as_numpy(by)))


def _check_order(store: xr.Dataset, index: pd.Index) -> None:
    """Refuse values whose labels are those of the pool's rows, in another order."""
    recorded = store.attrs.get("index_checksums", "").split()
    if "reading" in store.attrs:  # The rows of a file are numbered as they come.
        recorded = order_checksums(np.arange(len(index)))
    unordered, ordered = order_checksums(index)
    if recorded[:1] == [unordered] and recorded[1] != ordered:
        raise FcmiError(
            "by: its index has the labels of the store's rows in another order. Give "
            "by.loc[x.index], or a plain array to go by position"
        )


def _by_example(store: xr.Dataset, values: pd.Series) -> pd.Series:
    if "example" not in store:
        raise FcmiError(
            "by: this store has no `example` to look rows up by. Add your values to it as a "
            "variable (supersample, pair, side), and give its name"
        )
    example = store["example"].to_numpy()
    size = int(store.attrs.get("pool_size", max(len(values), example.max() + 1)))
    if len(values) != size:
        raise FcmiError(f"by: it has {len(values):,} values, but the pool has {size:,} examples")
    return values.iloc[example.ravel()]


def _by_group(store: xr.Dataset, by: Any) -> pd.Series:
    if not isinstance(by, Mapping):
        raise FcmiError(
            "by: a group is one example here, so give a mapping from each group's name to its "
            "value, such as dict(zip(groups, values))"
        )
    names, by_text = store["group"].to_numpy().ravel().tolist(), {str(k): by[k] for k in by}
    if lacking := [name for name in names if name not in by and str(name) not in by_text]:
        raise FcmiError(f"by: it has no value for the group {lacking[0]!r}")
    return pd.Series([by[name] if name in by else by_text[str(name)] for name in names])


def _subgroup_row(runs: Runs, inside: np.ndarray, corrected: bool) -> dict[str, Any]:
    """The row for the examples `inside` (supersample, pair, side) one subgroup."""
    examples = inside.sum() if runs.example is None else len(np.unique(runs.example[inside]))
    trained = runs.mask[..., None] == np.arange(2)
    in_role = [(role & inside[:, None]).any((1, 2, 3)) for role in (trained, ~trained)]
    if not (usable := in_role[0] & in_role[1]).any():
        note = "too few runs: it was not both trained on and held out"
        return {"examples": examples, "note": note}
    estimation = estimate_headline(_runs_of_subgroup(runs, inside, usable), corrected)
    train, test, gap, bound = headline_results(estimation)
    # A true bound is never below the gap, but an estimate from a few examples can be. A subgroup of
    # all the examples is left as it is, to agree with the summary.
    if bound.value < gap.value - 1e-9 and not inside.all():
        bound = replace(bound, value=gap.value, marks=(*bound.marks, "raised to the gap"))
    numbers = to_wide_row([train, test, gap, bound])
    return {"examples": examples, **numbers, "floor": bound.floor, "note": bound.note}


def _runs_of_subgroup(runs: Runs, inside: np.ndarray, supersamples: np.ndarray) -> Runs:
    """The runs of some supersamples, cut down to the pairs that the subgroup needs."""
    if inside.all():
        return runs
    needed = inside[supersamples].any(2)
    pairs = np.argsort(~needed, axis=1, kind="stable")[:, : max(needed.sum(1).max(), 2)]
    index = np.flatnonzero(supersamples)[:, None], pairs
    mask, loss = (a.swapaxes(1, 2)[index].swapaxes(1, 2) for a in (runs.mask, runs.loss))
    example, inside = None if runs.example is None else runs.example[index], inside[index]
    return Runs(mask, loss * inside[:, None], None, example=example, in_subgroup=inside)


def format_subgroups(table: pd.DataFrame) -> str:
    """The table of `subgroups` as text."""

    def cell(value: float, low: float, high: float) -> str:
        number = "" if pd.isna(value) else f"{value:.4f}"
        return number if pd.isna(low) else f"{number} ({low:.4f} to {high:.4f})"

    cells = [
        [str(row[table.columns[0]]), str(row["examples"])]
        + [cell(*(row[name + suffix] for suffix in WIDE_SUFFIXES.values())) for name in HEADLINE]
        + [row["note"]]
        for row in table.to_dict("records")
    ]
    text = tabulate(cells, [table.columns[0], "examples", *HEADLINE, "note"], disable_numparse=True)
    return (
        f"{text}\n\nThe bound is the {table['bound_estimator'].iloc[0]} {QUOTED[0]}. Each "
        "interval is a 95% one for new data, taken by itself.\n"
    )
