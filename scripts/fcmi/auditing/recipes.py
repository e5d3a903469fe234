"""References must be trained as the model was, and from nothing. Here are the refusals and advice.

A reference that already knows the model's training rows scores them as the model does, so the model
looks private.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json
from fcmi.data.inputs import Inputs, as_numbers, is_sparse, shape_of
from fcmi.data.pool import checksum_of
from fcmi.learners.sklearn_api import is_fitted, is_frozen, parts_of

FEWEST_DISTINCT_SCORES = 20
"""With fewer, references that were trained apart may agree on every row, as stumps can."""
CONTINUING = ("init_model", "xgb_model")
"""The arguments of a booster's `fit` that give it trees to start from."""
GIVE_A_LEARNER = (
    "In general, `learner=` says how a reference is trained: give an unfitted estimator, or a "
    "function (x_train, y_train, x, seed) that repeats every step and returns its predictions on x"
)
GIVE_A_PIPELINE = "audit a Pipeline of all the steps, on the rows from before any of them"
GIVE_THE_ROUNDS = (
    "leave out the eval_set, and give as `learner` the estimator with no early stopping and with "
    "as many rounds as the model kept"
)
CAUSES = (
    "The likely causes, in order: (1) The model's `fit` had further arguments, such as an "
    "eval_set, callbacks or cat_features: give them as `fit_params`, and weights as "
    f"`sample_weight`. If the eval_set has rows of x_test, {GIVE_THE_ROUNDS}. "
    "(2) Its settings were lost in loading, as XGBoost's are in `load_model`: "
    "give as `learner` an estimator with the settings of its training. (3) A step, such as an "
    f"encoder, was fitted outside the model: {GIVE_A_PIPELINE}. (4) It gets other columns or units "
    "than in training, such as columns in another order"
)
IF_UNLIKE = (
    f"{CAUSES}. Check too for classes in another order (give `classes`), outputs of another kind "
    "(give `returns`), training rows that are swapped or are not those given, and a model that "
    f"was never fitted. {GIVE_A_LEARNER}. If the references are of another learner on purpose, set "
    "other_learner=True"
)
IF_FAILED = (
    f"{CAUSES}. A reference also trains on other rows than the model, so its `learner` needs a "
    "splitter as `cv`, and not a generator of splits, and must accept a category that it never "
    f'saw, as an encoder with handle_unknown="ignore" does. {GIVE_A_LEARNER}'
)
KNOWN = "so they would know its training rows, and hide its leak"
FROM_TRAINED_WEIGHTS = (
    f"learner: the references would start from the model's own trained weights, {KNOWN}. Give a "
    "`learner` that builds a new module, or one with the weights from before the model's training; "
    "for a skorch net, give it the module's class. Pretrained layers that the model's training "
    "left as they were must be frozen in the references too, as by the learner's `freeze`"
)


def refuse_fitted_parts(objects: Json, fit_params: Json) -> None:
    """Refuse an estimator whose clones would share something that was fitted to labels.

    `objects` holds the estimator and its arguments.
    """
    kept = [type(part).__name__ for part in _kept(objects) if _knows_labels(part)]
    kept += [k for k, v in fit_params.items() if k.endswith(CONTINUING) and v is not None]
    if kept:
        raise FcmiError(
            f"learner: the references would all share the model's fitted {kept[0]}, {KNOWN}. Give "
            "as `learner` the same estimator with that part unfitted, and without FrozenEstimator. "
            f"If that part never saw these rows, give a function that uses it. {GIVE_A_LEARNER}"
        )


def refuse_stopping_on(x_test: Inputs, fit_params: Json) -> None:
    """Refuse `fit_params` that hold the test rows, as their values show."""
    alike = [p for p in parts_of(fit_params) if getattr(p, "shape", None) == shape_of(x_test)]
    if any(_values_of(part) == _values_of(x_test) for part in alike):
        raise FcmiError(
            "fit_params: they hold x_test. The references train on most of those rows, so they "
            f"would not stop where the model did. {GIVE_THE_ROUNDS.capitalize()}"
        )


def _values_of(x: Inputs) -> str:
    numbers = x.tocsr() if is_sparse(x) else as_numbers(x)
    return checksum_of(np.asarray(x).astype(str) if numbers is None else numbers.astype(float))


def _kept(value: Any) -> Iterator[Any]:
    """The parts, at any depth, that stay fitted in a clone."""
    for part in parts_of(value):
        owner = getattr(part, "__self__", None)  # Of a method, as in a FunctionTransformer.
        if is_frozen(part):
            for inner in parts_of(part.estimator):
                yield from _kept(inner) if is_frozen(inner) else [inner]
        elif is_fitted(owner) or is_frozen(owner):
            yield from parts_of(owner)
        elif _is_its_own_clone(part) if hasattr(part, "fit") else hasattr(part, "predict"):
            yield part  # What predicts and has no `fit`, as a raw Booster, is copied whole.


def _is_its_own_clone(part: Any) -> bool:
    from sklearn.base import BaseEstimator

    usual = BaseEstimator.__sklearn_clone__
    return getattr(type(part), "__sklearn_clone__", usual) is not usual and (
        part.__sklearn_clone__() is part
    )


def _knows_labels(part: Any) -> bool:
    """Whether a part predicts, or is fitted to labels as a TargetEncoder is."""
    from sklearn.base import BaseEstimator
    from sklearn.utils import get_tags

    is_supervised = isinstance(part, BaseEstimator) and get_tags(part).target_tags.required
    return is_supervised or (hasattr(part, "predict") and not hasattr(part, "transform"))


def refuse_copies_of_the_model(references: np.ndarray, scores: np.ndarray) -> None:
    """Refuse references (run, example) that all have the model's `scores`, whatever their rows."""
    are_varied = len(np.unique(scores.round(3))) >= FEWEST_DISTINCT_SCORES
    if are_varied and np.allclose(references, scores, rtol=1e-5, atol=1e-5):
        raise FcmiError(
            "learner: every reference gives the model's own scores, whichever rows it is trained "
            f"on. The references are the fitted model, {KNOWN}. {GIVE_A_LEARNER}"
        )
