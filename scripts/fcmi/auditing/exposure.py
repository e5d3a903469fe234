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
    # The attack must beat guessing within a subgroup, or the threshold only names all its examples.
    stands_out = clearly_above(
        table, ["found", "auc"], pd.Series(sizes), MORE_BY, table["auc_low"] > 0.5
    )
    return table.assign(stands_out=stands_out)


def clearly_above(
    table: pd.DataFrame,
    names: list[str],
    sizes: pd.Series,
    by: float = 0,
    eligible: pd.Series | bool = True,
) -> pd.Series:
    """Whether each row is above the rest in the first figure, and in any is clearly so, `by` much.

    The test has a Bonferroni correction. Rows that pass it leave the rest, and it is repeated, so
    that one high row cannot mask another.
    """
    named, widening = pd.Series(False, table.index), bonferroni_widening(len(names) * len(table))
    while True:
        weights = sizes.where(~named & table[names[0]].notna(), 0)
        leads = [_lead(table, name, weights) for name in names]
        is_clear = [(lead >= by) & (lead > widening * margin) for lead, margin in leads]
        new = (leads[0][0] > 0) & np.any(is_clear, axis=0) & eligible & ~named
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
