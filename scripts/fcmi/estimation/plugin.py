"""The plug-in estimate: each formula on the count tables as they were observed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fcmi.estimation.estimate import Estimate
from fcmi.estimation.formulas import Bound
from fcmi.estimation.scopes import Runs, combined, stacked
from fcmi.estimation.statistics import Statistics

Key = tuple[str, str]
"""A bound's name and a scope."""
Wanted = Mapping[Key, Bound]
PAIRS_AT_ONCE = 10_000


@dataclass(frozen=True)
class PlugIn:
    runs: Runs
    gamma: float
    most_shuffles = 10_000
    refusal = "not applicable"

    def statistics(self, mask: np.ndarray) -> Statistics:
        """As if the runs had trained on `mask`."""
        return self.runs.conditional(mask, self.gamma)

    def values(self, masks: Iterable[np.ndarray], wanted: Wanted) -> dict[Key, np.ndarray]:
        """Each key's value, had the runs trained on each of `masks`."""
        return mean_values(map(self.statistics, masks), wanted)

    def estimates(self, each: Statistics, wanted: Wanted) -> dict[Key, Estimate]:
        """`each` is `statistics` of the true masks."""
        values = evaluated(each, wanted)
        left_out = evaluated(each, wanted, jackknife=True) if len(each.counts) > 1 else {}
        return {
            key: Estimate.by_jackknife(found.item(), left_out[key], len(each.counts))
            if key in left_out
            else Estimate.of_mean(found)
            for key, found in values.items()
        }


def evaluated(each: Statistics, wanted: Wanted, jackknife: bool = False) -> dict[Key, np.ndarray]:
    """Each key's values: one for each supersample, or one from all.

    With `jackknife`, only the keys of the second kind, with each supersample left out in turn.
    """
    scopes = {scope for _, scope in wanted} - {"conditional"}
    groups = {scope: combined(each, scope, jackknife) for scope in scopes}
    found = {}
    for (name, scope), bound in wanted.items():
        if scope in groups:
            found[name, scope] = bound.formula(groups[scope])
        elif bound.across_supersamples:
            found[name, scope] = bound.formula(each)[slice(1, None) if jackknife else slice(1)]
        elif not jackknife:
            found[name, scope] = bound.formula(each)
    return found


def mean_values(several: Iterable[Statistics], wanted: Wanted) -> dict[Key, np.ndarray]:
    """Each key's mean over supersamples, for each of `several`.

    Small ones are evaluated together, as further estimates, since calls cost more than sums.
    """
    means: dict[Key, list[np.ndarray]] = {key: [] for key in wanted}
    scopes, waiting = {scope for _, scope in wanted}, iter(several)
    for first in waiting:
        batch = [first, *islice(waiting, PAIRS_AT_ONCE // first.counts[..., 0, 0].size)]
        groups = {
            scope: stacked(batch if scope == "conditional" else [combined(s, scope) for s in batch])
            for scope in scopes
        }
        for (name, scope), bound in wanted.items():
            if bound.across_supersamples:
                means[name, scope].append(np.array([bound.formula(each)[0] for each in batch]))
            else:
                means[name, scope].append(
                    bound.formula(groups[scope]).reshape(len(batch), -1).mean(1)
                )
    return {key: np.concatenate(parts) for key, parts in means.items() if parts}
