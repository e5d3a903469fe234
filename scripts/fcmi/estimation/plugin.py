"""The plug-in estimate: each formula on the count tables as they were observed."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fcmi.estimation.formulas import Bound
from fcmi.estimation.scopes import Runs, combined
from fcmi.estimation.statistics import Statistics
from fcmi.estimation.uncertainty import Estimate

Key = tuple[str, str]
"""A bound's name and a scope."""
Wanted = Mapping[Key, Bound]


@dataclass(frozen=True)
class PlugIn:
    runs: Runs
    gamma: float
    most_shuffles = 10_000
    refusal = "not applicable"

    def statistics(self, mask: np.ndarray) -> Statistics:
        """As if the runs had trained on `mask`."""
        return self.runs.conditional(mask, self.gamma)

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
