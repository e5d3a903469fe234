"""Build, inspect, copy, seed and fit any estimator that follows scikit-learn's interface.

An estimator may nest others to any depth, and they may come from XGBoost, LightGBM, CatBoost or
skorch. Those are recognised by the modules of their classes, so none of them is imported.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from inspect import Parameter, signature
from itertools import count
from typing import Any

import numpy as np

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json
from fcmi.data.pool import Label, typed_labels
from fcmi.learners.usercode import load_object

LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "skorch")
ARGUMENTS_BY_ROW = (
    "sample_weight",
    "groups",
    "group_id",
    "qid",
    "base_margin",
    "init_score",
    "baseline",
)
"""The arguments of these libraries' `fit` that have a value for each training row."""


def construct(value: Any) -> Any:
    """Build what a config describes: each `{estimator: ..., params: ...}` and `{function: ...}`."""
    if isinstance(value, list):
        items = [construct(item) for item in value]
        return tuple(items) if _is_named_step(items) else items
    if not isinstance(value, dict):
        return value
    if value.keys() == {"function"}:
        return load_object(value["function"])
    if "estimator" not in value:  # It may be a search's grid, with a list of choices for each key.
        return {key: _typed(str(key), construct(item)) for key, item in value.items()}
    maker, given = load_object(value["estimator"]), value.get("params", {})
    params = {key: construct(item) for key, item in given.items()}
    if hasattr(maker, "fit") and not isinstance(maker, type):
        from sklearn.base import clone

        return clone(maker).set_params(**params) if params else maker
    for key, item in params.items():
        if isinstance(item, list) and _takes_a_tuple(maker, key):
            params[key] = tuple(item)
        elif "class_weight" in key:
            params[key] = _by_label(item)
    return maker(**params)


def _is_named_step(items: list[Any]) -> bool:
    """Whether a list is a pipeline's (name, estimator, ...), which must be a tuple."""
    if len(items) < 2 or not isinstance(items[0], str):
        return False
    return hasattr(items[1], "fit") or (
        isinstance(items[1], str) and items[1] in ("drop", "passthrough")
    )


def _typed(key: str, choices: Any) -> Any:
    """A grid's choices for one key, in the types that scikit-learn wants for them."""
    if key.endswith("_range") and isinstance(choices, list):
        return [tuple(choice) if isinstance(choice, list) else choice for choice in choices]
    if "class_weight" in key and isinstance(choices, list):
        return [_by_label(choice) for choice in choices]
    return choices


def _by_label(weights: Any) -> Any:
    """Class weights with numbers for keys that all spell one, as JSON has only text for keys."""
    if isinstance(weights, dict) and set(map(type, weights)) == {str}:
        return dict(zip(typed_labels(list(weights)), weights.values(), strict=True))
    return weights


def _takes_a_tuple(maker: Any, key: str) -> bool:
    """Whether a parameter must be a tuple. scikit-learn has no public list of its types."""
    parameter = signature(maker).parameters.get(key)
    allowed = getattr(maker, "_parameter_constraints", {}).get(key, ())
    declared = isinstance(allowed, list) and any(kind is tuple for kind in allowed)
    return declared or isinstance(parameter and parameter.default, tuple) or key.endswith("_range")


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def is_frozen(value: Any) -> bool:
    """Whether `value` is a FrozenEstimator, which is its own clone and stays as it was fitted."""
    return comes_from("sklearn.frozen", value)


def is_fitted(value: Any) -> bool:
    """Whether `value` is an estimator with something learnt that a copy of it would not have."""
    if not is_estimator(value) or is_frozen(value):
        return False
    if comes_from("catboost", value):
        return bool(value.is_fitted())
    if hasattr(value, "steps"):
        return is_fitted(value.steps[-1][1])
    if hasattr(value, "__sklearn_is_fitted__"):
        return bool(value.__sklearn_is_fitted__())
    learnt = (name for name in getattr(value, "__dict__", ()) if name.endswith("_"))
    return getattr(value, "initialized_", any(not name.startswith("__") for name in learnt))


def is_from_a_library(value: Any) -> bool:
    """Whether the class of `value` is itself one of `LIBRARIES`, and not a user's subclass."""
    return type(value).__module__.partition(".")[0] in LIBRARIES


def comes_from(package: str, value: Any) -> bool:
    """Whether the class of `value`, or a base of it, is defined in `package`."""
    return any(f"{kind.__module__}.".startswith(f"{package}.") for kind in type(value).__mro__)


def parts_of(value: Any) -> Iterator[Any]:
    """An estimator and, at any depth, all that its settings hold. Frozen ones are not entered."""
    yield value
    if is_estimator(value) and not is_frozen(value):
        value = value.get_params(deep=False)
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts_of(item)


def holds(package: str, estimator: Any) -> bool:
    """Whether any part of the estimator comes from `package`."""
    return any(comes_from(package, part) for part in parts_of(estimator))


def arguments_of(part: Any) -> dict[str, Any]:
    """The arguments that an estimator, a scorer or a partial function was made with."""
    if is_estimator(part):
        return part.get_params(deep=False)
    if comes_from("sklearn.metrics", part):
        return getattr(part, "_kwargs", {})  # A scorer's have no public name.
    return part.keywords if isinstance(part, partial) else {}


def first_step(estimator: Any) -> Any:
    """The part that reads the inputs, which a pipeline, search or ensemble only hands on."""
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import Pipeline

    hands_on = isinstance(estimator, Pipeline) or type(estimator).__module__.startswith("sklearn.")
    if not hands_on or isinstance(estimator, ColumnTransformer):
        return estimator
    step = next(filter(is_estimator, parts_of(arguments_of(estimator))), None)
    return estimator if step is None else first_step(step)


