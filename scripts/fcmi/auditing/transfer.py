"""An attack that is fitted to reference runs, applied to one model that is not among them."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency, rankdata

from fcmi.auditing.attacks import LEARNED, Attack
from fcmi.auditing.blind import refuse_unequal_members
from fcmi.auditing.likeness import why_unlike
from fcmi.auditing.metrics import Roc
from fcmi.auditing.models import is_model
from fcmi.auditing.recipes import IF_UNLIKE
from fcmi.auditing.references import DEVIATIONS
from fcmi.auditing.scores import ScoredRuns
from fcmi.auditing.targets import ScoredModel, rank_correlation, refuse_other_signal
from fcmi.base.errors import FcmiError

FALLBACK = "base"
"""The attack for a target of which the references can teach nothing. It has no fitted part."""
STRATA, UNEVEN = 10, 1e-3
REVERSED = {
    "target": "members: they score clearly lower than the others. If 0 marks a member, give "
    "1 - members. If this is as it should be, set members_score_lower",
    "model": "model: it scores clearly lower on x_train than on x_test. Either the two are "
    "swapped, or its outputs are misread: check `classes` and `returns`",
}


@dataclass(frozen=True)
class AttackedTarget:
    """The attack on one model. Arrays have an entry for each example that the references have."""

    attack: str
    roc: Roc
    odds: np.ndarray
    scores: np.ndarray
    blind_auc: float
    notes: list[str]


def attack_target(model: ScoredModel, references: ScoredRuns, attack: Attack) -> AttackedTarget:
    """Check a given model, and apply an `attack` on its `references`, which never sees its members.

    An example that several supersamples drew gets the mean of their evidence.
    """
    target, ids = model.target, references.example[references.audited]
    drawn, first, column = np.unique(ids, return_index=True, return_inverse=True)
    shares, scores = (model.pool.mean_by_example(a)[drawn] for a in (model.members, model.scores))
    members, typical, notes = shares == 1, attack.scores.mean(0, float)[first], [*model.notes]
    _check_members(members)
    labels = references.about_examples.get("label")
    labels = 0 * drawn if labels is None else pd.factorize(labels)[0][references.audited][first]
    refuse_other_signal(model, drawn, typical)
    weights, blind_auc = _matching_weights(members, [labels]), np.nan
    if model.rows.x is not None:
        blind_auc = refuse_unequal_members(model.pool, drawn, members, labels, typical)
    else:
        deciles = ((rankdata(typical) - 1) * STRATA // len(typical)).astype(int)
        weights = _matching_weights(members, [labels, deciles])
        notes.append("Without x, nothing shows that the training rows were a random sample.")
    if np.ptp(weights):
        differing = "class" if model.rows.x is not None else "class or difficulty"
        notes.append(
            f"The members are no random sample: they differ in {differing} from the rows held out. "
            "The attack's figures are weighted for that."
        )

    difference = why_unlike(references, scores[column], members[column])
    excess = rank_correlation(members * 1, rankdata(scores) - rankdata(typical))
    is_reversed = excess < -DEVIATIONS / np.sqrt(len(drawn)) and not np.ptp(weights)
    if is_reversed and not target.members_score_lower:
        is_misread = difference and why_unlike(references, scores[column], ~members[column])
        if target.other_learner or not is_misread:
            raise FcmiError(REVERSED[model.name])
    if difference:
        # The threshold attack on given numbers uses neither the references nor the model.
        is_unaffected = attack.name == "threshold" and not is_model(target.model.model)
        if not (target.other_learner or is_unaffected):
            raise FcmiError(
                f"{model.name}: it is unlike its references, so an audit could miss its leak: "
                f"{difference}{_errors(model, references, drawn)}. {IF_UNLIKE}"
            )
        notes.append(
            "The model scores unlike the models that it is compared with. If it was given its data "
            "in another form than in training, these figures understate its leak."
        )
    both = replace(attack, scores=np.vstack([attack.scores, scores[column]]))
    if attack.name == LEARNED and (difference or not _finds_a_leak(both, ids)):
        both = replace(both, name=FALLBACK)
        reason = "are unlike the model" if difference else "leak too little"
        notes.append(
            f"The attack uses a fixed rule, as the models that it would learn one from {reason}."
        )
    statistic, odds = (
        np.bincount(column, values[0]) / np.bincount(column) for values in both.evidence(True)
    )
    if missing := len(model.pool.sizes) - len(drawn):
        notes.append(
            f"{missing:,} of the {len(model.pool.sizes):,} examples were never drawn for this "
            "audit, and are left out."
        )
    columns = references.audited[first]
    roc = Roc(statistic[None], members[None], drawn, 0 * drawn, weights[None], columns, True)
    odds = statistic if both.name == FALLBACK else odds  # BASE is itself a posterior's log-odds.
    return AttackedTarget(both.name, roc, odds, scores, blind_auc, notes)


def _errors(model: ScoredModel, references: ScoredRuns, drawn: np.ndarray) -> str:
    """A sentence with a classifier's errors beside the references', if both are known."""
    theirs, quality = references.losses, model.predictions(drawn).overall()
    if theirs is None or theirs.dtype != bool or "error" not in quality.index:
        return ""
    trained, held_out = theirs[references.members].mean(), theirs[~references.members].mean()
    return (
        f". It errs on {quality['training']['error']:.1%} of its training rows and "
        f"{quality['value']['error']:.1%} of the others, and they on {trained:.1%} and "
        f"{held_out:.1%}"
    )


def _check_members(members: np.ndarray) -> None:
    if members.all():
        raise FcmiError(
            "members: the target held out none of the rows that the store drew, so an attack has "
            "nothing to tell apart. Train it on a random 90% or less, or add new rows to the pool"
        )
    if not members.any():
        raise FcmiError("members: the target trained on none of the rows that the store drew")


def _finds_a_leak(attack: Attack, ids: np.ndarray) -> bool:
    """Whether the attack clearly beats guessing on the references themselves."""
    auc, low, _ = Roc(attack.evidence()[0], attack.members, ids, 0 * ids, attack.weights, ids).auc
    return auc - 0.5 > 2 * (auc - low)


def depends_on(members: np.ndarray, strata: np.ndarray, design_effect: float = 1) -> bool:
    """Whether the share of members clearly differs between strata, by a chi-squared test.

    So many rows as the `design_effect` count as one, as the rows of a group move together.
    """
    return bool(chi2_contingency(pd.crosstab(strata, members) / design_effect).pvalue < UNEVEN)


def _matching_weights(members: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """Overlap weights by each of some factors, such as the class, on which membership depends."""
    weights = np.ones(len(members))
    for strata in (pd.factorize(each)[0] for each in factors):
        if depends_on(members, strata):
            total = np.bincount(strata, weights)
            share = (np.bincount(strata, weights * members) / np.maximum(total, 1e-30))[strata]
            weights = weights * np.where(members, 1 - share, share)
    if not weights[members].any():
        raise FcmiError(
            "members: they share no class or level of difficulty with the rows held out, so any "
            "attack would tell them apart. Hold out a random sample"
        )
    return weights
