"""Check the arguments of a public function against its annotations."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from fcmi.errors import FcmiError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
SCALARS: dict[Any, tuple[Any, str]] = {
    int: (Integral, "a whole number"),
    float: (Real, "a number"),
    bool: ((Integral, np.bool_, NoneType), "True or False"),
    str: (str, "text"),
    NoneType: (NoneType, "None"),
}


def type_checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A wrong type raises an FcmiError that names the argument. Any iterable is a sequence."""
    signature = inspect.signature(function)

    @wraps(function)
    def checking(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
        call = signature.bind(*given, **named)
        for name, value in call.arguments.items():
            annotation = signature.parameters[name].annotation
            is_union = get_origin(annotation) in (Union, UnionType)
            choices = get_args(annotation) if is_union else (annotation,)
            if any(get_origin(choice) is Sequence for choice in choices) and _is_collection(value):
                call.arguments[name] = value = list(value)
            if int in choices and isinstance(value, float) and value.is_integer():
                call.arguments[name] = value = int(value)  # Such as n=1e4.
            if not any(_fits(value, choice) for choice in choices):
                raise FcmiError(
                    f"{name} must be {' or '.join(map(_named, choices))}, not {value!r:.60}"
                )
        return function(*call.args, **call.kwargs)

    return checking


def _is_collection(value: Any) -> bool:
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str)
        and getattr(value, "ndim", 1) == 1
    )


def _fits(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Sequence:
        return isinstance(value, list) and all(_fits(item, arguments[0]) for item in value)
    if origin is Literal:
        return isinstance(value, str) and value in arguments
    kind = SCALARS[annotation][0] if annotation in SCALARS else origin or annotation
    return annotation is Any or isinstance(value, kind)


def _named(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Sequence:
        return f"a list, each item {_named(arguments[0])}"
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin is Callable:
        return "a function"
    return SCALARS[annotation][1] if annotation in SCALARS else f"of type {annotation.__name__}"
