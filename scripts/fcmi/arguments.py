"""Have pydantic check the arguments of a public function against its annotations."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from fcmi.errors import FcmiError, naming_missing_packages

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def type_checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A wrong type raises an FcmiError that names the argument, and so does a missing package."""
    signature = inspect.signature(function)

    @wraps(function)
    def checking(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
        call = signature.bind(*given, **named)
        for name, value in call.arguments.items():
            annotation = signature.parameters[name].annotation
            try:
                call.arguments[name] = _adapter(annotation)(_loosened(value, annotation))
            except ValidationError as error:
                causes = dict.fromkeys(fault["msg"] for fault in error.errors())
                raise FcmiError(f"{name}: {'; or '.join(causes)}, not {value!r:.60}") from None
        with naming_missing_packages():
            return function(*call.args, **call.kwargs)

    return checking


@cache
def _adapter(annotation: Any) -> Callable[[Any], Any]:
    # pydantic takes no config for a dataclass itself, but does for a tuple that holds one.
    adapter = TypeAdapter(tuple[annotation], config=ConfigDict(arbitrary_types_allowed=True))
    return lambda value: adapter.validate_python((value,))[0]


def _loosened(value: Any, annotation: Any) -> Any:
    """Beyond what pydantic takes, None is False, and an array, set or generator is a sequence."""
    if annotation is bool and value is None:
        return False
    choices = (annotation, *get_args(annotation))
    is_flat = isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1
    is_whole = isinstance(value, (str, *filter(_is_class, choices)))
    if is_flat and not is_whole and any(get_origin(choice) is Sequence for choice in choices):
        return list(value)
    return value


def _is_class(annotation: Any) -> bool:
    return isinstance(annotation, type) and annotation is not Any
