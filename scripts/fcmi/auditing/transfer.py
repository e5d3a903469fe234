"""An attack that is fitted to the runs of a store, applied to one model from outside it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.stats import chi2_contingency, rankdata

from fcmi.auditing.attacks import LEARNED, Attack
from fcmi.auditing.metrics import Roc
from fcmi.auditing.references import DEVIATIONS
from fcmi.auditing.scores import ScoredRuns
from fcmi.auditing.targets import (
    Target,
    comparable_scores,
    outputs_by_example,
    rank_correlation,
    refuse_untrained,
)
from fcmi.errors import FcmiError

FALLBACK = "base"
"""The attack for a target of which the references can teach nothing. It has no fitted part."""
UNLIKE = 2
"""A target is unlike its references if it departs this many times as far from them as they do."""
STRATA, UNEVEN = 10, 1e-3


@dataclass(frozen=True)
class AttackedTarget:
    """The attack on one model. Arrays have an entry for each example that the store drew."""

    attack: str
    roc: Roc
    odds: np.ndarray
    scores: np.ndarray
    is_wrong: np.ndarray | None
    pool_size: int
    notes: list[str]


def attack_target(
    target: Target, store: xr.Dataset, references: ScoredRuns, attack: Attack
) -> AttackedTarget:
    """Apply an `attack` on the `references` of a store to a target, whose members it never sees.

    An example that several supersamples drew gets the mean of their evidence.
    """
    ids = references.example[references.audited]
    drawn, first, column = np.unique(ids, return_index=True, return_inverse=True)
    outputs, all_members = outputs_by_example(target, store, references)
    members, typical = all_members[drawn], attack.scores.mean(0, float)[first]
    _check_members(members)
    is_wrong = None if outputs.is_wrong is None else outputs.is_wrong[drawn]
    labels = references.about_examples.get("label")
    labels = None if labels is None else pd.factorize(labels)[0][references.audited][first]
    if hasattr(target.model, "state_dict") and is_wrong is not None and labels is not None:
        refuse_untrained(is_wrong[members].mean(), labels[members], references)
    scores, notes = comparable_scores(outputs, drawn, typical, references, target)

    if attack.name == LEARNED and (reason := _why_not_learned(attack, ids, scores[column])):
        attack = replace(attack, name=FALLBACK)
        notes.append(f"The attack is BASE, which needs no fit, as {reason}.")
    both = replace(attack, scores=np.vstack([attack.scores, scores[column]]))
    statistic, odds = (
        np.bincount(column, values[0]) / np.bincount(column) for values in both.evidence(True)
    )
    weights = _matching_weights(members, typical, labels)
    if np.ptp(weights):
        notes.append(
            "The members are no random sample: they differ in class or difficulty from the rows "
            "held out. The figures are weighted for that, but other differences pass for a leak."
        )
    if (
        not target.members_score_lower
        and rank_correlation(members * 1, statistic) < -DEVIATIONS / np.sqrt(len(drawn))
        and not np.ptp(weights)
    ):
        raise FcmiError(
            "members: they score clearly lower than the others. If 0 marks a member, give "
            "1 - members. If this is as it should be, set members_score_lower"
        )
    if missing := len(all_members) - len(drawn):
        notes.append(
            f"{missing:,} of the {len(all_members):,} examples were never drawn by the store, "
            "and are left out."
        )
    roc = Roc(
        statistic[None],
        members[None],
        drawn,
        0 * drawn,
        weights[None],
        references.audited[first],
        True,
    )
    odds = statistic if attack.name == FALLBACK else odds  # BASE is itself a posterior's log-odds.
    return AttackedTarget(attack.name, roc, odds, scores, is_wrong, len(all_members), notes)


def _check_members(members: np.ndarray) -> None:
    if members.all():
        raise FcmiError(
            "members: the target held out none of the rows that the store drew, so an attack has "
            "nothing to tell apart. Train it on a random 90% or less, or add new rows to the pool"
        )
    if not members.any():
        raise FcmiError("members: the target trained on none of the rows that the store drew")


def _why_not_learned(attack: Attack, ids: np.ndarray, scores: np.ndarray) -> str | None:
    """The reason why an attack that is fitted to the references would miss the target's leak."""
    others, one = attack.scores[1:].mean(0), attack.scores[0]
    own, usual = rank_correlation(scores, others), rank_correlation(one, others)
    if 1 - own > UNLIKE * (1 - usual) and own < usual - 0.1:
        return (
            f"the target is unlike the references: its scores' rank correlation with theirs is "
            f"{own:.2f}, for {usual:.2f} among them. Check the order of the rows. References of "
            "the target's own learner may find more"
        )
    auc, low, _ = Roc(attack.evidence()[0], attack.members, ids, 0 * ids, attack.weights, ids).auc
    return (
        None if auc - 0.5 > 2 * (auc - low) else "the references show no clear leak to learn from"
    )


def _matching_weights(
    members: np.ndarray, typical: np.ndarray, labels: np.ndarray | None
) -> np.ndarray:
    """Overlap weights by class and by decile of difficulty, where membership depends on either."""
    weights = np.ones(len(members))
    deciles = ((rankdata(typical) - 1) * STRATA // len(typical)).astype(int)
    for strata in (pd.factorize(each)[0] for each in (labels, deciles) if each is not None):
        if chi2_contingency(pd.crosstab(strata, members)).pvalue < UNEVEN:
            total = np.bincount(strata, weights)
            share = (np.bincount(strata, weights * members) / np.maximum(total, 1e-30))[strata]
            weights = weights * np.where(members, 1 - share, share)
    if not weights[members].any():
        raise FcmiError(
            "members: they share no class or level of difficulty with the rows held out, so any "
            "attack would tell them apart. Hold out a random sample"
        )
    return weights
