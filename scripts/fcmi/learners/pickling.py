"""Pickle objects together with the user's code, for another process or for a checkpoint."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import cloudpickle

from fcmi.learners.reproducibility import global_generator, name_of_global


class CodePickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A copy of a global generator would miss each run's seed, so it is sent by name."""
        name = name_of_global(value)
        return (global_generator, (name,)) if name else super().reducer_override(value)


@contextmanager
def by_value(modules: Iterable[str]) -> Iterator[None]:
    """Within this, the code of these modules is pickled with the globals that it reads."""
    with ExitStack() as stack:
        for name in {*modules} & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        yield
