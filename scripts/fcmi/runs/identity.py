"""A digest of what a live Python object would do, which keys the runs in `measure`'s cache.

It covers the object's state, the code of the user's functions and classes, and all that this code
reads from closures and globals. Installed libraries are known by name alone, as in the workflow.
"""

import dis
import hashlib
import importlib
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from copyreg import dispatch_table
from functools import cached_property
from io import BytesIO, IOBase, StringIO
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any
from weakref import ReferenceType

import numpy as np

from fcmi.base.errors import FcmiError, described, is_users
from fcmi.data.inputs import content_of, is_pandas, is_sparse
from fcmi.learners.reproducibility import name_of_global
from fcmi.learners.usercode import pinned, with_modules
from fcmi.runs.earlier_releases import name_in_keys
from fcmi.runs.sources import Source, imported_files, sources_of

PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice)
BOOKKEEPING = {
    "__dict__",
    "__weakref__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
    "__annotations_cache__",
}
"""Attributes of a class that decide nothing, some of which appear as it is used."""
ATTRIBUTE_ACCESS = ("member_descriptor", "getset_descriptor", "_tuplegetter")
READS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
LOADED_AT = time.time()


def identity(value: Any) -> str:
    return Hasher(value).identity


class Hasher:
    """Walks an object and all that it refers to, and feeds each part to SHA-256.

    Users' runs lie under its digests, so what it notes of a value must stay as it is.
    """

    def __init__(self, value: Any) -> None:
        self.digest = hashlib.sha256()
        self.seen: dict[int, tuple[int, Any]] = {}
        """Each object is held, so that its id is not used again."""
        self.modules: set[str] = set()
        """The names of the user's modules whose code or values it met."""
        self.imported: dict[Path, bytes] = {}
        """The text of the user's files that this code imports as it runs."""
        try:
            self.add(value)
        except FcmiError:
            raise
        except Exception as error:  # Such as from an object's own `__getattr__`, or deep nesting.
            raise FcmiError(f"cache: reading the learner's state {described(error)}") from None
        self.identity = self.digest.hexdigest()[:16]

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
        if isinstance(value, FunctionType | type | ModuleType):
            home = value.__name__ if isinstance(value, ModuleType) else value.__module__
            self.modules |= {home} if is_users_module(home) else set()
        if type(value) in (list, dict):
            return tuple(value.items() if isinstance(value, dict) else value)
        if type(value) in (set, frozenset):
            return tuple(sorted(map(identity, value)))
        if isinstance(value, CodeType):
            constants = value.co_consts
            return value.co_code, value.co_names, value.co_varnames, value.co_argcount, constants
        if isinstance(value, FunctionType):
            return (*_of_function(value), *self._imports(value))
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

    def _imports(self, function: FunctionType) -> Iterator[Any]:
        """The hashes of the modules that a function imports as it runs, loaded yet or not."""
        code = function.__code__
        steps = list(_instructions(code)) if is_users(code.co_filename) else []
        folders = [Path(code.co_filename).resolve().parent, Path.cwd()]
        for index, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                names = [
                    step.argval,
                    *(f"{step.argval}.{n}" for n in steps[index - 1].argval or ()),
                ]
                found = _sources(names, folders) or _sources(names, _users_path())
                self.imported |= {file.resolve(): source.text for file, source in found.items()}
                yield sorted((file.name, source.syntax) for file, source in found.items())

    def _state(self, value: Any) -> Any:
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            if torch.nn.parameter.is_lazy(value):
                return None
            raw = value.detach().cpu().to_dense().flatten().contiguous().view(torch.uint8)
            return str(value.dtype), tuple(value.shape), value.requires_grad, raw.numpy()
        is_array = type(value) is np.ndarray and value.dtype.kind in "biufUS"
        if (
            is_array
            or (is_pandas(kind := type(value)) and hasattr(kind, "index"))
            or is_sparse(value)
        ):
            for content in content_of(value.tocsr() if is_sparse(value) else value):
                self.digest.update(content)
            return None
        if generator := name_of_global(value):
            return generator
        if isinstance(value, BytesIO | StringIO) and not value.closed:
            return value.getvalue()
        if isinstance(value, ContextVar):
            return value.name, value.get(None)
        if isinstance(value, CellType):
            with suppress(ValueError):  # It is still empty.
                return value.cell_contents
            return None
        if isinstance(value, ReferenceType):
            return value()
        if isinstance(value, IOBase) or type(value).__module__ in ("_thread", "tqdm.std"):
            return None  # Open files, locks and progress bars.
        if type(value).__name__ in ("mappingproxy", *ATTRIBUTE_ACCESS):
            return dict(value) if hasattr(value, "items") else None
        try:
            reduce = dispatch_table.get(type(value))
            reduced = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception as error:
            if isinstance(value, dict):  # With keys as attributes, it often cannot be pickled.
                return type(value), dict.copy(value)
            raise FcmiError(
                f"cache: the learner uses a {type(value).__name__}, in which a change could not be "
                f"seen ({error}). Create that inside the learner, or name it as `file.py:name`"
            ) from None
        if isinstance(reduced, str):  # It is known by its name, but may wrap a user's function.
            return reduced, getattr(value, "__wrapped__", None)
        return tuple(list(part) if isinstance(part, Iterator) else part for part in reduced)


