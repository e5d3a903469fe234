"""Look into a scikit-learn estimator, copy it and fit it, whichever library its parts come from."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from fcmi.errors import FcmiError


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def is_frozen(value: Any) -> bool:
    """Whether it is its own clone, as a FrozenEstimator is, and so stays as it was fitted."""
    return comes_from("sklearn.frozen", value)


def within(value: Any) -> Iterator[Any]:
    """An estimator and, at any depth, all that its settings hold. Frozen ones are not entered."""
    yield value
    if is_estimator(value) and not is_frozen(value):
        value = value.get_params(deep=False)
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from within(item)


def comes_from(package: str, value: Any) -> bool:
    return any(f"{kind.__module__}.".startswith(f"{package}.") for kind in type(value).__mro__)


def holds(package: str, estimator: Any) -> bool:
    return any(comes_from(package, part) for part in within(estimator))


def is_pairwise(estimator: Any) -> bool:
    """Whether its inputs are a kernel or distances, with a column for each training example."""
    from sklearn.utils import get_tags

    try:
        return bool(get_tags(estimator).input_tags.pairwise)
    except AttributeError:  # It does not derive from scikit-learn's classes.
        return False


def unfitted(template: Any) -> Any:
    """A copy for one run."""
    from sklearn.base import clone

    boosters = [part for part in within(template) if comes_from("catboost", part)]
    if not boosters:
        return clone(template)
    copies = {id(booster): _clonable(booster) for booster in boosters}
    kept = {id(part): part for part in within(template) if is_frozen(part)}
    return clone(deepcopy(template, copies | kept))


def _clonable(booster: Any) -> Any:
    """CatBoost copies the lists that it is given, which `clone` takes for a fault."""
    params = booster.get_params()
    if not params.keys() & {"allow_writing_files", "train_dir"}:
        params["allow_writing_files"] = False  # Jobs would share its log folder.
    copy = type(booster)(**params)
    copy.__sklearn_clone__ = lambda: _clonable(copy)
    return copy


def fit(
    estimator: Any, x: Any, y: np.ndarray, groups: np.ndarray | None, weights: np.ndarray | None
) -> None:
    """The groups go to every splitter that asks for them, and the weights to the last step."""
    from sklearn import config_context, get_config

    extras = {} if weights is None else {"sample_weight": weights}
    if groups is not None and any(map(_splits_by_group, within(estimator))):
        extras["groups"] = groups
    if not extras or get_config()["enable_metadata_routing"]:
        estimator.fit(x, y, **extras)
    elif weights is None:
        with config_context(enable_metadata_routing=True):
            estimator.fit(x, y, **extras)
    else:
        estimator.fit(x, y, **{_argument(estimator, name): extras[name] for name in extras})


def _splits_by_group(part: Any) -> bool:
    if is_estimator(part) or not (hasattr(part, "split") and hasattr(part, "get_metadata_routing")):
        return False
    return bool(part.get_metadata_routing().consumes("split", ["groups"]))


def _argument(estimator: Any, name: str) -> str:
    """The name under which `fit` hands something on, without metadata routing."""
    from inspect import Parameter, signature

    from sklearn.pipeline import Pipeline

    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        return f"{step}__{_argument(last, name)}"
    if name == "sample_weight" and comes_from("sklearn.model_selection", estimator):
        return _argument(estimator.estimator, name)
    taken = signature(estimator.fit).parameters
    if name not in taken and all(p.kind is not Parameter.VAR_KEYWORD for p in taken.values()):
        raise FcmiError(f"is or ends in a {type(estimator).__name__}, whose fit takes no `{name}`")
    return name
