"""Learners whose true values are known. The benchmarks use them too.

A simulated one gives every example's error rate when it is trained on, and when it is held out.
The real ones are trained on pools from an endless population.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import entr
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from fcmi.estimation.formulas import BOUNDS, binary_js_gap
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


def flipped_labels(size, rng):
    """Two classes far apart, with a tenth of the labels flipped."""
    side = rng.integers(2, size=size)
    return rng.normal(size=(size, 5)) + 3 * side[:, None], side ^ (rng.random(size) < 0.1)


def coin_labels(size, rng):
    return np.zeros((size, 1)), rng.integers(2, size=size)


def minority(size, rng):
    """8% of the rows are of class 1."""
    y = (rng.random(size) < 0.08).astype(int)
    return rng.normal(size=(size, 5)) + 0.8 * y[:, None], y


def regression(features, dof):
    """The target is the first feature, plus noise from Student's t."""

    def pool(size, rng):
        x = rng.normal(size=(size, features))
        return x, x[:, 0] + rng.standard_t(dof, size)

    return pool


def five_neighbours(x_train, y_train, x, seed):
    nearest = np.argpartition((x_train**2).sum(1) - 2 * x @ x_train.T, 5)[:, :5]
    return (y_train[nearest].mean(1) > 0.5).astype(int)


def majority(x_train, y_train, x, seed):
    return np.full(len(x), y_train.mean() > 0.5)


def kernel_ridge(x_train, y_train, x, seed):
    def kernel(rows):
        return np.exp(-cdist(rows, x_train, "sqeuclidean") / x.shape[1])

    return kernel(x) @ np.linalg.solve(kernel(x_train) + 0.1 * np.eye(len(x_train)), y_train)


def absolute(predicted, y):
    return np.minimum(abs(predicted - y) / 10, 1)


def squared(predicted, y):
    return np.minimum((predicted - y) ** 2 / 25, 1)


def brier(predicted, y):
    return (predicted.clip(0, 1) - y) ** 2


@dataclass(frozen=True)
class Case:
    pool: Callable
    learner: Callable
    loss: Callable = np.not_equal
    of_class_one: bool = False
    """Whether its gap and bound are those of the subgroup with the label 1."""

    def study(self, size, n, supersamples, masks, rng):
        """A store of a new pool, and that pool's labels."""
        x, y = self.pool(size, rng)
        return trained(self.learner, x, y, n, supersamples, masks, rng, self.loss), y


CASES = {
    "One nearest neighbour": Case(new_pool, nearest_neighbour),
    "One nearest neighbour, 10% flipped labels": Case(flipped_labels, nearest_neighbour),
    "Five neighbours, 10% flipped labels": Case(flipped_labels, five_neighbours),
    "Linear classifier": Case(new_pool, linear),
    "Tree of depth 3": Case(new_pool, tree),
    "The majority class": Case(coin_labels, majority),
    "Kernel ridge, Brier loss": Case(new_pool, kernel_ridge, brier),
    "Ridge, 60 features, t(3) noise": Case(regression(60, 3), least_squares, absolute),
    "Ridge, 75 features, normal noise": Case(regression(75, 1000), least_squares, absolute),
    "Ridge, 10 features, t(2) noise, squared": Case(regression(10, 2), least_squares, squared),
    "Tree of depth 3, an 8% class": Case(minority, tree, of_class_one=True),
    "One nearest neighbour, an 8% class": Case(minority, nearest_neighbour, of_class_one=True),
}


def population_values(case, n, supersamples, masks, rng):
    """The gap and the conditional `binary_js`, from new rows and many masks.

    It shares no estimator with fcmi: each example's information is extrapolated from all the masks
    and from two halves of them.
    """
    gaps, bounds = [], []
    for _ in range(supersamples):
        store, y = case.study(2 * n, n, 1, masks, rng)
        counted = (y[store["example"].values[0]] == 1) | (not case.of_class_one)
        loss = store["loss"].values[0][:, counted]
        member = (store["mask"].values[0, ..., None] == [0, 1])[:, counted]
        whole, *halves = (_information(loss[r], member[r]) for r in np.s_[:, ::2, 1::2])
        gaps.append(loss[~member].mean() - loss[member].mean())
        bounds.append(binary_js_gap(loss[member].mean(), max(2 * whole - np.mean(halves), 0)))
    return np.mean(gaps), np.mean(bounds)


def _information(loss, member):
    p, q = ((loss * role).sum(0) / role.sum(0) for role in (member, ~member))
    both, *apart = (entr(rate) + entr(1 - rate) for rate in ((p + q) / 2, p, q))
    return (both - np.mean(apart, 0)).mean()
