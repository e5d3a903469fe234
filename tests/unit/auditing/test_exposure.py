"""The grade of a leak, and the subgroups that stand out at one threshold for all."""

from dataclasses import replace

import numpy as np
import pytest

from fcmi.auditing.exposure import common_rate, exposure_table
from fcmi.auditing.metrics import Roc
from given_models import audited


def curve(shifts, size=3000, seed=0, digits=9):
    """One model whose members' evidence is higher by their subgroup's shift."""
    rng, ids = np.random.default_rng(seed), np.arange(size)
    codes, members = rng.integers(len(shifts), size=size), ids % 3 > 0
    evidence = (rng.normal(size=size) + np.array(shifts)[codes] * members).round(digits)
    return Roc(evidence[None], members[None], ids, 0 * ids, np.ones((1, size)), ids, True), codes


@pytest.mark.parametrize(("size", "at"), [(3000, 0.01), (600, 0.1)])
def test_each_share_is_that_above_the_quantile_of_all_the_others(size, at):
    roc, codes = curve([1, 2, 3], size)
    evidence, members = roc.evidence[0], roc.members[0]
    threshold = np.sort(evidence[~members])[-round(at * size / 3) - 1]
    expected = [(evidence[members & (codes == k)] > threshold).mean() for k in range(3)]
    assert common_rate(roc) == at
    assert exposure_table(roc, codes)["found"].tolist() == pytest.approx(expected, abs=0.003)


def test_with_ties_the_shares_average_to_the_rate_of_the_whole():
    roc, codes = curve([1, 2], digits=0)
    mean = np.average(
        exposure_table(roc, codes)["found"], weights=np.bincount(codes, roc.members[0])
    )
    assert mean == pytest.approx(roc.true_positive_rate(0.01)[0])


@pytest.mark.parametrize(
    ("shifts", "named"),
    [([3.2, 2.4, 2.4, 2.4], [0]), ([2, 2, 1, 1], [0, 1]), ([5, 1.8, 1, 1], [0, 1]), ([3] * 4, [])],
)
def test_every_subgroup_that_stands_out_is_named(shifts, named):
    assert np.flatnonzero(exposure_table(*curve(shifts))["stands_out"]).tolist() == named


def test_subgroups_that_are_alike_are_seldom_named():
    tables = (exposure_table(*curve([1.5] * 6, 1200, seed)) for seed in range(100))
    assert sum(table["stands_out"].any() for table in tables) <= 5


def test_a_subgroup_whose_evidence_is_only_higher_throughout_is_not_exposed():
    roc, codes = curve([0] * 10)
    table = exposure_table(replace(roc, evidence=roc.evidence + 3 * (codes == 0)), codes)
    assert table["found"][0] > 0.05 and not table["stands_out"].any()


@pytest.mark.parametrize(
    ("auc", "found", "grade"),
    [
        ((0.65, 0.49), (0.06, 0), "none found"),
        ((0.54, 0.51), (0.06, 0), "small"),
        ((0.5996, 0.55), (np.nan, np.nan), "moderate"),
        ((0.51, 0.49), (0.06, 0.03), "moderate"),
        ((0.62, 0.6), (0.2, 0.1), "large"),
        ((0.98, 0.97), (0, 0), "large"),
    ],
)
def test_the_grade(auc, found, grade):
    figures = dict(zip(("auc", "auc_low", "tpr_1", "tpr_1_low"), auc + found, strict=True))
    assert replace(audited("forest"), **figures).grade == grade
