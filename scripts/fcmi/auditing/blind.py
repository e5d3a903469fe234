"""The blind baseline of Das, Zhang and Tramèr (2024): tell the members without the model.

If that succeeds, the members are no random sample, and an attack would report their difference from
the other rows as a leak. A difference in class alone is allowed, as the attack is weighted for it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.extmath import randomized_svd

from fcmi.auditing.recipes import GIVE_A_PIPELINE
from fcmi.base.errors import FcmiError
from fcmi.data.inputs import Inputs, column_names, is_frame, is_numbers, is_sparse, take
from fcmi.data.pool import Pool

MOST_EXAMPLES, MOST_ROWS, MOST_VALUES = 3000, 20_000, 3 * 10**7
"""The baseline sees up to 3,000 members and as many others, and fewer if their rows are large."""
MOST_FEATURES, COMPONENTS, FOLDS = 100, 40, 3
DEVIATIONS, CROSS_FITTING = 3.5, 1.2
"""An AUC must be 3.5 standard errors from a half. Cross-validation widens those by about 1.2."""
ADVICE = (
    "Any attack would report that as a leak, so the training rows must be a random sample. Train "
    "the model on a random split, and audit that one. If rows were split by patient or user, give "
    "`groups`"
)


def refuse_unequal_members(
    pool: Pool, examples: np.ndarray, members: np.ndarray, classes: np.ndarray, typical: np.ndarray
) -> float:
    """The baseline's AUC within classes, unless it is clearly above a half.

    The arrays have an entry for each of the pool's `examples`. `typical` is the references' mean
    score on it, which tells members apart if they are easier or harder.
    """
    auc, deviations = _auc_within_classes(typical, members, classes)
    if abs(deviations) > DEVIATIONS:
        raise FcmiError(
            "the references' scores tell the model's training rows from its held-out ones, with an "
            f"AUC of {max(auc, 1 - auc):.2f}. Either the references began from the fitted model or "
            "a part of it, and need a `learner` that starts afresh; or a step, such as a target "
            f"encoder, was fitted outside the model: {GIVE_A_PIPELINE}; or the rows differ. "
            f"{ADVICE}"
        )
    chosen = _sample(pool, examples, members)
    members, classes = members[chosen], classes[chosen]
    if np.bincount(members, minlength=2).min() < FOLDS:
        return np.nan
    guesses = _cross_validated(_features(pool, examples[chosen]), members, classes)
    auc, deviations = max(_auc_within_classes(each, members, classes) for each in guesses)
    if deviations > DEVIATIONS * CROSS_FITTING:
        raise FcmiError(
            "a classifier that never sees the model tells its training rows from its held-out "
            f"ones, with an AUC of {auc:.2f}. If a step, such as a target encoder or an "
            f"oversampler, was fitted to the training rows outside the model, {GIVE_A_PIPELINE}. "
            f"If none was, the rows differ, as when they are split by time or by site. {ADVICE}"
        )
    return auc


def _sample(pool: Pool, examples: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The positions of some members and of as many others, in random order."""
    width = pool.x[:1].size if is_numbers(pool.x) else 1
    rows = min(MOST_ROWS, MOST_VALUES // width)
    most = np.clip(rows / 2 / pool.sizes[examples].mean(), 50, MOST_EXAMPLES)
    order = np.random.default_rng(0).permutation(len(members))
    return order[pd.Series(order).groupby(members[order]).cumcount() < most]


def _features(pool: Pool, examples: np.ndarray) -> np.ndarray:
    """(example, feature): numbers for the inputs and the label, averaged over a group's rows."""
    rows, sizes = pool.rows_of(examples), pool.sizes[examples]
    parts = [*_parts(take(pool.x, rows)), *_parts(pool.y[rows].reshape(len(rows), pool.y[:1].size))]
    by_row = np.column_stack(parts)
    by_row = by_row if by_row.shape[1] <= 3 * MOST_FEATURES else _components(by_row)
    means = np.add.reduceat(by_row, sizes.cumsum() - sizes) / sizes[:, None]
    return np.column_stack([means, sizes])


def _parts(x: Inputs) -> Iterator[np.ndarray]:
    """Numbers stay, with few columns and no gaps. All else is text, and becomes a bag of words."""
    if is_frame(x):
        for name in column_names(x):
            column = np.asarray(x[name])
            yield from _parts(column.astype(np.int64) if column.dtype.kind in "mM" else column)
    elif is_sparse(x):
        yield _components(csr_array((np.nan_to_num(x.data) * 1.0, x.indices, x.indptr), x.shape))
    elif is_numbers(x):
        flat = x.reshape(len(x), x[:1].size).astype(np.float32)
        is_known = np.isfinite(flat)
        flat[~is_known] = 0
        yield flat if flat.shape[1] <= MOST_FEATURES else _components(flat)
        yield is_known.sum(1, keepdims=True)
    else:
        texts = [str(row)[:2000] for row in x]
        words = HashingVectorizer(n_features=2**12, token_pattern=r"\S+").transform(texts)
        yield _components(words, min(len(set(texts)), COMPONENTS))
        yield np.array([[len(text)] for text in texts])


def _components(matrix: Any, count: int = COMPONENTS) -> np.ndarray:
    """The leading singular vectors, rounded so that equal rows stay equal."""
    left, *_ = randomized_svd(matrix, min(count, *matrix.shape), n_iter=2, random_state=0)
    return np.asarray(left).round(6)


def _cross_validated(
    features: np.ndarray, members: np.ndarray, classes: np.ndarray
) -> list[np.ndarray]:
    """The guesses of gradient boosting and of a linear model, as ranks within each fold."""
    ranks = rankdata(features, axis=0) / len(features)
    ranks -= pd.DataFrame(ranks).groupby(classes).transform("mean").to_numpy()
    share = pd.Series(members).groupby(classes).transform("mean").to_numpy()
    weights = np.where(members, 1 - share, share) + 1e-6
    boosting = HistGradientBoostingClassifier(
        max_iter=25, max_leaf_nodes=8, learning_rate=0.2, max_bins=32, random_state=0
    )
    guesses = [np.zeros(len(members)), np.zeros(len(members))]
    for fitted, tested in StratifiedKFold(FOLDS).split(ranks, members):
        for model, guess in zip((boosting, RidgeClassifier(10)), guesses, strict=True):
            model.fit(ranks[fitted], members[fitted], weights[fitted] / weights.mean())
            guess[tested] = rankdata(model.decision_function(ranks[tested])) / (len(tested) + 1)
    return guesses


def _auc_within_classes(
    guess: np.ndarray, members: np.ndarray, classes: np.ndarray
) -> tuple[float, float]:
    """The AUC over pairs of one class, and its z-score by van Elteren's rank test."""
    by_class = pd.Series(guess).groupby(classes)
    size, trained = by_class.transform("size"), pd.Series(members).groupby(classes).transform("sum")
    centred = by_class.rank() / (size + 1) - 0.5
    pairs = trained * (size - trained) / size  # Summed over a class's rows, it gives its pairs.
    variance = (pairs * centred**2 / np.maximum(size - 1, 1)).sum()
    if not variance:
        return 0.5, 0.0
    excess = centred[members].sum()
    return float(0.5 + excess / (pairs / (size + 1)).sum()), float(excess / np.sqrt(variance))
