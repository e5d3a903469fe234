"""The folder in which `fcmi.measure` keeps runs, under a key that knows live objects."""

import importlib
import os
import time
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from fcmi.errors import FcmiError, about
from fcmi.files import users_path, write_text
from fcmi.records import Json
from fcmi.runs.identity import Hasher, identity
from fcmi.runs.settings import Training
from fcmi.runs.userfiles import UserFiles
from fcmi.training.usercode import loaded_from, with_modules

LOADED_AT = time.time()


@dataclass(frozen=True)
class Cache:
    root: Path
    training: Training
    """With the digest of the live objects in its `code`."""

    @property
    def folder(self) -> Path:
        return self.root / self.training.key

    def prepare(self) -> None:
        """Before a run is trained, so that a folder that cannot be written loses none."""
        with about("cache"):
            write_text(self.folder / "settings.json", self.training.to_json())


class LiveCode:
    """What a call of `measure` runs that is in memory, and so may differ from its files."""

    def __init__(self, objects: Json, files: UserFiles) -> None:
        """`files` is given the text of the modules that the objects import only as they run."""
        # A module that is loaded already runs as it was then, whatever its file says now.
        self.objects = objects | loaded_from(files.texts, with_main=True)
        hasher = Hasher(self.objects)
        files.texts |= {f: text for f, text in hasher.imported.items() if f not in files.texts}
        if not _are_as_written(loaded := loaded_from(hasher.imported), files):
            self.objects |= loaded
            hasher = Hasher(self.objects)
        self.identity = hasher.identity
        self.modules: Collection[str] = hasher.modules | loaded.keys()
        """The names of the user's modules that it uses."""

    def cache(self, root: Any, training: Training) -> Cache:
        if not isinstance(root, str | os.PathLike):
            raise FcmiError(f"cache: give the path of a folder, not {root!r:.60}")
        code = f"{training.code} {self.identity}" if self.objects else training.code
        cache = Cache(users_path(root), replace(training, code=code))
        if not os.path.isdir(cache.root):  # noqa: PTH112 - Path's own raises on a faulty name
            cache.prepare()
        return cache

    def has_changed(self) -> bool:
        try:
            return identity(self.objects) != self.identity
        except FcmiError:
            return True


def _are_as_written(modules: dict[str, ModuleType], files: UserFiles) -> bool:
    """Whether importing them anew would give the same."""
    if not modules:
        return True
    try:
        present = identity(modules)
    except FcmiError:  # Their state cannot be read, so their files' times are all there is.
        if any(
            Path(module.__file__ or "").stat().st_mtime > LOADED_AT for module in modules.values()
        ):
            raise
        return True
    with with_modules(dict.fromkeys(modules)), files.in_force(lambda warning: None):
        try:
            return present == identity({name: importlib.import_module(name) for name in modules})
        except Exception:
            return False
