"""Live objects, which `fcmi.measure` takes where a config has names.

They are split from the settings that can be checked and recorded, digested for the cache's key, and
pickled for other processes.
"""

import io
import json
import os
import pickle
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import cloudpickle
import numpy as np

from fcmi.errors import FcmiError, named_failures
from fcmi.learners import KINDS, LEARNER_KINDS
from fcmi.learners.reproducibility import global_generator, name_of_global
from fcmi.learners.usercode import loaded_from, with_modules
from fcmi.losses import NO_METRICS, LossSettings
from fcmi.records import Json
from fcmi.redaction import redacted
from fcmi.runs.dependencies import PLACEMENT, UNKNOWN, Mentions
from fcmi.runs.identity import Hasher, identity, match_their_files
from fcmi.runs.sources import UserCode
from fcmi.runs.train import Job


def split_learner(learner: Any) -> tuple[Json, Json]:
    """A learner's settings, and the objects that they only name."""
    if hasattr(learner, "state_dict"):
        raise FcmiError(
            "each run needs a new module: pass {'module': a function that builds one}. A trained "
            "one can be the `target` of fcmi.audit"
        )
    if not isinstance(learner, dict):
        with named_failures():
            learner = learner() if isinstance(learner, type) else learner
        if not (hasattr(learner, "fit") or callable(learner)):
            raise FcmiError(f"a learner is an estimator, a function or a dict, not {learner!r:.60}")
        learner = {"estimator" if hasattr(learner, "fit") else "function": learner}
    if hasattr(learner.get("module"), "state_dict") and not isinstance(learner["module"], type):
        raise FcmiError(
            "learner.module: each run needs a new module: give a function that builds one"
        )
    kind = LEARNER_KINDS.key_among(learner)
    return _split(learner, KINDS[kind].code_fields if kind else ())


def split_loss(loss: Any, learner: Any, y: np.ndarray | None) -> tuple[Any, Json]:
    """A loss's settings, and the objects that they only name.

    A bare function takes real values if the learner is a regressor or `y` holds no classes.
    """
    if callable(loss) and getattr(loss, "__module__", "").startswith("sklearn.metrics"):
        raise FcmiError(f"loss: {_name(loss)} is a metric of a whole test set. {NO_METRICS}")
    if callable(loss):
        is_regressor = any(kind.__name__ == "RegressorMixin" for kind in type(learner).__mro__)
        loss = {"function": loss, "output": "values" if is_regressor or _is_real(y) else "labels"}
    if isinstance(loss, dict) and "function" in loss and y is not None and y.ndim > 1:
        loss = {"output": "values"} | loss
    return _split(loss, ("function",)) if isinstance(loss, dict) else (loss, {})


def _is_real(y: np.ndarray | None) -> bool:
    """Whether the labels have fractions or several columns."""
    return y is not None and (y.ndim > 1 or (y.dtype.kind == "f" and bool((y % 1 > 0).any())))


def _split(given: Json, fields: tuple[str, ...]) -> tuple[Json, Json]:
    objects = {key: given[key] for key in fields if _is_code(given.get(key))}
    named = given | {key: f"<object>.{_name(thing)}" for key, thing in objects.items()}
    params = given.get("params")
    if isinstance(params, dict) and ((fields and fields[0] in objects) or not _is_json(params)):
        objects["params"] = params
        del named["params"]
    return named, objects


def shown_params(objects: Json) -> Json:
    """The objects' parameters, for the store's `settings`."""
    estimator = objects.get("estimator")
    is_built = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    params = (estimator.get_params(deep=False) if is_built else {}) | objects.get("params", {})  # type: ignore[union-attr]
    return {"params": redacted(params, "params")} if params else {}


def shown_loss(loss: LossSettings, objects: Json) -> LossSettings:
    """The loss for the store's `settings`, with a digest that tells functions of one name apart."""
    if "function" in objects:
        with suppress(FcmiError):  # What cannot be digested is known by its name alone.
            loss = replace(loss, function=f"{loss.function}_{identity(objects['function'])}")
    return replace(loss, **shown_params(objects))


def _is_code(value: Any) -> bool:
    return callable(value) or hasattr(value, "fit")


def _name(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__)).strip("<>")


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except (TypeError, ValueError):
        return False
    return True


class LiveCode:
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
        named = hasher.globals_named_in_text().items()
        variables = {f"global:{name}": _identity_if_known(values) for name, values in named}
        self.mentions = Mentions(hasher.strings, variables)

    def has_changed(self) -> bool:
        return _identity_if_known(self.objects) != self.identity


def _identity_if_known(value: Any) -> str:
    try:
        return identity(value)
    except FcmiError:
        return UNKNOWN


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """A copy of a global generator would miss each run's seed, so it is sent by name."""
        name = name_of_global(value)
        return (global_generator, (name,)) if name else super().reducer_override(value)


def pickled(job: Job, modules: Collection[str]) -> bytes:
    """A job, with all that another process needs to run it as this one would.

    The code of `modules` goes along: a worker would read their files, or keep an older text.
    """
    loaded = {name: m for name, m in loaded_from(job.code.texts).items() if name in modules}
    config = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
    surroundings = dict(os.environ), os.getcwd(), sys.path  # noqa: PTH109
    by_reference = set(modules) & sys.modules.keys() - cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as stack:
        for name in by_reference:
            cloudpickle.register_pickle_by_value(sys.modules[name])
            stack.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        pickle.dump(surroundings, stream := io.BytesIO())
        _Pickler(stream).dump((job, loaded, config))
    return stream.getvalue()


@contextmanager
def unpickled(payload: bytes) -> Iterator[Job]:
    """The job, in the sender's surroundings. A worker may have started before those changed."""
    variables, folder, path = pickle.load(stream := io.BytesIO(payload))
    own = {name: value for name, value in os.environ.items() if PLACEMENT.fullmatch(name)}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, variables | own, clear=True))
        stack.enter_context(chdir(folder))
        stack.enter_context(patch.object(sys, "path", path))
        job, loaded, config = pickle.load(stream)
        stack.enter_context(with_modules(dict.fromkeys(loaded_from(job.code.texts)) | loaded))
        if config:
            from sklearn import config_context

            stack.enter_context(config_context(**config))
        yield job
