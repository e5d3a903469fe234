"""Whom an attack finds: each subgroup's members at one threshold for all, and which stand out.

The AUC alone would miss an exposed subgroup, as it has no room to stand out above 0.95.
"""

import numpy as np
import pandas as pd

from fcmi.auditing.metrics import Roc, bonferroni_widening, rates_of

COMMON_RATES = (0.01, 0.1)
"""The threshold is at the first of these false-positive rates for which there are enough scores."""
MORE_BY = 0.05
"""A figure stands out only if it is this much above that of the rest."""
FOUND = ["found", "found_low", "found_high"]


def common_rate(roc: Roc) -> float:
    """The false-positive rate, over all examples, of the common threshold. NaN if there is none."""
    return next(filter(roc.has_rate_at, COMMON_RATES), np.nan)


def exposure_table(roc: Roc, codes: np.ndarray) -> pd.DataFrame:
    """A row for each subgroup, by its code, with `rates_of`, `FOUND` and `stands_out`.

    `codes` has the subgroup of each example of the study.
    """
    at, rows, sizes = common_rate(roc), {}, {}
    threshold = None if np.isnan(at) else roc.threshold(at)
    for code in np.unique(codes[roc.columns]):
        own = roc.within(codes == code)
        found = own.found_above(*threshold) if threshold else [np.nan] * 3
        rows[code] = rates_of(own) | dict(zip(FOUND, found, strict=True))
        sizes[code] = own.weights[own.members].sum(dtype=float)
    table = pd.DataFrame.from_dict(rows, "index")
    return table.assign(stands_out=_standing_out(table, pd.Series(sizes)))


def _standing_out(table: pd.DataFrame, sizes: pd.Series) -> pd.Series:
    """Whether more of each subgroup's members are found than of the rest's, and either that share
    or the AUC is clearly higher. The attack must also beat guessing within the subgroup.

    Those that stand out leave the rest, and the test is repeated, so that one exposed subgroup
    cannot mask another.
    """
    named, widening = pd.Series(False, table.index), bonferroni_widening(2 * len(table))
    while True:
        weights = sizes.where(~named & table["found"].notna(), 0)
        leads = [_lead(table, name, weights) for name in ("found", "auc")]
        is_clear = [(lead >= MORE_BY) & (lead > widening * margin) for lead, margin in leads]
        new = (is_clear[0] | is_clear[1]) & (leads[0][0] > 0) & (table["auc_low"] > 0.5) & ~named
        if not new.any():
            return named
        named |= new


def _lead(table: pd.DataFrame, name: str, weights: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Each row's figure less the others' weighted mean, and Newcombe's 95% margin below that."""
    value, low, high = (table[name + end] for end in ("", "_low", "_high"))
    parts = weights, weights * value, (weights * (high - value)) ** 2
    total, summed, squares = (part.sum() - part for part in parts)
    total = total.where(total > 1e-6)
    return value - summed / total, ((value - low) ** 2 + squares.clip(0) / total**2) ** 0.5
