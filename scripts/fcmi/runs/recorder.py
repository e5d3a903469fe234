"""Record what the user's code reads as it runs, through Python's audit events (PEP 578)."""

import builtins
import importlib
import json
import os
import re
import stat
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

from fcmi.base.errors import PACKAGE, is_users
from fcmi.base.files import digest
from fcmi.learners.usercode import variables_of
from fcmi.runs.dependencies import PLACEMENT, UNKNOWN, Dependencies, edited, module_files, state_of
from fcmi.runs.identity import is_users_module
from fcmi.runs.sources import UserCode, parsed

NO_INPUTS = re.compile(
    r"/(proc|sys|etc|dev(?!/shm/))/.*|.*/(__pycache__|torchinductor_\w+|.triton)/.*"
)
"""The system's folders, and the caches of compilers."""
MACHINERY = ("importlib._bootstrap", "_frozen_importlib", "importlib.metadata", "linecache")
"""Modules that open files to import libraries or to print warnings, and not for the user's code."""
WEIGHTS = (".safetensors", ".bin", ".onnx", ".gguf", ".h5")
"""Compiled code reads these without an event. Beside a config.json, they count as read with it."""
KINDS = {"open": "file", "sqlite3.connect": "file", "os.listdir": "folder", "os.scandir": "folder"}


class Recorder:
    """Its record only grows, as a run may use what an earlier one read and kept in memory.

    A file that the code itself wrote is no input, and nor is a folder that it wrote into.
    """

    def __init__(self, code: UserCode) -> None:
        self._code, self._here = code, f"{Path.cwd()}{os.sep}"
        self._environment, self._path = dict(os.environ), list(sys.path)
        self._unexamined_modules = set(sys.modules) - {"__main__"}
        self._found: Dependencies = {}
        self._stamps: dict[str, Any] = {}
        """Of each file and folder that was read, by its name as a dependency."""
        self._written: set[str] = set()
        self._seen: set[Any] = set()
        self._busy, self._process = threading.local(), os.getpid()

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Around each call of the user's code."""
        recorder, plain = self, type(os.environ)

        class Environment(plain):  # type: ignore[misc,valid-type]
            def __getitem__(self, name: str) -> str:
                recorder._note_variable(name, sys._getframe(1))
                return super().__getitem__(name)

        self._started = time.time_ns()
        with tempfile.TemporaryFile("a+b", buffering=0) as self._from_forks, ExitStack() as stack:
            stack.callback(self._read_records_of_forks)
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
        for name, stamp in list(self._stamps.items()):
            kind, _, subject = name.partition(":")
            before, path = self._found[name], os.path.join(self._here, subject)  # noqa: PTH118
            if kind == "folder":
                if any(Path(file).is_relative_to(path) for file in self._written):
                    del self._found[name], self._stamps[name]
            elif _stamp(path) != stamp and state_of(f"file:{path}") != before:
                if path in self._written:
                    del self._found[name], self._stamps[name]
                elif before not in (None, UNKNOWN):
                    raise edited(name)
        return dict(self._found)

    def assume(self, earlier: Dependencies) -> None:
        """Add what the run that goes on here has read in another process."""
        self._found = earlier | self._found

    def _note(self, name: str, state: str | None, stamp: Any = None) -> None:
        """A forked process, such as a DataLoader's worker, tells the one that trains."""
        if os.getpid() != self._process:
            self._from_forks.write(f"{json.dumps([name, state, stamp])}\n".encode())
        elif name.startswith("written:"):
            self._written.add(name.partition(":")[2])
        elif name not in self._found:
            self._found[name] = state
            self._stamps.update({} if stamp is None else {name: stamp})

    def _read_records_of_forks(self) -> None:
        self._from_forks.seek(0)
        for line in self._from_forks.read().splitlines():
            self._note(*json.loads(line))

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(self._busy, "is_set", False):  # Taking a checksum opens a file too.
            return
        self._busy.is_set = True
        try:
            with suppress(OSError, TypeError, ValueError):  # Such as a descriptor for a path.
                self._note_event(event, arguments)
        finally:
            self._busy.is_set = False

    def _note_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            return self._note_module(arguments[0])
        given = arguments[1] if event == "os.rename" else arguments[0]
        path = os.path.abspath(os.fsdecode("." if given is None else given))  # noqa: PTH100
        flags = arguments[2] if event == "open" else 0 if event in KINDS else os.O_WRONLY
        if (seen := (event, path, flags)) in self._seen or (event == "os.mkdir" and _stamp(path)):
            return None
        if _holds_inputs(path if KINDS.get(event) == "folder" else path.rpartition(os.sep)[0]):
            if not _is_for_the_user(sys._getframe(3)):
                return None
            if flags & (os.O_WRONLY | os.O_RDWR):
                self._note(f"written:{path}", None)
            if not flags & (os.O_WRONLY | os.O_TRUNC):
                self._note_read(KINDS[event], path)
        return self._seen.add(seen)

    def _note_read(self, kind: str, path: str) -> None:
        """Paths within the working folder are relative, so that a project can be moved."""
        stamp, name = _stamp(path), f"{kind}:{f'{path}/'.removeprefix(self._here)[:-1] or '.'}"
        is_own_product = stamp and stamp[-1] >= self._started  # Perhaps made by another program.
        if name in self._found or is_own_product or (stamp and stamp[0] != kind):
            return
        if not (path.endswith(".py") and Path(path).resolve() in self._code.texts):
            self._note(name, state_of(f"{kind}:{path}"), stamp)
        if path.endswith(f"{os.sep}config.json"):
            for file in Path(path).parent.iterdir():
                if file.suffix in WEIGHTS:
                    self._note_read("file", str(file))

    def _note_module(self, code: Any) -> None:
        """A module of the user's that is being run, unless the key holds it already."""
        file = Path(code.co_filename if isinstance(code, CodeType) else "")
        if (
            not (file.is_file() and _holds_inputs(str(file.parent)))
            or file.resolve() in self._code.texts
        ):
            return
        name = f"file:{str(file).removeprefix(self._here)}"
        for module, loaded in reversed(list(sys.modules.items())):
            if variables_of(loaded).get("__file__") == code.co_filename:
                name = (
                    f"module:{module}" if module_files(module, self._path)[-1:] == [file] else name
                )
                break
        self._note(name, parsed(file, file.read_bytes()).syntax)

    def _watching(self, importer: Callable[..., Any]) -> Callable[..., Any]:
        def watched(name: str, *arguments: Any, **named: Any) -> Any:
            module = importer(name, *arguments, **named)
            for each in self._unexamined_modules & {name, variables_of(module).get("__name__")}:
                self._unexamined_modules.discard(each)
                file = Path(variables_of(sys.modules.get(each)).get("__file__") or "")
                if is_users_module(each) and file.resolve() not in self._code.texts:
                    self._note(f"loaded:{each}", state_of(f"loaded:{each}"))
            return module

        return watched

    def _note_variable(self, name: str, caller: FrameType | None) -> None:
        while caller and caller.f_globals.get("__name__") in ("os", "collections.abc", "posixpath"):
            caller = caller.f_back
        if (
            caller
            and _owner_of(caller.f_code.co_filename) == "user"
            and not PLACEMENT.fullmatch(name)
        ):
            value = self._environment.get(name)  # As it was before the code could set it.
            self._note(f"env:{name}", None if value is None else digest(value))