def match_their_files(modules: Mapping[str, ModuleType], texts: Mapping[Path, bytes]) -> bool:
    """Whether importing these loaded modules anew would give the same code and values."""
    if not modules:
        return True
    try:
        present = identity(modules)
    except FcmiError:  # Their state cannot be read, so their files' times are all there is.
        files = [Path(module.__file__ or "") for module in modules.values()]
        if any(file.stat().st_mtime > LOADED_AT for file in files):
            raise
        return True
    with with_modules(dict.fromkeys(modules)), pinned(texts):
        try:
            return present == identity({name: importlib.import_module(name) for name in modules})
        except Exception:
            return False


def _sources(names: list[str], folders: list[Path]) -> dict[Path, Source]:
    files = [file for name in names for file in imported_files(folders, name)]
    return sources_of([file for file in files if is_users(str(file))], folders)


def _users_path() -> list[Path]:
    """The folders on Python's path that hold no installed package."""
    return [Path(entry) for entry in sys.path if is_users(str(Path(entry, "module.py")))]


def is_users_module(name: str | None) -> bool:
    module = sys.modules.get(name or "")
    if name == "__main__" or module is None:
        return name is not None
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return any(place and is_users(place) for place in places)


def _of_module(module: ModuleType) -> Any:
    if not is_users_module(module.__name__):
        return module.__name__
    return {name: value for name, value in sorted(vars(module).items()) if name[:2] != "__"}


def _of_class(kind: type) -> Any:
    if not is_users_module(kind.__module__):
        return name_in_keys(kind.__module__), kind.__qualname__
    members = {name: value for name, value in vars(kind).items() if name not in BOOKKEEPING}
    methods = [member for member in members.values() if isinstance(member, FunctionType)]
    steps = [step for method in methods for step in _instructions(method.__code__)]
    # The whole numbers that methods read from `self` are noted twice, as users' keys hold them so.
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
    return kind.__bases__, dict(sorted(members.items())), settings


def _of_function(function: FunctionType) -> Iterator[Any]:
    code, own = function.__code__, is_users(function.__code__.co_filename)
    yield code if own else (name_in_keys(function.__module__), function.__qualname__, code.co_name)
    if not (own or function.__closure__):
        return
    yield function.__defaults__, function.__kwdefaults__, vars(function)
    steps = list(_instructions(code)) if own else []
    read = {step.argval for step in steps if step.opname in READS}
    outer = {name: value for name, value in function.__globals__.items() if name in read}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is still empty.
            # From Python 3.14, annotations see the class's members here, bookkeeping and all.
            outer[name] = None if name == "__classdict__" else cell.cell_contents
    yield dict(sorted(outer.items()))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
