"""Split the learner and the loss that `fcmi.measure` is given into settings and live objects.

The settings can then be checked and recorded, as those of a config are.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from fcmi.base.arrays import has_real_values
from fcmi.base.errors import FcmiError, named_failures
from fcmi.base.records import Json
from fcmi.base.redaction import redacted
from fcmi.learners import KINDS, LEARNER_KINDS
from fcmi.losses import NO_METRICS, LossSettings
from fcmi.runs.identity import identity


def split_learner(learner: Any, fit_params: Any = None) -> tuple[Json, Json]:
    """A learner's settings, and the objects that they only name.

    The argument `fit_params` may stand in for the learner's setting.
    """
    if hasattr(learner, "state_dict"):
        raise FcmiError(
            "each run needs a new module: pass {'module': a function that builds one}. A trained "
            "one can be the model of fcmi.audit_model"
        )
    if not isinstance(learner, dict):
        with named_failures():
            learner = learner() if isinstance(learner, type) else learner
        if not (hasattr(learner, "fit") or callable(learner)):
            raise FcmiError(f"a learner is an estimator, a function or a dict, not {learner!r:.60}")
        learner = {"estimator" if hasattr(learner, "fit") else "function": learner}
    if hasattr(learner.get("module"), "state_dict") and not isinstance(learner["module"], type):
        raise FcmiError(
            "learner.module: each run needs a new module: give a function that builds one"
        )
    kind = LEARNER_KINDS.key_among(learner)
    if fit_params is not None:
        if not (isinstance(fit_params, dict) and all(isinstance(key, str) for key in fit_params)):
            raise FcmiError(f"fit_params: give a dict of fit's arguments, not {fit_params!r:.60}")
        if kind != "estimator" or learner.get("fit_params") is not None:
            raise FcmiError("fit_params: they are for an estimator whose settings have none")
        learner = learner | ({"fit_params": fit_params} if fit_params else {})
    return _split(learner, KINDS[kind].code_fields if kind else ())


def split_measures(learner: Json, given: Any) -> tuple[Json, Json]:
    """A learner's settings with a name for each measure, and the functions that are only named.

    `given` is the argument `measures`, which may stand in for the learner's setting.
    """
    if given is not None and learner.get("measures") is not None:
        raise FcmiError(
            "measures: give them as the argument or in the learner's settings, not both"
        )
    measures = learner.get("measures") if given is None else given
    if measures is not None and "function" in learner:
        raise FcmiError(
            "measures: a function keeps its model to itself. Have it return "
            "fcmi.Outputs(predictions, measures={...})"
        )
    if not isinstance(measures, Mapping):
        return learner | ({} if measures is None else {"measures": measures}), {}
    objects = {name: code for name, code in measures.items() if callable(code)}
    named = {**measures, **{name: f"<object>.{_name(code)}" for name, code in objects.items()}}
    others = {key: value for key, value in learner.items() if key != "measures"}
    return others | ({"measures": named} if named else {}), objects


def split_loss(loss: Any, learner: Any, y: np.ndarray | None) -> tuple[Any, Json]:
    """A loss's settings, and the objects that they only name.

    A bare function takes real values if the learner is a regressor or `y` holds no classes.
    """
    if callable(loss) and getattr(loss, "__module__", "").startswith("sklearn.metrics"):
        raise FcmiError(f"loss: {_name(loss)} is a metric of a whole test set. {NO_METRICS}")
    if callable(loss):
        is_regressor = any(kind.__name__ == "RegressorMixin" for kind in type(learner).__mro__)
        output = "values" if is_regressor or has_real_values(y) else "labels"
        loss = {"function": loss, "output": output}
    if isinstance(loss, dict) and "function" in loss and y is not None and y.ndim > 1:
        loss = {"output": "values"} | loss
    return _split(loss, ("function",)) if isinstance(loss, dict) else (loss, {})


def _split(given: Json, fields: tuple[str, ...]) -> tuple[Json, Json]:
    objects = {key: given[key] for key in fields if _is_code(given.get(key))}
    named = given | {key: f"<object>.{_name(thing)}" for key, thing in objects.items()}
    for key in ("params", "fit_params") if "estimator" in fields else ("params",):
        params = given.get(key)
        if isinstance(params, dict) and ((fields and fields[0] in objects) or not _is_json(params)):
            objects[key] = params
            del named[key]
    return named, objects


def shown_params(objects: Json) -> Json:
    """The objects' parameters, for the store's `settings`."""
    estimator = objects.get("estimator")
    is_built = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    params = (estimator.get_params(deep=False) if is_built else {}) | objects.get("params", {})  # type: ignore[union-attr]
    both = {"params": params, "fit_params": objects.get("fit_params")}
    return {key: redacted(each, key) for key, each in both.items() if each}


def shown_loss(loss: LossSettings, objects: Json) -> LossSettings:
    """The loss for the store's `settings`, with a digest that tells functions of one name apart."""
    if "function" in objects:
        with suppress(FcmiError):  # What cannot be digested is known by its name alone.
            loss = replace(loss, function=f"{loss.function}_{identity(objects['function'])}")
    return replace(loss, **shown_params(objects))


def _is_code(value: Any) -> bool:
    return callable(value) or hasattr(value, "fit")


def _name(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__)).strip("<>")


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True
