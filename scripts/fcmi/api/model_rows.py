"""The training and the test rows of `audit_model`: joined, and checked to be of one population."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from fcmi.auditing.model_result import Subgroups
from fcmi.auditing.transfer import UNEVEN, depends_on
from fcmi.base.arrays import aligned
from fcmi.base.errors import FcmiError, about
from fcmi.base.records import Json
from fcmi.data.inputs import as_inputs, column_names, concatenated, inputs_and_labels, shape_of
from fcmi.data.pool import Pool, as_labels, as_sample_weight, as_vector

FEWEST_EXAMPLES = 5
SIDES = ("train", "test")


def joined_rows(xs: tuple[Any, Any], ys: tuple[Any, Any], others: Json) -> tuple[Json, np.ndarray]:
    """Each argument for the training rows and then the test rows, and which rows are the former.

    Weights may be given for the training rows alone.
    """
    for name, given in others.items():
        if not (
            isinstance(given, str | None) or (isinstance(given, list | tuple) and len(given) == 2)
        ):
            raise FcmiError(f"{name}: give a column's name, or a pair: for x_train and for x_test")
    sides = [_one_side(k, xs[k], ys[k], others) for k in (0, 1)]
    joined: Json = {}
    for name in sides[0]:
        first, second = (side[name] for side in sides)
        with about(f"{name}_train and {name}_test" if name in ("x", "y") else name):
            if name == "sample_weight" and second is None:
                joined[name] = first
            elif (first is None) != (second is None):
                raise FcmiError("give both, or neither")
            elif first is None or name == "x":
                joined[name] = None if first is None else concatenated(first, second)
            elif first.shape[1:] != second.shape[1:]:
                raise FcmiError(f"their shapes are {first.shape} and {second.shape}")
            else:  # NumPy would make text of numbers that meet text.
                is_mixed = (first.dtype.kind in "US") != (second.dtype.kind in "US")
                joined[name] = np.concatenate([first, second], dtype=object if is_mixed else None)
    return joined, np.arange(shape_of(joined["x"])[0]) < shape_of(sides[0]["x"])[0]


def _one_side(side: int, x: Any, y: Any, others: Json) -> Json:
    with about(f"x_{SIDES[side]}"):
        x, y = inputs_and_labels(x, y)
        found = {"x": x, "y": y}
        for name, given in others.items():
            if isinstance(given, str) and given not in column_names(x):
                raise FcmiError(f"it has no column {given!r}, which `{name}` names")
            found[name] = x[given] if isinstance(given, str) else given and given[side]
        found = dict(zip(found, aligned(found)[0], strict=True))
        found["x"] = as_inputs(found["x"])
        rows = shape_of(found["x"])[0]
        for name in (name for name in ("y", *others) if found[name] is not None):
            found[name] = as_labels(found[name]) if name == "y" else as_vector(found[name], name)
            if len(found[name]) != rows:
                raise FcmiError(f"it has {rows:,} rows, but its {name} has {len(found[name]):,}")
    return found


def members_by_example(pool: Pool, members: np.ndarray) -> np.ndarray:
    shares = pool.mean_by_example(members)
    if is_split := int((shares % 1 > 0).sum()):
        raise FcmiError(
            f"groups: {is_split:,} have rows in both x_train and x_test, so the model has seen "
            "them. Leave their rows out of x_test, or train on a split by group"
        )
    if (counts := np.bincount(shares == 1, minlength=2)).min() < FEWEST_EXAMPLES:
        raise FcmiError(
            f"x_train has {counts[1]:,} examples and x_test {counts[0]:,}, but each needs at least "
            f"{FEWEST_EXAMPLES}"
        )
    return np.asarray(shares == 1)


def refuse_unequal_classes(y: np.ndarray, groups: np.ndarray | None, members: np.ndarray) -> None:
    """Refuse training rows whose classes have clearly other shares than the test rows' have."""
    codes, names = pd.factorize(y, use_na_sentinel=False)
    group = np.arange(len(y)) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    sizes = np.bincount(group)
    if members.all() or not members.any():
        return
    if depends_on(members, codes, design_effect=float(sizes @ sizes) / len(y)):
        shares = pd.crosstab(codes, members, normalize="columns")
        code = int((shares[True] - shares[False]).to_numpy().argmax())
        raise FcmiError(
            f"y_train: the class {names.tolist()[code]!r:.60} is {shares[True][code]:.0%} of the "
            f"training rows, and {shares[False][code]:.0%} of the test rows. If rows were copied "
            "or made up, they would count as members and hide the leak: give the rows from before "
            "any oversampling, and as the model or the `learner` the pipeline that does it, such "
            "as imblearn.pipeline.make_pipeline(SMOTE(), estimator). If rows were only left out, "
            "so that every row is a real case, set undersampled=True"
        )


def weights_of_all_rows(given: np.ndarray, classes: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The weights, with any that the test rows lack drawn from the training rows of their class."""
    weights = as_sample_weight(given, len(given))
    if len(weights) == len(members):
        return weights
    weights = np.r_[weights, np.zeros(len(members) - len(weights))]
    tickets = np.random.default_rng(0).random(len(members))
    for each in np.unique(classes[~members]):
        is_alike, lacking = members & (classes == each), ~members & (classes == each)
        known = weights[is_alike if is_alike.any() else members]
        weights[lacking] = known[(tickets[lacking] * len(known)).astype(int)]
    return weights


def refuse_telling_weights(pool: Pool, classes: np.ndarray, members: np.ndarray) -> None:
    """Refuse weights that differ between the two sets, by a Kolmogorov-Smirnov test.

    It is of their ranks within each class, with ties broken at random, on one row of each example.
    """
    assert pool.sample_weight is not None
    rows = np.random.default_rng(0).permutation(pool.first_rows(np.arange(len(pool.sizes))))
    by_class = pd.Series(pool.sample_weight[rows].astype(np.float32)).groupby(classes[rows])
    ranks = (by_class.rank(method="first") - 0.5) / by_class.transform("size")
    if ks_2samp(ranks[members[rows]], ranks[~members[rows]], method="asymp").pvalue < UNEVEN:
        raise FcmiError(
            "sample_weight: the weights tell the test rows from the training rows, so the "
            "references would not be weighted as the model was. Give (weights, None), and each "
            "test row draws its weight from the training rows of its class"
        )


def subgroups_of_rows(
    given: Any, x_train: Any, values: np.ndarray, pool: Pool, order: np.ndarray
) -> Subgroups:
    """The subgroup of each example, in `order`. Categories keep the order that they were given."""
    has_column = isinstance(given, str) and given in column_names(x_train)
    first, column = x_train[given] if has_column else given[0], pd.Series(values)
    if (categories := getattr(getattr(first, "dtype", None), "categories", None)) is not None:
        known = pd.Index([*categories, *column.dropna().unique()]).unique()
        column = column.astype(pd.CategoricalDtype(known, ordered=True))
    name = given if isinstance(given, str) else getattr(first, "name", None)
    by_row = Subgroups.of(name if isinstance(name, str) else "subgroup", column)
    codes = by_row.codes[pool.first_rows(np.arange(len(order)))]
    if (codes[pool.example_of_row] != by_row.codes).any():
        raise FcmiError("a group is one example, so all its rows must be in one subgroup")
    return replace(by_row, codes=codes[order])