def input_tags(estimator: Any) -> Any:
    """scikit-learn's `InputTags` of an estimator; their defaults for one that declares none."""
    from sklearn.utils import InputTags, get_tags

    try:
        return get_tags(estimator).input_tags
    except AttributeError:  # It does not derive from scikit-learn's classes.
        return InputTags()


def is_regressor(estimator: Any) -> bool:
    from sklearn import base

    try:
        return base.is_regressor(estimator)
    except AttributeError:  # It does not derive from scikit-learn's classes.
        return False


def unfitted_copy(template: Any) -> Any:
    """`sklearn.base.clone`, made to work for CatBoost too."""
    from sklearn.base import clone

    boosters = [part for part in parts_of(template) if comes_from("catboost", part)]
    if not boosters:
        return clone(template)
    copies = {id(booster): _clonable(booster) for booster in boosters}
    kept = {id(part): part for part in parts_of(template) if is_frozen(part)}
    return clone(deepcopy(template, copies | kept))


def _clonable(booster: Any) -> Any:
    """A CatBoost model that clones itself: it copies its lists, which `clone` takes for a fault."""
    params = booster.get_params()
    if not params.keys() & {"allow_writing_files", "train_dir"}:
        params["allow_writing_files"] = False  # Jobs would share its log folder.
    copy = type(booster)(**params)
    copy.__sklearn_clone__ = lambda: _clonable(copy)
    return copy


def seed_estimator(estimator: Any, seed: int) -> None:
    """Give each source of randomness within an estimator its own seed, counting from `seed`."""
    seeds = count(seed)
    names = sorted(name for name in estimator.get_params() if name.endswith("random_state"))
    estimator.set_params(**{name: next(seeds) for name in names})
    parts = list(filter(is_estimator, parts_of(estimator)))
    for part in parts:  # CatBoost lists only the parameters that were set.
        if comes_from("catboost", part) and "random_state" not in part.get_params():
            part.set_params(random_seed=next(seeds))
    listed = {id(part) for part in (estimator, *estimator.get_params().values())}
    for part in parts:
        is_booster = comes_from("xgboost", part) or comes_from("lightgbm", part)
        for name, value in part.get_params(deep=False).items():
            if name.endswith("random_state") and id(part) not in listed:  # As in a search's grid.
                part.set_params(**{name: next(seeds)})
            elif name.endswith("seed") and is_booster and value is not None:
                part.set_params(**{name: None})  # It would win over `random_state`.


def drop_class_weights(estimator: Any, absent: Sequence[Label]) -> None:
    """Remove the weights of classes that the training set lacks, which scikit-learn refuses."""
    for part in parts_of(estimator) if absent else ():
        params = part.get_params(deep=False) if is_estimator(part) else part
        for name, value in params.items() if isinstance(params, dict) else ():
            if str(name).endswith("class_weight"):
                for weights in value if isinstance(value, list | tuple) else [value]:
                    for label in absent if isinstance(weights, dict) else ():
                        weights.pop(label, None)


def refuse_values_by_row(params: Json, rows: int | None) -> None:
    """Refuse an argument of `fit` with a value for each of so many rows, as each run has others.

    Validation sets and lists of columns may have that length by chance.
    """
    for key, value in params.items():
        name = key.rpartition("__")[2]
        is_exempt = {"eval", "val", "valid", "feature", "features"} & set(name.split("_"))
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        if value is not None and (
            name in ARGUMENTS_BY_ROW or (shape[:1] == (rows,) and not is_exempt)
        ):
            raise FcmiError(
                f"has `{key}` in `fit_params`, with a value for each row, but each run trains on "
                "other rows. Give weights as `sample_weight` and groups as `groups` (in a config, "
                "the data's `group`). Put other values in a column of x, and give a function as "
                "the learner"
            )


def fit(
    estimator: Any,
    x: Any,
    y: np.ndarray,
    groups: np.ndarray | None,
    weights: np.ndarray | None,
    params: Json,
) -> None:
    """Fit. The groups go to every splitter that asks for them, and the weights to the last step.

    The fit gets its own copy of the further `params`, as a callback keeps state.
    """
    from sklearn import config_context, get_config

    params = dict(params)
    for key, value in params.items():
        with suppress(Exception):  # Some have no copy, such as CatBoost's Pool.
            params[key] = deepcopy(value)
    extras = {} if weights is None else {"sample_weight": weights}
    if groups is not None and any(map(_splits_by_group, parts_of(estimator))):
        extras["groups"] = groups
    if not extras or get_config()["enable_metadata_routing"]:
        estimator.fit(x, y, **extras, **params)
    elif weights is None and not params:
        with config_context(enable_metadata_routing=True):
            estimator.fit(x, y, **extras)
    else:
        estimator.fit(x, y, **{_fit_keyword(estimator, k): extras[k] for k in extras}, **params)


def _splits_by_group(part: Any) -> bool:
    if is_estimator(part) or not (hasattr(part, "split") and hasattr(part, "get_metadata_routing")):
        return False
    return bool(part.get_metadata_routing().consumes("split", ["groups"]))


def _fit_keyword(estimator: Any, name: str) -> str:
    """The keyword under which `fit` hands `name` on, without metadata routing."""
    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{_fit_keyword(last, name)}"
    if name == "sample_weight" and comes_from("sklearn.model_selection", estimator):
        return _fit_keyword(estimator.estimator, name)
    taken = signature(estimator.fit).parameters
    if name not in taken and all(p.kind is not Parameter.VAR_KEYWORD for p in taken.values()):
        raise FcmiError(f"is or ends in a {type(estimator).__name__}, whose fit takes no `{name}`")
    return name