_import_by_name = importlib._bootstrap._gcd_import  # type: ignore[attr-defined]
"""What `importlib.import_module` calls, under whichever name that was imported."""


@cache
def _listeners() -> list[Callable[[str, tuple[Any, ...]], None]]:
    """An audit hook cannot be removed, so one is added once and serves each recorder in turn."""
    listeners: list[Callable[[str, tuple[Any, ...]], None]] = []
    events = {*KINDS, "exec", "os.rename", "os.mkdir"}

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events:
            for listener in listeners:
                listener(event, arguments)

    sys.addaudithook(hook)
    return listeners


def _stamp(path: str) -> list[Any]:
    """The kind of thing at a path, its size and its times. It is empty if nothing is there."""
    try:
        status = os.stat(path)  # noqa: PTH116 - a Path would take as long as reading a small file
    except OSError:
        return []
    kind = {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}.get(stat.S_IFMT(status.st_mode))
    return [kind, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


@cache
def _holds_inputs(folder: str) -> bool:
    return is_users(f"{folder}/file") and not NO_INPUTS.fullmatch(f"{folder}/")


@cache
def _owner_of(file: str) -> str:
    return "user" if is_users(file) else "fcmi" if Path(file).is_relative_to(PACKAGE) else "library"


def _is_for_the_user(frame: FrameType | None) -> bool:
    """Whether a file is opened by the user's code or by a library at work, and not by fcmi."""
    passed_a_library = False
    while frame and (owner := _owner_of(frame.f_code.co_filename)) != "user":
        if (module := frame.f_globals.get("__name__") or "") in MACHINERY:
            return False
        if owner == "fcmi":
            return passed_a_library
        passed_a_library |= module.partition(".")[0] not in sys.stdlib_module_names
        frame = frame.f_back
    return True
