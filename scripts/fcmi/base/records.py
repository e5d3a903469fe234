"""Settings as frozen records: declared once, checked where users give them, and sent to jobs.

Limits are annotations that pydantic understands, but nothing here imports it. `validation`
checks what users give, and a job rebuilds its checked settings with `Record.of`.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    ClassVar,
    Self,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

Json = dict[str, Any]
"""A record on its way to or from a file or a command line."""
Value = TypeVar("Value")
ITEMS = "<items>"
"""JSON has only text for keys. A mapping with others travels as a list of pairs, under this key."""


def added(*, default: Value) -> Value:
    """A new setting. At its default, which must change no result, it stays out of every key."""
    return field(default=default, metadata={"neutral": True})


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field, added))
class Record:
    """A subclass is a frozen dataclass. Its `__post_init__` may refuse with a ValueError."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __pydantic_config__: ClassVar[Json] = {
        "extra": "forbid",
        "allow_inf_nan": False,
        "coerce_numbers_to_str": True,
    }

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    def plain(self) -> Json:
        """The settings as a user would write them, less those that are None or neutral."""
        given = ((setting, getattr(self, setting.name)) for setting in fields(self))
        return {
            setting.name: as_plain(value)
            for setting, value in given
            if value is not None and not (setting.metadata and value == setting.default)
        }

    def to_json(self) -> str:
        return json.dumps(self.plain())

    @classmethod
    def of(cls, plain: Json) -> Self:
        """The inverse of `plain`, for values that have been checked already."""
        types = get_type_hints(cls, include_extras=True)
        return cls(**{name: rebuilt(types[name], value) for name, value in plain.items()})


def as_plain(value: Any) -> Any:
    """A value as JSON can hold it, with any records within it as mappings."""
    if isinstance(value, Record):
        return value.plain()
    if type(value) is dict and not all(isinstance(key, str) for key in value):
        return {ITEMS: as_plain(list(value.items()))}
    if type(value) is dict:
        return {key: as_plain(item) for key, item in value.items()}
    return [as_plain(item) for item in value] if type(value) in (tuple, list) else value


def rebuilt(annotation: Any, value: Any) -> Any:
    """The inverse of `as_plain`, for a value of the type `annotation`. It checks nothing."""
    if value is None:
        return None
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        choice = next((mark for mark in arguments if isinstance(mark, OneOf)), None)
        return rebuilt(choice.chosen(value) if choice else arguments[0], value)
    if origin in (Union, UnionType):
        return rebuilt(next(a for a in arguments if a is not NoneType), value)
    if origin in (tuple, list):
        return origin(rebuilt(arguments[0], item) for item in value)
    if annotation is Path:
        return Path(value)
    is_record = origin is None and isinstance(annotation, type) and issubclass(annotation, Record)
    return annotation.of(value) if is_record else with_keys_restored(value)


def flattened(settings: Mapping[str, Any], prefix: str = "") -> Json:
    """Nested settings by their dotted names, with each list as text."""
    flat: Json = {}
    for key, value in settings.items():
        if isinstance(value, Mapping):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = str(value) if isinstance(value, list) else value
    return flat


def with_keys_restored(value: Any) -> Any:
    """Turn each list of pairs under `ITEMS` back into the mapping that it stands for."""
    if type(value) is dict:
        return {key: with_keys_restored(item) for key, item in value.get(ITEMS, value.items())}
    return [with_keys_restored(item) for item in value] if type(value) is list else value


class Limits:
    """An annotation with the keys of a pydantic core schema: `ge`, `max_length`, `pattern`."""

    def __init__(self, **limits: Any) -> None:
        self.limits = limits

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Json:
        return handler(source) | self.limits


class Before:
    """An annotation that passes a value through `function` before its type is checked."""

    stage = "function-before"

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Json:
        function = {"type": "no-info", "function": self.function}
        return {"type": self.stage, "function": function, "schema": handler(source)}


class After(Before):
    """An annotation that passes a value through `function` after its type is checked."""

    stage = "function-after"


class OneOf:
    """An annotation for several kinds of record, each selected by a key that only it has."""

    def __init__(self, kinds: Mapping[str, type[Record]]) -> None:
        self.kinds = kinds

    def key_among(self, keys: Iterable[str]) -> str | None:
        return next((key for key in self.kinds if key in keys), None)

    def chosen(self, plain: Json) -> type[Record]:
        return self.kinds[str(self.key_among(plain))]

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Json:
        def tag(value: Any) -> str:
            return f"<{self.key_among(value) if isinstance(value, dict) else None}>"

        *others, last = (f"`{key}`" for key in sorted(self.kinds))
        return {
            "type": "tagged-union",
            "choices": {f"<{k}>": handler.generate_schema(kind) for k, kind in self.kinds.items()},
            "discriminator": tag,
            "custom_error_type": "kind",
            "custom_error_message": f"needs one of {', '.join(others)} and {last}",
        }


def listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice")
    return values


ONE_OR_MORE = Limits(min_length=1, max_length=1000), Before(listed)
Count = Annotated[int, Limits(ge=1, le=10**6)]
Size = Annotated[int, Limits(ge=2, le=10**6)]
Pixels = Annotated[int, Limits(ge=1, le=4096)]
Positive = Annotated[float, Limits(gt=0)]
NonNegative = Annotated[float, Limits(ge=0)]
Texts = Annotated[tuple[str, ...], *ONE_OR_MORE, After(distinct)]
Params = Annotated[dict[str, Any], Before(with_keys_restored)]
Reference = Annotated[Any, Limits(type="str", pattern=r"^.+[.:][^\W\d]\w*$")]
"""`package.module.name` or `file.py:name`. `fcmi.measure` puts the object itself here."""
