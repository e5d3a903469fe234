"""Learners whose true values are known. The benchmarks use them too.

A simulated one gives every example's error rate when it is trained on, and when it is held out.
The real ones are trained on pools from an endless population.
"""

import numpy as np
from scipy.special import entr
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from fcmi.estimation.formulas import BOUNDS, fast_rate_gap
from fcmi.estimation.statistics import Statistics
from fcmi.store import new_store


def scaled(a, b, share):
    def rates(rng, shape):
        held_out = rng.beta(a, b, shape)
        return share * held_out, held_out

    return rates


def few_leak(rng, shape):
    held_out = rng.beta(1, 3, shape)
    return np.where(rng.random(shape) < 0.15, 0.1, 1) * held_out, held_out


POPULATIONS = {
    "fits well": scaled(0.5, 3, 0.2),
    "interpolates, with rare errors": scaled(0.1, 2, 0),
    "noisy": scaled(4, 6, 0.8),
    "few examples leak": few_leak,
    "guesses": lambda rng, shape: (np.full(shape, 0.5), np.full(shape, 0.5)),
    "errs more in training": lambda rng, shape: scaled(1, 3, 0.3)(rng, shape)[::-1],
}


def simulated(rates, rng, masks=30, soft=False):
    """A store for rates (supersample, pair, side). A soft loss has the rate for its mean."""
    supersamples, n, _ = rates[0].shape
    mask = rng.integers(2, size=(supersamples, masks, n))
    rate = np.where(mask[..., None] == [0, 1], rates[0][:, None], rates[1][:, None])
    return new_store(
        mask=mask, loss=rng.binomial(4, rate) / 4 if soft else rng.random(rate.shape) < rate
    )


def true_value(bound, rates, scope="conditional"):
    """The formula on the exact table of every pair."""
    by_bit = np.where(np.eye(2, dtype=bool), rates[0][..., None, :], rates[1][..., None, :])
    first, second = (np.stack([1 - by_bit[..., side], by_bit[..., side]], -1) for side in (0, 1))
    tables = (first[..., :, None] * second[..., None, :]).reshape(*by_bit.shape[:3], 4)
    tables = tables if scope == "conditional" else tables.mean((0, 1), keepdims=True)
    return BOUNDS[bound].formula(Statistics(tables)).mean()


CENTRES = np.random.default_rng(0).normal(size=(6, 10)) * 0.8


def new_pool(size, rng):
    """Rows of an endless population: two classes of three overlapping clusters each."""
    cluster = rng.integers(len(CENTRES), size=size)
    return CENTRES[cluster] + rng.normal(size=(size, CENTRES.shape[1])), cluster % 2


def nearest_neighbour(x_train, y_train, x, seed):
    return y_train[((x_train**2).sum(1) - 2 * x @ x_train.T).argmin(1)]


def least_squares(x_train, y_train, x, seed):
    known, asked = (np.c_[rows, np.ones(len(rows))] for rows in (x_train, x))
    return asked @ np.linalg.solve(known.T @ known + np.eye(known.shape[1]), known.T @ y_train)


def linear(x_train, y_train, x, seed):
    return (least_squares(x_train, y_train, x, seed) > 0.5).astype(int)


def tree(x_train, y_train, x, seed, depth=3, features=None):
    with config_context(skip_parameter_validation=True):
        model = DecisionTreeClassifier(max_depth=depth, max_features=features, random_state=seed)
        model.fit(x_train.astype("f4"), y_train, check_input=False)
    return model.predict(x.astype("f4"), check_input=False)


def trained(learner, x, y, n, supersamples, masks, rng, loss=np.not_equal, group=1, like=None):
    """A store by a plain loop. An example is `group` rows. `like` lends its draws."""
    example = [rng.permutation(len(y) // group)[: 2 * n].reshape(n, 2) for _ in range(supersamples)]
    mask = rng.integers(2, size=(supersamples, masks, n))
    if like:
        example, mask = like["example"].values, like["mask"].values
    losses = []
    for drawn, coins in zip(example, mask, strict=True):
        rows = drawn[..., None] * group + np.arange(group)
        for seen in rows[np.arange(n), coins].reshape(masks, -1):
            found = learner(x[seen], y[seen], x[rows.ravel()], rng.integers(2**31))
            losses.append(loss(found, y[rows.ravel()]).reshape(rows.shape).mean(2))
    return new_store(mask=mask, example=example, loss=np.reshape(losses, (*mask.shape, 2)))


def population_values(learner, n, supersamples, masks, rng):
    """The gap and the conditional `fast_rate`, from new rows and many masks.

    It shares no estimator with fcmi: each example's information is extrapolated from all the masks
    and from two halves of them.
    """
    gaps, bounds = [], []
    for _ in range(supersamples):
        store = trained(learner, *new_pool(2 * n, rng), n, 1, masks, rng)
        loss, member = store["loss"].values[0], store["mask"].values[0, ..., None] == [0, 1]
        whole, *halves = (_information(loss[r], member[r]) for r in np.s_[:, ::2, 1::2])
        gaps.append(loss[~member].mean() - loss[member].mean())
        bounds.append(fast_rate_gap(loss[member].mean(), 2 * whole - np.mean(halves)))
    return np.mean(gaps), np.mean(bounds)


def _information(loss, member):
    p, q = ((loss * role).sum(0) / role.sum(0) for role in (member, ~member))
    both, *apart = (entr(rate) + entr(1 - rate) for rate in ((p + q) / 2, p, q))
    return (both - np.mean(apart, 0)).mean()
