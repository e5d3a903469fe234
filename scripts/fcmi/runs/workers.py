"""Carry a job to another process so that it runs there as it would here."""

import io
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from fcmi.runs.block import Job
from fcmi.training.seeding import global_generator, name_of_global
from fcmi.training.usercode import loaded_from, with_modules


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A copy of a global generator would miss each run's seed."""
        name = name_of_global(value)
        return (global_generator, (name,)) if name else super().reducer_override(value)


def packed(job: Job, modules: Collection[str]) -> bytes:
    """The code of `modules` goes along: a worker would read their files, or keep an older text."""
    loaded = {name: m for name, m in loaded_from(job.files.texts).items() if name in modules}
    config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
    with ExitStack() as stack:
        for name in (
            set(modules) & sys.modules.keys()
        ) - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        _Pickler(stream := io.BytesIO()).dump((job, loaded, config))
    return stream.getvalue()


@contextmanager
def unpacked(parcel: bytes) -> Iterator[Job]:
    job, loaded, config = pickle.loads(parcel)
    with ExitStack() as stack:
        stack.enter_context(with_modules(dict.fromkeys(loaded_from(job.files.texts)) | loaded))
        if config:
            from sklearn import config_context

            stack.enter_context(config_context(**config))
        yield job
