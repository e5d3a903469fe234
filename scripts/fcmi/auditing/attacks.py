"""Membership attacks: the published ones, and a logistic regression that learns to combine them.

An attack gives each (run, example) a statistic that is higher for members. It sees the target run's
score s on the example, and the scores and members of the target's references.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_expit, ndtri
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression

from fcmi.auditing.references import (
    AnyReferences,
    Design,
    FixedReferences,
    References,
    balancing_weights,
    families,
    have_unequal_rates,
)
from fcmi.auditing.scores import ScoredRuns
from fcmi.base.errors import FcmiError
from fcmi.base.progress import with_progress
from fcmi.learners.reproducibility import one_thread

LEAST_DEVIATION = 1e-30
"""LiRA adds this to each standard deviation, as the program of Carlini et al. does."""
SIDES = np.array([-0.5, 0.5])[:, None, None]
MEAN_PRIOR, VARIANCE_PRIOR = 1, 3
"""The weights of the priors on an example's mean and variance, in pseudo-observations."""
FOLDS, TURNS = 4, 2
SCORES_AT_ONCE, SCORES_TO_FIT = 100_000, 160_000
LEAST_PENALTY, MOST_PENALTY = 100, 2000
"""The range of the ridge penalty on standardised features, against the summed cross-entropy."""
BASE_FEATURES, BASE_SCALE = 4, 5
"""The first four features are BASE's, which needs the fewest references. They are scaled up by 5,
which divides the penalty on their weights by 25."""

LinearModel = tuple[np.ndarray, float]
"""Weights and an intercept."""


