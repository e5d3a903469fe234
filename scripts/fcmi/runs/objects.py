"""Live objects, which `fcmi.measure` takes where a config has names.

They are digested for the cache's key, and pickled for other processes.
"""

import io
import os
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json
from fcmi.learners.pickling import CodePickler, by_value
from fcmi.learners.usercode import loaded_from, with_modules
from fcmi.runs.dependencies import PLACEMENT
from fcmi.runs.identity import Hasher, identity, match_their_files
from fcmi.runs.sources import UserCode
from fcmi.runs.train import Job


class InMemoryCode:
    """The code in memory that a call of `measure` runs, which may differ from its files."""

    def __init__(self, objects: Json, code: UserCode) -> None:
        """`code` is given the text of the modules that the objects import only as they run."""
        # A module that is loaded already runs as it was then, whatever its file says now.
        self.objects = objects | loaded_from(code.texts, with_main=True)
        hasher = Hasher(self.objects)
        code.texts |= {f: text for f, text in hasher.imported.items() if f not in code.texts}
        if not match_their_files(loaded := loaded_from(hasher.imported), code.texts):
            self.objects |= loaded
            hasher = Hasher(self.objects)
        self.identity = hasher.identity
        self.modules: Collection[str] = hasher.modules | loaded.keys()
        """The names of the user's modules that it uses."""

    def has_changed(self) -> bool:
        with suppress(FcmiError):
            return identity(self.objects) != self.identity
        return True


def pickled(job: Job, modules: Collection[str]) -> bytes:
    """A job, with all that another process needs to run it as this one would.

    The code of `modules` goes along: a worker would read their files, or keep an older text.
    """
    loaded = {name: m for name, m in loaded_from(job.code.texts).items() if name in modules}
    config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
    surroundings = dict(os.environ), os.getcwd(), sys.path  # noqa: PTH109
    with by_value(modules):
        pickle.dump(surroundings, stream := io.BytesIO())
        CodePickler(stream).dump((job, loaded, config))
    return stream.getvalue()


@contextmanager
def unpickled(payload: bytes) -> Iterator[Job]:
    """The job, in the sender's surroundings. A worker may have started before those changed."""
    variables, folder, path = pickle.load(stream := io.BytesIO(payload))
    own = {name: value for name, value in os.environ.items() if PLACEMENT.fullmatch(name)}
    with ExitStack() as stack:
        stack.callback(_set_surroundings, dict(os.environ), sys.path)
        _set_surroundings(variables | own, path)
        stack.enter_context(chdir(folder))
        job, loaded, config = pickle.load(stream)
        stack.enter_context(with_modules(dict.fromkeys(loaded_from(job.code.texts)) | loaded))
        if config:
            from sklearn import config_context

            stack.enter_context(config_context(**config))
        yield job


def _set_surroundings(variables: dict[str, str], path: list[str]) -> None:
    os.environ.clear()
    os.environ.update(variables)
    sys.path = path
