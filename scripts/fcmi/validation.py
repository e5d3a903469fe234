"""Check what a user gave against a record, with an error that names each faulty key."""

from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from fcmi.errors import FcmiError
from fcmi.records import Json, Record

Checked = TypeVar("Checked", bound=Record)


def validated(record: type[Checked], values: Any, *where: str) -> Checked:
    """`where` is the path of keys that leads to `values` in the user's config."""
    try:
        return _adapter(record).validate_python(values)
    except ValidationError as error:
        # A list whose items are all faulty is reported as too short as well.
        faults = [f for f in error.errors() if f["type"] != "too_short"] or error.errors()
        raise FcmiError("; ".join(_describe(fault, where) for fault in faults)) from None


def json_schema(record: type[Record]) -> Json:
    return _adapter(record).json_schema()


_adapter: Any = cache(TypeAdapter)  # A sweep checks an experiment once for each of its values.


def _describe(fault: Any, where: tuple[str, ...]) -> str:
    keys = [p for p in (*where, *fault["loc"]) if isinstance(p, str) and p[:1] not in "<["]
    match fault["type"]:
        case "unexpected_keyword_argument":
            cause = "unknown key"
        case "missing" | "value_error":
            cause = fault["msg"].removeprefix("Value error, ")
        case "dataclass_type":
            cause = f"Input should be a mapping of settings, not {str(fault['input'])[:80]}"
        case _:
            cause = f"{fault['msg']}, not {str(fault['input'])[:80]}"
    return f"{'.'.join(keys)}: {cause}" if keys else cause