def threshold(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """The loss attack of Yeom et al. (2018): the score s itself."""
    return scores


def base(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """LeakPro's BASE: ln p - ln(the references' mean p). Without classes, p = exp(-loss)."""
    logs, count = log_expit(scores) if are_logits else scores, references.counts.sum(0)
    total = np.logaddexp(*references.totals(logs, np.logaddexp))
    return np.where(count > 0, logs - total + np.log(np.maximum(count, 1)), 0)


def base_tempered(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """BASE on half the logits."""
    return base(scores / 2, references, are_logits)


def lira(
    scores: np.ndarray, references: AnyReferences, are_logits: bool, fixed: bool = False
) -> np.ndarray:
    """The online likelihood-ratio attack of Carlini et al. (2022).

    It is ln N(s; in) - ln N(s; out), with the median and the standard deviation of the references
    that trained on the example, and of those that did not. It is 0 where a side has no reference.
    """
    found = np.zeros(scores.shape)
    for target, score in enumerate(scores):
        chosen = references.of(target)
        count, others = chosen.sum(1), scores[: chosen.shape[1]]
        ordered = np.sort(np.where(chosen, others, others.max()), axis=1)
        middle = np.stack([(count - 1) // 2, count // 2], axis=1)
        median = np.take_along_axis(ordered, middle, 1).mean(1)
        if fixed:  # One deviation for both sides and all examples changes no order.
            logs = -np.square(score - median) / 2
        else:
            mean = (others * chosen).sum(1) / np.maximum(count, 1)
            squares = (np.square(others - mean[:, None]) * chosen).sum(1)
            deviation = np.sqrt(squares / np.maximum(count, 1)) + LEAST_DEVIATION
            logs = -np.square((score - median) / deviation) / 2 - np.log(deviation)
        found[target] = np.where(count.all(0), logs[1] - logs[0], 0)
    return found


def lira_fixed(scores: np.ndarray, references: AnyReferences, are_logits: bool) -> np.ndarray:
    """LiRA with one variance for both sides and all examples."""
    return lira(scores, references, are_logits, fixed=True)


Published = Callable[[np.ndarray, AnyReferences, bool], np.ndarray]
PUBLISHED: dict[str, Published] = {
    attack.__name__: attack for attack in (threshold, lira, lira_fixed, base, base_tempered)
}
LEARNED, RMIA = "learned", "rmia"
PUBLISHED[RMIA] = base
"""RMIA (Zarifzadeh, Liu and Shokri 2024) is the share of population rows z with r(x) >= r(z), where
ln r is BASE's statistic. The population is every example, so `Attack.evidence` takes the rank."""
ATTACKS = (LEARNED, *PUBLISHED)


def attack_named(name: str) -> str:
    if name.lower() not in ATTACKS:
        raise FcmiError(f"attack must be one of {', '.join(ATTACKS)}, not {name!r:.60}")
    return name.lower()


@dataclass(frozen=True)
class Attack:
    """An attack on every run of a study, with the regression that turns it into log-odds.

    The regression is cross-fitted over examples, so no example's own membership is fitted to. For a
    published attack its one feature is that attack's statistic.
    """

    name: str
    scores: np.ndarray
    """(run, example): the scores of all runs."""
    members: np.ndarray
    """The members of the first runs, or of all. Any later runs are held out from the fit."""
    are_logits: bool
    design: Design

    @classmethod
    def on(cls, scored: ScoredRuns, name: str) -> "Attack":
        """The attack of this name on the audited columns of a study."""
        scores, members = (a[:, scored.audited] for a in (scored.scores, scored.members))
        if have_unequal_rates(members):  # A run's level of scores would tell its rate.
            scores = scores - np.median(scores, axis=1, keepdims=True) + np.median(scores)
        return cls(attack_named(name), scores, members, scored.are_logits, scored.design)

    @cached_property
    def weights(self) -> np.ndarray:
        """What each of `members` counts for, in the fit and in the attack's figures."""
        return balancing_weights(self.members, self.design)

    @cached_property
    def _family(self) -> np.ndarray:
        return families(self.members)

    @cached_property
    def _quantiles(self) -> np.ndarray:
        """The rank-based inverse normal transform of the scores."""
        ranks = rankdata(self.scores).reshape(self.scores.shape)
        return ndtri(ranks / (ranks.size + 1)).astype(np.float32)

    @cached_property
    def _prior(self) -> "Prior":
        fitted = len(self.members)
        return Prior.of(self.scores[:fitted], self._quantiles[:fitted], self.members)

    def _features(
        self, examples: np.ndarray, held_out: bool, left_out: int | None = None
    ) -> np.ndarray:
        """(run, example, feature), of the runs with given members or of the held-out ones."""
        members, order = self.members[:, examples], self._family.argsort(kind="stable")
        references: AnyReferences = References(members[order], self._family[order], self.design)
        wanted = order.argsort()
        if held_out:
            references, order = FixedReferences(members, left_out), np.arange(len(self.scores))
            wanted = order[len(members) :]
        scores = self.scores[np.ix_(order, examples)].astype(float)
        if self.name != LEARNED:
            return PUBLISHED[self.name](scores, references, self.are_logits)[wanted, :, None]
        quantiles = self._quantiles[np.ix_(order, examples)].astype(float)
        parts = _signals_and_context(scores, quantiles, references, self.are_logits, self._prior)
        signals, context = (
            np.arcsinh([np.broadcast_to(a, scores.shape)[wanted] for a in part]).astype(np.float32)
            for part in parts
        )
        products = (signals[:, None] * context).reshape(-1, *signals.shape[1:])
        return np.moveaxis(np.concatenate([signals, context, products]), 0, -1)

    def _blocks(self, examples: np.ndarray) -> Iterator[np.ndarray]:
        size = max(SCORES_AT_ONCE // len(self.scores), 1)
        return (examples[start : start + size] for start in range(0, len(examples), size))

    @cached_property
    def _fold(self) -> np.ndarray:
        """(example,): its fold. The two of a pair share a coin, so they share a fold."""
        return np.arange(self.scores.shape[1]) // 2 % FOLDS

    @cached_property
    def _models(self) -> list[LinearModel]:
        """A regression for each fold, fitted on a sample of the other folds."""
        generator, (runs, size) = np.random.default_rng(0), self.members.shape
        examples = np.sort(generator.permutation(size)[: max(SCORES_TO_FIT // runs, 1000)])
        targets = np.sort(generator.permutation(runs)[: SCORES_TO_FIT // len(examples)])
        x = np.concatenate([self._features(b, False)[targets] for b in self._blocks(examples)], 1)
        x, y, folds = (
            self._compressed(x),
            self.members[np.ix_(targets, examples)],
            self._fold[examples],
        )
        # The weaker the leak, the smaller the weights that are to be expected.
        strength = self._prior.shift**2 / self._prior.variance
        penalty = float(np.interp(strength, [0.1, 0.3], [MOST_PENALTY, LEAST_PENALTY]))
        return _cross_fitted_regressions(
            x, y, self.weights[np.ix_(targets, examples)], folds, penalty
        )

    def _compressed(self, features: np.ndarray) -> np.ndarray:
        """The regression's inputs. A published attack's statistic can be huge, so it is shrunk."""
        return features if self.name == LEARNED else np.arcsinh(np.arcsinh(features))

    def evidence(self, held_out: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The attack's statistic and its log-odds, which for the learned attack are the same.

        Both are (run, example), of the runs with given members or else of the `held_out` ones.
        """
        runs = len(self.scores) - len(self.members) if held_out else len(self.members)
        odds = np.zeros((runs, len(self._fold)))
        statistic = odds if self.name == LEARNED else odds.copy()
        blocks = [b for k in range(FOLDS) for b in self._blocks(np.flatnonzero(self._fold == k))]
        # On folds the regression was fitted with a reference fewer on each side, which may be one
        # for two. Its features must be like those, so each turn leaves out another.
        is_short = held_out and self.name == LEARNED and self.design is not Design.INDEPENDENT
        turns = range(TURNS) if is_short else [None]
        for block in with_progress(blocks, "Attacking"):
            slopes, intercept = self._models[self._fold[block[0]]]
            each = [self._features(block, held_out, turn) for turn in turns]
            features = np.mean(each, axis=0) if is_short else each[0]
            statistic[:, block] = features[..., 0]
            # Not a matrix product, whose rounding would split ties.
            odds[:, block] = (self._compressed(features) * slopes).sum(-1) + intercept
        if self.name == RMIA:
            statistic = rankdata(statistic, "max", axis=1) / statistic.shape[1]
        return statistic, odds


def _cross_fitted_regressions(
    features: np.ndarray,
    members: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    penalty: float,
) -> list[LinearModel]:
    """For each fold, a ridge-penalised logistic regression on the other folds' examples.

    The classes are balanced, so the log-odds are for even odds. Each fit starts from the last.
    """
    x = features.reshape(-1, features.shape[-1])
    y, fold = members.ravel(), np.tile(folds, len(members))
    emphasis = np.where(np.arange(x.shape[1]) < BASE_FEATURES, BASE_SCALE, 1)
    centre, factor = x.mean(0, float), emphasis / np.maximum(x.std(0, float), 1e-4)
    x = ((x - centre.astype(x.dtype)) * factor.astype(x.dtype)).astype(np.float32, copy=False)
    model = LogisticRegression(
        C=1 / penalty, solver="newton-cholesky", tol=1e-3, class_weight="balanced", warm_start=True
    )
    models: list[LinearModel] = []
    for others in ((fold != k) & (weights.ravel() > 0) for k in range(FOLDS)):
        if not 0 < y[others].sum() < others.sum():
            models.append((np.zeros(x.shape[1]), 0.0))
            continue
        # A fit that stops early is an attack too, so its warning is ignored.
        with warnings.catch_warnings(action="ignore"), one_thread():
            model.fit(x[others], y[others], weights.ravel()[others])
        slopes = model.coef_[0] * factor
        models.append((slopes, model.intercept_[0] - slopes @ centre))
    return models


@dataclass(frozen=True)
class Prior:
    """The moments of a whole study, towards which each example's estimates are shrunk."""

    shift: float
    """How much membership raises a score, in normal quantiles."""
    variance: float
    """The variance of those quantiles within an example and a side."""
    spread: float
    """The median standard deviation of the raw scores within an example."""

    @classmethod
    def of(cls, scores: np.ndarray, quantiles: np.ndarray, members: np.ndarray) -> "Prior":
        centred, coins = (a - a.mean(0, dtype=np.float32) for a in (quantiles, members))
        shift = float((centred * coins).sum() / max(np.square(coins).sum(), 1))
        variance = np.square(centred - shift * coins).sum() / (centred.size - centred.shape[1])
        spreads = scores.std(0, dtype=float)
        spread = np.median(spreads[spreads > 0]) if spreads.any() else 1
        return cls(shift, max(float(variance), 1e-6), float(spread))


def _signals_and_context(
    scores: np.ndarray,
    quantiles: np.ndarray,
    references: AnyReferences,
    are_logits: bool,
    prior: Prior,
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The learned attack's features: signals of membership, and context that weights them.

    Each side's mean is (its sum + k x the prior's mean) / (its count + k). Its variance is shrunk
    likewise towards the example's pooled variance, and that towards the study's.
    """
    counts, sums, squares = references.counts, *map(references.totals, (quantiles, quantiles**2))
    count = np.maximum(counts.sum(0), 1)
    centre = (sums - counts * SIDES * prior.shift).sum(0) / count
    means = (sums + MEAN_PRIOR * (centre + SIDES * prior.shift)) / (counts + MEAN_PRIOR)
    residuals = np.maximum(squares - sums**2 / np.maximum(counts, 1), 0)
    dof = np.maximum(counts - 1, 0)
    pooled = (residuals.sum(0) + VARIANCE_PRIOR * prior.variance) / (dof.sum(0) + VARIANCE_PRIOR)
    variances = (residuals + VARIANCE_PRIOR * pooled) / (dof + VARIANCE_PRIOR)
    standard = (quantiles - means) / np.sqrt(variances)
    logs = -(standard**2 + np.log(variances)) / 2
    from_middle = quantiles - means.mean(0)
    bases = [attack(scores, references, are_logits) for attack in (base, base_tempered)]
    signals = [
        *bases,
        *np.maximum(bases, 0),
        logs[1] - logs[0],
        *standard,
        *abs(standard),
        from_middle / np.sqrt(prior.variance),
        from_middle / np.sqrt(pooled),
        quantiles,
        (scores - references.totals(scores).sum(0) / count) / prior.spread,
    ]
    return signals, [
        (means[1] - means[0]) / np.sqrt(pooled),
        centre,
        np.log(pooled / prior.variance),
    ]
