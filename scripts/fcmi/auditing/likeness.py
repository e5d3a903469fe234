"""Test that a given model scores as its references do.

A model that is given other columns, units or classes than it was trained with scores like noise,
and so looks private. Two figures are compared, on its training rows and on its held-out ones: the
mean rank of its scores among all the references', and their correlation with the references' mean.
A rare class can hide a difference in both, so there is also a test within the classes.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, stdtrit

from fcmi.auditing.scores import ScoredRuns

LEVEL, MOST_DEVIATIONS = 5e-5, 8
"""Each figure has a t test at this level. With few references, the limit is 8 deviations."""
LEAST_DIFFERENCE = {"rank": 0.02, "correlation": 0.1}
"""A smaller difference is none, however alike the references are."""
LEAST_PROBABILITY = 0.02
"""The same for a mean probability."""
LARGEST_LOGIT = 13
"""Beyond it, a score depends on the precision in which its probability was computed."""
ROLES = ("held-out", "training")


@dataclass(frozen=True)
class Figure:
    """One figure of the model, on its held-out rows (role 0) or on its training rows (role 1)."""

    name: str
    role: int
    own: float
    references: np.ndarray

    @property
    def usual(self) -> float:
        return float(self.references.mean())

    @property
    def margin(self) -> float:
        """How far from the references' mean one more of them would be."""
        count = len(self.references)
        deviations = min(-stdtrit(count - 1, LEVEL) * np.sqrt(1 + 1 / count), MOST_DEVIATIONS)
        return max(deviations * self.references.std(ddof=1), LEAST_DIFFERENCE[self.name])

    def in_words(self, theirs: str) -> str:
        what = {
            "rank": "its scores' mean rank among the references', from 0 to 1, is",
            "correlation": "its scores' rank correlation with the references' mean is",
        }
        low, high = self.references.min(), self.references.max()
        return (
            f"on its {ROLES[self.role]} rows, {what[self.name]} {self.own:.2f}, where a reference "
            f"has {low:.2f} to {high:.2f} on {theirs}"
        )


def why_unlike(references: ScoredRuns, scores: np.ndarray, members: np.ndarray) -> str | None:
    """The figures in which the model clearly differs, if any. Its arrays are by audited column."""
    theirs = references.members[:, references.audited]
    ranks, own = _ranks(references.scores[:, references.audited], scores, references.are_logits)
    # Each reference is set against the mean of the others, on the rows that those held out.
    total, count = (ranks * ~theirs).sum(0), (~theirs).sum(0)
    typical = (total + 0.5) / (count + 1)
    of_others = (total - ranks * ~theirs + 0.5) / (count - ~theirs + 1)
    if references.are_folds:
        typical = ranks.mean(0)
        of_others = (ranks.sum(0) - ranks) / (len(ranks) - 1)
    supersample = references.audited * references.supersamples // len(references.about_examples)
    blocks = supersample == np.arange(references.supersamples)[:, None]

    def figure(name: str, role: int, rows: np.ndarray) -> Figure | None:
        """`rows` says on which columns each reference is measured."""
        each = [
            _measured(name, ranks[run, chosen], of_others[run, chosen])
            for run in range(len(ranks))
            for chosen in rows[run] & blocks
        ]
        value, known = (
            _measured(name, own[members == role], typical[members == role]),
            np.array(each),
        )
        known = known[~np.isnan(known)]
        is_known = len(known) > max(len(each) / 2, 1) and not np.isnan(value)
        return Figure(name, role, value, known) if is_known else None

    found, size = [], members.sum() * references.supersamples / theirs.sum(1).mean()
    for name, role in ((name, role) for name in LEAST_DIFFERENCE for role in (1, 0)):
        if references.are_folds:
            one = figure(name, role, theirs == role)
            if one and abs(one.own - one.usual) > one.margin:
                found.append(one.in_words("its own"))
        elif role == 1 and (name == "correlation" or _is_no_worse(references, scores, members)):
            continue
        elif one := figure(name, role, ~theirs & (members == role)):
            trained = figure(name, role, theirs & (members == role))
            if _is_beyond_any_size(one, trained, int((members == role).sum()), size):
                found.append(one.in_words("those that it never saw"))
    labels = references.about_examples.get("label")
    if not found and references.are_logits and labels is not None:
        classes = pd.factorize(labels, use_na_sentinel=False)[0][references.audited]
        each = [
            _correlation_within(classes[rows], ranks[run, rows], of_others[run, rows])
            for run in range(len(ranks))
            for rows in ~theirs[run] & members & blocks
        ]
        value = _correlation_within(classes[members], own[members], typical[members])
        is_unrelated = value < min(np.mean(each) / 2, np.mean(each) - 2 * np.std(each, ddof=1))
        if is_unrelated and _fits_poorly(references, classes, scores, members, size):
            one = Figure("correlation", 1, value, np.array(each))
            found.append(f"within a class, {one.in_words('those that it never saw')}")
    return "; ".join(found[:2]) or None


