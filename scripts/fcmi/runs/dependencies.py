"""What the user's code read as it ran, so that its results are reused only while that is unchanged.

A key holds what can be known before a run. The rest is found as a compiler finds a program's
headers: it is recorded during the run, with a checksum, and checked before the run is reused.

    file:PATH      The content of a file; of a Python file, its syntax tree
    folder:PATH    The names in a folder that was listed
    env:NAME       An environment variable
    module:NAME    The source that Python finds for one of the user's modules
    loaded:NAME    The code and values of a module that was in memory before the call
    global:NAME    The value of a global that is named only in text
"""

import builtins
import importlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from fcmi.errors import PACKAGE, FcmiError, is_users
from fcmi.files import digest, file_stamp
from fcmi.learners.usercode import pinned, split_reference
from fcmi.runs.identity import identity, is_users_module, match_their_files
from fcmi.runs.sources import UserCode, checksum, imported_files, parsed, sources_of

Dependencies = dict[str, str | None]
"""The checksum of each thing that was read, or None if it did not exist."""

UNKNOWN = "unknown"
"""In place of a checksum that could not be had. It matches nothing, so the run is never reused."""
PLACEMENT = re.compile(
    r"(SLURM|SNAKEMAKE|PYTEST)_\w+|\w+_NUM_THREADS|(GOTO|VECLIB)_\w+|CUDA_VISIBLE_DEVICES"
    r"|HOSTNAME|PATH|(OLD)?PWD|SHLVL|_|TMP|TE?MP(DIR)?"
)
"""Variables that say where a job runs. Like the device, they do not make a run out of date."""
SYSTEM_FILES = re.compile(r"/(proc|sys|etc|dev(?!/shm/))(/.*)?|.*/__pycache__(/.*)?")
MACHINERY = ("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "linecache")
"""Modules that open files to import libraries or to print warnings, and not for the user's code."""


@dataclass(frozen=True)
class Mentions:
    """What a learner's settings and live objects name, beside the text of its files."""

    strings: Collection[str] = ()
    variables: Mapping[str, str | None] = field(default_factory=dict)
    """The `global:` dependencies, with their present checksums."""


def strings_in(settings: Any) -> Iterator[str]:
    """The strings among some settings, at any depth."""
    if isinstance(settings, str):
        yield settings
    elif isinstance(settings, dict | list):
        for item in settings.values() if isinstance(settings, dict) else settings:
            yield from strings_in(item)


def changed(recorded: Dependencies, mentions: Mentions | None = None) -> list[str]:
    """The dependencies that are no longer as they were recorded."""
    variables = mentions.variables if mentions else {}
    return [
        name
        for name, state in recorded.items()
        if state == UNKNOWN
        or state != (variables.get(name) if name.startswith("global:") else state_of(name))
    ]


def combined(parts: Iterable[Dependencies]) -> Dependencies:
    """The dependencies of several runs together. They must have read the same files."""
    together: Dependencies = {}
    for part in parts:
        for name, state in part.items():
            states = {together.setdefault(name, state), state}
            if len(states) > 1:
                if name.startswith(("file:", "module:")) and not states & {None, UNKNOWN}:
                    raise _edited(name)
                together[name] = UNKNOWN
    return together


def state_of(name: str) -> str | None:
    """The present checksum of a dependency."""
    kind, _, subject = name.partition(":")
    try:
        if kind == "env":
            return digest(os.environ[subject]) if subject in os.environ else None
        if kind == "loaded":
            with pinned({}):
                return identity(importlib.import_module(subject))
        if kind == "module":
            loaded = {subject: sys.modules[subject]} if subject in sys.modules else {}
            file = _module_files(subject, sys.path)[-1]
            return _content(file) if match_their_files(loaded, {}) else UNKNOWN
        if kind == "folder":
            names = (entry.name for entry in Path(subject).iterdir())
            return digest(sorted(n for n in names if not n.startswith((".", "__pycache__"))))
        return _content(Path(subject))
    except (FileNotFoundError, NotADirectoryError):
        return None
    except Exception:  # It may have run a module of the user's.
        return UNKNOWN


def _content(file: Path) -> str:
    return parsed(file, file.read_bytes()).syntax if file.suffix == ".py" else checksum(file)


def _module_files(module: str, path: list[str]) -> list[Path]:
    """The user's files that importing `module` would run. It imports nothing."""
    top = module.partition(".")[0]
    specs = (
        finder.find_spec(top, path if finder is PathFinder else None)
        for finder in sys.meta_path
        if finder is PathFinder or "editable" in f"{finder!r}".lower()
    )
    spec = next(filter(None, specs), None) if top else None
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    files = imported_files([Path(place).parent for place in places], module)
    return [file for file in files if is_users(str(file))]


def _name(kind: str, path: Path) -> str:
    """Paths within the working folder are relative, so that a project can be moved."""
    inside = path.is_relative_to(Path.cwd())
    return f"{kind}:{(path.relative_to(Path.cwd()) if inside else path).as_posix()}"


def _edited(name: str) -> FcmiError:
    return FcmiError(f"{name.partition(':')[2]} changed while the learner trained. Run it again")


def _named_files(strings: Iterable[Any]) -> Iterator[Path]:
    """The files with some content that any of the strings is the path of."""
    for text in strings:
        with suppress(OSError, TypeError, ValueError):
            if (file := Path(text)).is_file() and file.stat().st_size:
                yield file


def assumed_dependencies(code: UserCode, mentions: Mentions, trained_at: float) -> Dependencies:
    """For runs that recorded none: all that their code imports or names, as it is now.

    Code that is newer than the runs may not be theirs. A newer file of data may be their log.
    """

    def resolve(folders: Sequence[Path], module: str) -> list[Path]:
        return imported_files(folders, module) if folders else _module_files(module, sys.path)

    named = [file for name in code.references for file in resolve((), split_reference(name)[0])]
    sources = sources_of([*code.texts, *named], (), resolve)
    strings = {*mentions.strings}.union(*(source.strings for source in sources.values()))
    names = [f"env:{s}" for s in strings if s.isupper() and not PLACEMENT.fullmatch(s)]
    files = [f for f in _named_files(strings) if f.suffix != ".py"]
    names += [_name("file", file) for file in files if file.stat().st_mtime < trained_at]
    assumed = {name: state_of(name) for name in names} | dict(mentions.variables)
    for file, source in sources.items():
        if file.resolve() not in code.texts:
            is_older = file.stat().st_mtime < trained_at
            assumed[_name("file", file)] = source.syntax if is_older else UNKNOWN
    return assumed


class Recorder:
    """Records what the user's code reads, through Python's audit events (PEP 578).

    Its record only grows, as a run may use what an earlier one read and kept in memory. A file
    that the code itself made is no input. Compiled libraries and other processes open files
    without an event, so a file whose path the code spells out counts as read, unless it is written.
    """

    def __init__(self, code: UserCode, mentions: Mentions | None = None) -> None:
        self._code, mentions = code, mentions or Mentions()
        self._found: Dependencies = dict(mentions.variables)
        self._environment, self._path = dict(os.environ), list(sys.path)
        self._unexamined_modules = set(sys.modules) - {"__main__"}
        self._opened: dict[Path, tuple[str, Any]] = {}
        """For each file that was opened for reading, its name as a dependency and its stamp."""
        self._named: dict[Path, tuple[str, Any]] = {}
        """The same for each file that is only named."""
        self._written: dict[Path, bool] = {}
        """For each file that was written, whether it kept some earlier content."""
        self._started = time.time_ns()
        self._busy = threading.local()
        self._note_strings(mentions.strings)
        for file, text in code.texts.items():
            self._note_strings(parsed(file, text).strings)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Around each call of the user's code."""
        recorder, plain = self, type(os.environ)

        class Environment(plain):  # type: ignore[misc,valid-type]
            def __getitem__(self, name: str) -> str:
                recorder._note_variable(name, sys._getframe(1))
                return super().__getitem__(name)

        self._started = time.time_ns()
        with ExitStack() as stack:
            # Neither a variable nor the import of a loaded module has an audit event.
            for owner, attribute, value in (
                (os.environ, "__class__", Environment),
                (builtins, "__import__", self._watching(builtins.__import__)),
                (importlib._bootstrap, "_gcd_import", self._watching(_import_by_name)),
            ):
                stack.callback(setattr, owner, attribute, getattr(owner, attribute))
                setattr(owner, attribute, value)
            _listeners().append(self._on_event)
            stack.callback(_listeners().remove, self._on_event)
            yield

    def dependencies(self) -> Dependencies:
        """All that was read so far. It refuses a file that another program has changed since."""
        for file, (name, stamp) in list(self._named.items()):
            if file not in self._opened and (file in self._written or _stamp(file) != stamp):
                del self._named[file], self._found[name]
        for file, (name, stamp) in self._opened.items():
            before = self._found.get(name)
            if before in (None, UNKNOWN):
                if before is None and file in self._written:  # It was looked for, and then made.
                    self._found.pop(name, None)
                continue
            is_touched = file in self._written or _stamp(file) != stamp
            if is_touched and state_of(f"file:{file}") != before:
                if file not in self._written:
                    raise _edited(name)
                self._found[name] = UNKNOWN
        return dict(sorted(self._found.items()))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(self._busy, "is_set", False):  # Taking a checksum opens a file too.
            return
        self._busy.is_set = True
        try:
            with suppress(OSError, TypeError, ValueError):  # Such as a descriptor for a path.
                self._note_event(event, arguments, sys._getframe().f_back)
        finally:
            self._busy.is_set = False

    def _note_event(self, event: str, arguments: tuple[Any, ...], hook: FrameType | None) -> None:
        if event == "exec":
            self._note_module(arguments[0])
        elif event == "os.rename":
            self._written.setdefault(Path(os.fsdecode(arguments[1])).resolve(), False)
        elif event == "subprocess.Popen":
            self._note_named(word for part in arguments[1][1:] for word in str(part).split())
        elif event == "sqlite3.connect":
            self._note_named(arguments[:1])
        else:
            path = Path(os.fsdecode("." if arguments[0] is None else arguments[0]))
            if not (_is_input(path) and _is_for_the_user(hook and hook.f_back)):
                return
            if event == "open":
                self._note_open(path, arguments[2])
            elif not self._is_new(path) and (name := _name("folder", path)) not in self._found:
                self._found[name] = state_of(name)

    def _note_open(self, path: Path, flags: int) -> None:
        file, name = path.resolve(), _name("file", path)
        if file.exists() and not file.is_file():
            return
        if flags & (os.O_WRONLY | os.O_RDWR):
            self._written.setdefault(file, file.exists() and not flags & os.O_TRUNC)
        is_own_product = not self._written.get(file, not self._is_new(file))
        if flags & os.O_WRONLY or is_own_product or file in self._code.texts:
            return
        if file not in self._opened:
            self._opened[file] = name, _stamp(file)
            self._found[name] = state_of(name)

    def _is_new(self, path: Path) -> bool:
        """Whether it was made during the present call, as by a compiled library."""
        return path.exists() and path.stat().st_ctime_ns >= self._started

    def _note_strings(self, strings: Iterable[str]) -> None:
        self._note_named(text for text in strings if not text.endswith(".py"))

    def _note_named(self, strings: Iterable[Any]) -> None:
        for path in filter(_is_input, _named_files(strings)):
            file, name = path.resolve(), _name("file", path)
            if not (name in self._found or file in self._named or self._is_new(file)):
                self._named[file], self._found[name] = (name, _stamp(file)), state_of(name)

    def _note_module(self, code: Any) -> None:
        """A module of the user's that is being run, unless the key holds it already."""
        file = Path(code.co_filename if isinstance(code, CodeType) else "")
        if not (is_users(str(file)) and file.is_file()) or file.resolve() in self._code.texts:
            return
        source, name = parsed(file, file.read_bytes()), _name("file", file)
        for module, loaded in reversed(list(sys.modules.items())):
            if getattr(loaded, "__dict__", {}).get("__file__") == code.co_filename:
                is_on_path = _module_files(module, self._path)[-1:] == [file]
                name = f"module:{module}" if is_on_path else name
                break
        self._found.setdefault(name, source.syntax)
        self._note_strings(source.strings)

    def _watching(self, importer: Callable[..., Any]) -> Callable[..., Any]:
        def watched(name: str, *arguments: Any, **named: Any) -> Any:
            module = importer(name, *arguments, **named)
            for each in self._unexamined_modules & {name, getattr(module, "__name__", name)}:
                self._unexamined_modules.discard(each)
                file = getattr(sys.modules.get(each), "__dict__", {}).get("__file__")
                if is_users_module(each) and Path(file or "").resolve() not in self._code.texts:
                    self._found[f"loaded:{each}"] = state_of(f"loaded:{each}")
            return module

        return watched

    def _note_variable(self, name: str, caller: FrameType | None) -> None:
        while caller and caller.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
            caller = caller.f_back
        if caller and is_users(caller.f_code.co_filename) and not PLACEMENT.fullmatch(name):
            value = self._environment.get(name)  # As it was before the code could set it.
            self._found[f"env:{name}"] = None if value is None else digest(value)


_import_by_name = importlib._bootstrap._gcd_import  # type: ignore[attr-defined]
"""What `importlib.import_module` calls, under whichever name that was imported."""


@cache
def _listeners() -> list[Callable[[str, tuple[Any, ...]], None]]:
    """An audit hook cannot be removed, so one is added once and serves each recorder in turn."""
    listeners: list[Callable[[str, tuple[Any, ...]], None]] = []
    events = {"open", "exec", "os.listdir", "os.scandir", "os.rename"}
    events |= {"subprocess.Popen", "sqlite3.connect"}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events:
            for listener in listeners:
                listener(event, arguments)

    sys.addaudithook(hook)
    return listeners


def _stamp(file: Path) -> tuple[int, int, int] | None:
    return file_stamp(file) if file.exists() else None


def _is_input(path: Path) -> bool:
    """Whether a path is neither the system's nor an installed package's."""
    whole = path.absolute().as_posix()
    return is_users(whole) and not SYSTEM_FILES.fullmatch(whole)


def _is_for_the_user(frame: FrameType | None) -> bool:
    """Whether a file is opened by the user's code or by a library at work, and not by fcmi."""
    passed_a_library = False
    while frame and not is_users(file := frame.f_code.co_filename):
        if (module := frame.f_globals.get("__name__") or "") in MACHINERY:
            return False
        if Path(file).is_relative_to(PACKAGE):
            return passed_a_library
        passed_a_library |= module.partition(".")[0] not in sys.stdlib_module_names
        frame = frame.f_back
    return True
