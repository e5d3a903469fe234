"""A digest of what a live Python object would do, which keys the runs in `measure`'s cache.

It covers the object's state, the code of the user's functions and classes, and all that this code
reads from closures and globals. Installed libraries are known by name alone, as in the workflow.
"""

import dis
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from copyreg import dispatch_table
from functools import cached_property
from io import IOBase
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from fcmi.data.rows import content_of, is_pandas, is_sparse
from fcmi.errors import FcmiError, is_users
from fcmi.runs.fingerprint import imported_files, sources_of

PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice)
BOOKKEEPING = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
}
"""Attributes of a class that decide nothing, some of which appear as it is used."""
READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")


def identity(value: Any) -> str:
    hasher = _Hasher()
    try:
        hasher.add(value)
    except RecursionError:
        raise FcmiError("cache: the learner is nested too deeply to be recognised") from None
    return hasher.digest.hexdigest()[:16]


class _Hasher:
    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        self.seen: dict[int, tuple[int, Any]] = {}
        """Each object is held, so that its id is not used again."""

    def note(self, *words: Any) -> None:
        self.digest.update(repr(words).encode(errors="backslashreplace"))

    def add(self, value: Any) -> None:
        if type(value) in PLAIN:
            self.note(value)
        elif type(value) is tuple:
            self.note("tuple", len(value))
            for item in value:
                self.add(item)
        elif isinstance(value, np.dtype):
            self.note(str(value))
        elif id(value) in self.seen:
            self.note("again", self.seen[id(value)][0])
        else:
            self.seen[id(value)] = len(self.seen), value
            self.note(type(value).__name__)
            self.add(self._parts(value))

    def _parts(self, value: Any) -> Any:
        if type(value) in (list, dict):
            return tuple(value.items() if isinstance(value, dict) else value)
        if type(value) in (set, frozenset):
            return tuple(sorted(map(identity, value)))
        if isinstance(value, CodeType):
            constants = value.co_consts
            return value.co_code, value.co_names, value.co_varnames, value.co_argcount, constants
        if isinstance(value, FunctionType):
            return tuple(_of_function(value))
        if isinstance(value, type):
            return _of_class(value)
        if isinstance(value, ModuleType):
            return _of_module(value)
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return value.func
        return self._state(value)

    def _state(self, value: Any) -> Any:
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            if torch.nn.parameter.is_lazy(value):
                return None
            raw = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8)
            return str(value.dtype), tuple(value.shape), value.requires_grad, raw.numpy()
        is_array = type(value) is np.ndarray and value.dtype.kind in "biufUS"
        if is_array or (is_pandas(value) and hasattr(value, "index")) or is_sparse(value):
            for content in content_of(value.tocsr() if is_sparse(value) else value):
                self.digest.update(content)
            return None
        if isinstance(value, IOBase) or type(value).__module__ in ("_thread", "tqdm.std"):
            return None  # Open files, locks and progress bars.
        if type(value).__name__ in ("mappingproxy", "member_descriptor", "_tuplegetter"):
            return dict(value) if hasattr(value, "items") else None
        try:
            reduce = dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception as error:
            raise FcmiError(
                f"cache: the learner uses a {type(value).__name__}, in which a change could not be "
                f"seen ({error}). Create that inside the learner, or name it as `file.py:name`"
            ) from None
        if isinstance(reduced, str):  # It is known by its name, but may wrap a user's function.
            return reduced, getattr(value, "__wrapped__", None)
        return tuple(list(part) if isinstance(part, Iterator) else part for part in reduced)


def _is_users_module(name: str | None) -> bool:
    module = sys.modules.get(name or "")
    if name == "__main__" or module is None:
        return name is not None
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return any(place and is_users(place) for place in places)


def _of_module(module: ModuleType) -> Any:
    if not _is_users_module(module.__name__):
        return module.__name__
    return {name: value for name, value in sorted(vars(module).items()) if name[:2] != "__"}


def _of_class(kind: type) -> Any:
    if not _is_users_module(kind.__module__):
        return kind.__module__, kind.__qualname__
    members = {name: value for name, value in vars(kind).items() if name not in BOOKKEEPING}
    methods = [member for member in members.values() if isinstance(member, FunctionType)]
    steps = [step for method in methods for step in _instructions(method.__code__)]
    # `self.count += 1` leaves the class's own value alone, and that value may be a setting.
    on_self = {
        after.argval
        for step, _, after in zip(steps, steps[1:], steps[2:], strict=False)
        if step.argval == "self" and after.opname == "LOAD_ATTR"
    }
    settings = {
        name: members[name]
        for name in sorted(on_self & members.keys())
        if isinstance(members[name], int)
    }
    return kind.__bases__, _without_logs(members, steps), settings


def _of_function(function: FunctionType) -> Iterator[Any]:
    code, own = function.__code__, is_users(function.__code__.co_filename)
    yield code if own else (function.__module__, function.__qualname__, code.co_name)
    if not (own or function.__closure__):
        return
    yield function.__defaults__, function.__kwdefaults__, vars(function)
    steps = list(_instructions(code)) if own else []
    read = {step.argval for step in steps if step.opname in READS}
    outer = {name: value for name, value in function.__globals__.items() if name in read}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            outer[name] = cell.cell_contents
    yield _without_logs(outer, steps)
    folders = [Path(code.co_filename).resolve().parent, Path.cwd()]
    for index, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":  # Such a module may not have been loaded yet.
            names = [step.argval, *(f"{step.argval}.{n}" for n in steps[index - 1].argval or ())]
            files = [file for name in names for file in imported_files(folders, name)]
            yield sorted(
                (f.name, source.syntax) for f, source in sources_of(files, folders).items()
            )


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _logs(steps: list[dis.Instruction]) -> set[str]:
    """The names that the code appends to or counts in: `x.append(y)`, `x += 1`, `x["n"] += 1`."""
    logs = set()
    for step, after, last in zip(steps, steps[1:], steps[2:], strict=False):
        is_counted_in = (after.opname, last.opname) == ("LOAD_CONST", "COPY")
        if step.opname in (*READS, "LOAD_ATTR") and (after.argval == "append" or is_counted_in):
            logs.add(step.argval)
        if step.argrepr == "+=" and after.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            logs.add(after.argval)
        if step.argrepr == "+=" and last.opname == "STORE_ATTR":
            logs.add(last.argval)
    return logs


def _without_logs(variables: dict[str, Any], steps: list[dis.Instruction]) -> dict[str, Any]:
    """A list or a count in which code records its calls changes with each, and is no setting."""
    logs = _logs(steps)
    return {
        name: value
        for name, value in sorted(variables.items())
        if not (name in logs and (isinstance(value, list | int) or _is_tally(value)))
    }


def _is_tally(value: Any) -> bool:
    return isinstance(value, dict) and all(type(count) is int for count in value.values())
