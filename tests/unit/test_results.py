"""The table of results, and the documented tables as its views."""

import numpy as np
import pandas as pd

import fcmi
from fcmi.results import (
    Result,
    from_audit_row,
    from_bounds,
    results_table,
    to_bounds,
    to_wide_row,
)
from samples import random_store

AUDITED = [
    Result("auc", "", "attack", np.nan, 0.7, low=0.6, high=0.8),
    Result("tpr_1", "", "attack", np.nan, 0.2, low=0.1, high=0.3),
    Result("tpr_01", "", "attack", np.nan),
    Result("nats", "", "attack", np.nan, 0.05),
    Result("epsilon", "", "attack", np.nan, 1.5),
]


def test_a_bounds_table_is_a_view_that_loses_nothing():
    table = fcmi.bounds(random_store(0), shuffles=2, notes=True)
    results = from_bounds(table)
    assert results.index.is_unique and ("fast_rate", "pooled", "plug-in") in results.index
    pd.testing.assert_frame_equal(to_bounds(results.drop(columns=["bound", "scope"])), table)


def test_a_wide_row_has_ends_only_for_quantities_with_an_interval():
    row = to_wide_row(AUDITED)
    assert list(row)[:3] == ["auc", "auc_low", "auc_high"]
    assert list(row)[-3:] == ["tpr_01_high", "nats", "epsilon"]
    assert (row["tpr_1"], row["tpr_1_low"], row["tpr_1_high"]) == (0.2, 0.1, 0.3)
    pd.testing.assert_frame_equal(from_audit_row(pd.Series(row))[:5], results_table(AUDITED))


def test_marks_are_joined_in_the_note():
    result = Result("ecmi", "pooled", "corrected", 3, 1.2, marks=("vacuous", "at floor"))
    row = to_bounds(results_table([result])).iloc[0]
    assert row[["bound", "epoch", "value", "note"]].tolist() == [
        "ecmi",
        3,
        1.2,
        "vacuous, at floor",
    ]
