"""A user's own bounds."""

import numpy as np
import pandas as pd
import pytest

import fcmi
from fcmi.errors import FcmiError
from samples import random_store


def root_information(statistics):
    return np.sqrt(2 * statistics.difference_information).mean(axis=1)


@pytest.mark.parametrize("corrected", [False, True])
def test_an_own_bound_gets_all_that_a_built_in_one_does(corrected):
    table = fcmi.bounds(
        random_store(0),
        only="loss_difference",
        own=root_information,
        corrected=corrected,
        notes=True,
    )
    built_in, own = (
        rows.drop(columns="bound").reset_index(drop=True) for _, rows in table.groupby("bound")
    )
    pd.testing.assert_frame_equal(built_in.drop(columns="low"), own.drop(columns="low"))
    assert (own["low"] <= built_in["low"]).all()  # Only a proven bound is raised to the gap.
    assert len(own) == 3 and own[["low", "floor"]].notna().all(axis=None)


def test_an_own_bound_knows_n_and_is_told_what_a_scope_lacks():
    own = {
        "size": lambda s: np.full(len(s.counts), s.n),
        "f": lambda s: s.prediction_information.mean(1),
    }
    table = fcmi.bounds(
        random_store(0, (1, 6, 9), 2), only="gap", own=own, corrected=True, shuffles=0, notes=True
    )
    assert table.query("bound == 'size'")["value"].tolist() == [9, 9, 9]
    assert table.query("bound == 'f'")["value"].notna().tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"gap": root_information}, "the name 'gap' is taken"),
        ({"a": lambda s: s.loss_information}, "the bound a returned shape"),
        ({"a": lambda s: s.nothing}, "the bound a raised AttributeError"),
    ],
)
def test_a_faulty_own_bound(own, cause):
    with pytest.raises(FcmiError, match=cause):
        fcmi.bounds(random_store(0), own=own)


def test_what_is_no_function_of_means_gets_its_interval_from_the_supersamples():
    own = {"median": lambda s: np.median(s.loss_information, axis=1)}
    store = random_store(0, (4, 12, 9))
    row = fcmi.bounds(store, only="median", own=own).iloc[0]
    assert row["sampling_error"] == pytest.approx(3.182446 * row["std"] / 2)
    whole_pool = store.assign(example=(store["label"].dims, [np.arange(18).reshape(9, 2)] * 4))
    row = fcmi.bounds(whole_pool, only="median", own=own, notes=True).iloc[0]
    assert np.isnan(row["low"]) and "no interval" in row["note"]
