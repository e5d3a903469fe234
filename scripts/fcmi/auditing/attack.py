"""An attack on a whole study: its signals, and the regression that makes log-odds of them."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from fcmi.auditing.design import AnyReferences, Design, Outside, References, families
from fcmi.auditing.published import PUBLISHED
from fcmi.auditing.signals import TRUSTED, Scale, signals_and_context

LEARNED = "learned"
ATTACKS = (LEARNED, *PUBLISHED)
FOLDS = 4
SCORES_AT_ONCE, SCORES_TO_FIT = 100_000, 160_000
LEAST_PENALTY, MOST_PENALTY = 100, 2000
"""On the squared weights of standardised features, against the summed cross-entropy."""
TRUST = 5
"""The trusted signals are made so much larger, which spares their weights most of the penalty."""
Model = tuple[np.ndarray, float]
"""Weights and an offset."""


@dataclass(frozen=True)
class Attack:
    name: str
    scores: np.ndarray
    """(run, example)."""
    members: np.ndarray
    """Of the first runs, or of all. The attack knows nothing of the other runs' members."""
    are_logits: bool
    design: Design

    @cached_property
    def _family(self) -> np.ndarray:
        return families(self.members)

    @cached_property
    def _quantiles(self) -> np.ndarray:
        ranks = rankdata(self.scores).reshape(self.scores.shape)
        return ndtri(ranks / (ranks.size + 1)).astype(np.float32)

    @cached_property
    def _scale(self) -> Scale:
        known = len(self.members)
        return Scale.of(self.scores[:known], self._quantiles[:known], self.members)

    def _features(self, examples: np.ndarray, outside: bool) -> np.ndarray:
        """(run, example, feature), of the known runs or of those outside."""
        members, order = self.members[:, examples], self._family.argsort(kind="stable")
        references: AnyReferences = References(members[order], self._family[order], self.design)
        wanted = order.argsort()
        if outside:
            references, order = Outside(members), np.arange(len(self.scores))
            wanted = order[len(members) :]
        scores = self.scores[np.ix_(order, examples)].astype(float)
        if self.name != LEARNED:
            return PUBLISHED[self.name](scores, references, self.are_logits)[wanted, :, None]
        quantiles = self._quantiles[np.ix_(order, examples)].astype(float)
        parts = signals_and_context(scores, quantiles, references, self.are_logits, self._scale)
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
        """Of each example. The two of a pair share a coin, so they share a fold."""
        return np.arange(self.scores.shape[1]) // 2 % FOLDS

    @cached_property
    def _models(self) -> list[Model]:
        """One for each fold, fitted on a sample of the others."""
        generator, (runs, size) = np.random.default_rng(0), self.members.shape
        examples = np.sort(generator.permutation(size)[: max(SCORES_TO_FIT // runs, 1000)])
        targets = np.sort(generator.permutation(runs)[: SCORES_TO_FIT // len(examples)])
        x = np.concatenate([self._features(b, False)[targets] for b in self._blocks(examples)], 1)
        x, y, folds = self._tamed(x), self.members[np.ix_(targets, examples)], self._fold[examples]
        # The weaker the leak, the smaller the weights that are to be expected.
        strength = self._scale.shift**2 / self._scale.variance
        penalty = float(np.interp(strength, [0.1, 0.3], [MOST_PENALTY, LEAST_PENALTY]))
        return [_fitted(x[:, folds != k], y[:, folds != k], penalty) for k in range(FOLDS)]

    def _tamed(self, features: np.ndarray) -> np.ndarray:
        """A published attack's statistic can be huge."""
        return features if self.name == LEARNED else np.arcsinh(np.arcsinh(features))

    def evidence(self, outside: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The attack's statistic and its log-odds, which for the learned attack are the same."""
        runs = len(self.scores) - len(self.members) if outside else len(self.members)
        odds = np.zeros((runs, len(self._fold)))
        statistic = odds if self.name == LEARNED else odds.copy()
        for fold, (weights, offset) in enumerate(self._models):
            for block in self._blocks(np.flatnonzero(self._fold == fold)):
                features = self._features(block, outside)
                statistic[:, block] = features[..., 0]
                # Not a matrix product, whose rounding would split ties.
                odds[:, block] = (self._tamed(features) * weights).sum(-1) + offset
        return statistic, odds


def _fitted(features: np.ndarray, members: np.ndarray, penalty: float) -> Model:
    """A logistic regression, for even prior odds."""
    x, y = features.reshape(-1, features.shape[-1]).astype(float), members.ravel()
    if not 0 < y.sum() < y.size:
        return np.zeros(x.shape[1]), 0.0
    scaler = StandardScaler().fit(x)
    factor = np.where(np.arange(x.shape[1]) < TRUSTED, TRUST, 1) / np.maximum(scaler.scale_, 1e-4)
    model = LogisticRegression(C=1 / penalty, solver="newton-cholesky", class_weight="balanced")
    with warnings.catch_warnings(action="ignore"):  # A fit that stops early is a valid attack too.
        model.fit((x - scaler.mean_) * factor, y)
    weights = model.coef_[0] * factor
    return weights, model.intercept_[0] - weights @ scaler.mean_
