"""Build an estimator from a config, in which all is text, numbers, lists and mappings."""

import inspect
from typing import Any

from fcmi.data.pool import typed_labels
from fcmi.training.usercode import load_object


def construct(value: Any) -> Any:
    """Replace each `{estimator: ..., params: ...}` and `{function: ...}` by what it describes."""
    if isinstance(value, list):
        items = [construct(item) for item in value]
        return tuple(items) if _is_named_step(items) else items
    if not isinstance(value, dict):
        return value
    if value.keys() == {"function"}:
        return load_object(value["function"])
    if "estimator" not in value:  # It may be a search's grid, with a list of choices for each key.
        return {key: _with_ranges(str(key), construct(item)) for key, item in value.items()}
    maker, given = load_object(value["estimator"]), value.get("params", {})
    params = {key: construct(item) for key, item in given.items()}
    if hasattr(maker, "fit") and not isinstance(maker, type):
        from sklearn.base import clone

        return clone(maker).set_params(**params) if params else maker
    for key, item in params.items():
        if isinstance(item, list) and _takes_a_tuple(maker, key):
            params[key] = tuple(item)
        if isinstance(item, dict) and "class_weight" in key and set(map(type, item)) == {str}:
            # JSON and --config have only text for keys.
            params[key] = dict(zip(typed_labels(list(item)), item.values(), strict=True))
    return maker(**params)


def _is_named_step(items: list[Any]) -> bool:
    if len(items) < 2 or not isinstance(items[0], str):
        return False
    return hasattr(items[1], "fit") or (
        isinstance(items[1], str) and items[1] in ("drop", "passthrough")
    )


def _with_ranges(key: str, choices: Any) -> Any:
    if key.endswith("_range") and isinstance(choices, list):
        return [tuple(choice) if isinstance(choice, list) else choice for choice in choices]
    return choices


def _takes_a_tuple(maker: Any, key: str) -> bool:
    """scikit-learn has no public list of a parameter's types."""
    parameter = inspect.signature(maker).parameters.get(key)
    allowed = getattr(maker, "_parameter_constraints", {}).get(key, ())
    declared = isinstance(allowed, list) and any(kind is tuple for kind in allowed)
    return declared or isinstance(parameter and parameter.default, tuple) or key.endswith("_range")