def _correlation_within(classes: np.ndarray, ranks: np.ndarray, typical: np.ndarray) -> float:
    """The correlation once each class's mean is taken off both. It is 0 if either is constant."""
    counts = np.maximum(np.bincount(classes), 1)
    a, b = (each - (np.bincount(classes, each) / counts)[classes] for each in (ranks, typical))
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-9))


def _fits_poorly(
    references: ScoredRuns,
    classes: np.ndarray,
    scores: np.ndarray,
    members: np.ndarray,
    size: float,
) -> bool:
    """Whether the model knows its training rows hardly better than the references know new ones.

    The figure is the true class's probability, with each class counting alike. The references'
    lead on their own training rows shrinks about as 1 / `size` with `size` times their data, and
    the model must keep 1 / (2 size^2) of it.
    """
    weights = members / np.maximum(np.bincount(classes, members), 1)[classes]
    theirs, trained = (a[:, references.audited] for a in (references.scores, references.members))
    unseen, seen = (np.average(expit(theirs), weights=weights * w) for w in (~trained, trained))
    least = min(seen, unseen + (seen - unseen) / (2 * max(size, 1) ** 2))
    return bool(np.average(expit(scores), weights=weights) < least - LEAST_PROBABILITY)


def _is_no_worse(references: ScoredRuns, scores: np.ndarray, members: np.ndarray) -> bool:
    """Whether the model's mean probability or loss on its training rows beats theirs on new rows.

    With more data, a tree's leaves are seldom pure, so it can rank lower though it does better.
    """
    theirs, unseen = (
        references.scores[:, references.audited],
        ~references.members[:, references.audited],
    )
    own, theirs = (expit(each) if references.are_logits else each for each in (scores, theirs))
    return bool(own[members].mean() >= theirs[unseen & members].mean())


def _is_beyond_any_size(unseen: Figure, trained: Figure | None, rows: int, size: float) -> bool:
    """The test against runs on halves, which differ from a right model that had more data too.

    It should do no worse on its training rows than they do on rows that they never saw, and find
    the same held-out rows hard. And unless its training set is over twice the `size` of theirs, it
    should not know its held-out rows as well as they know their training rows.
    """
    difference = unseen.own - unseen.usual
    if unseen.name == "correlation":
        least = max(unseen.margin, 4 / np.sqrt(rows), unseen.usual / 2)
        return -difference > least
    margin = max(unseen.margin, 1 / np.sqrt(rows))
    if unseen.role == 1:
        return -difference > margin
    gap = trained.usual - unseen.usual if trained else 1
    return size <= 2 and difference > max(margin, 0.8 * gap, 0.2)


def _ranks(scores: np.ndarray, own: np.ndarray, are_logits: bool) -> list[np.ndarray]:
    """The mid-ranks of both among the references' `scores`. Rounding keeps equal scores tied."""
    limit = LARGEST_LOGIT if are_logits else np.inf
    unit = 1 if are_logits else float(np.quantile(np.abs(scores), 0.9)) or 1
    both = [np.round(each.clip(-limit, limit).astype(float) / unit, 4) for each in (scores, own)]
    ordered = np.sort(both[0], axis=None)
    return [
        (ordered.searchsorted(each) + ordered.searchsorted(each, "right")) / (2 * len(ordered))
        for each in both
    ]


def _measured(name: str, ranks: np.ndarray, typical: np.ndarray) -> float:
    if name == "rank":
        return float(ranks.mean()) if len(ranks) else np.nan
    varies = len(ranks) > 2 and ranks.std() > 0.02 and np.ptp(typical) > 1e-9
    return float(np.corrcoef(ranks, typical)[0, 1]) if varies else np.nan
