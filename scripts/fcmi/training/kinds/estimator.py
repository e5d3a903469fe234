"""Any scikit-learn estimator or pipeline as a learner."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fcmi.training.kinds.base import CodeSettings, Machine, Params, Reference
from fcmi.training.kinds.function import reproducible
from fcmi.training.seeding import seed_estimator
from fcmi.training.task import Outcome, Task
from fcmi.training.usercode import load_object


class EstimatorSettings(CodeSettings):
    key = "estimator"
    revision = 1

    estimator: Reference
    params: Params = field(default_factory=dict)

    def build(self, machine: Machine) -> "Estimator":
        return Estimator(self)


@dataclass(frozen=True)
class Estimator:
    """`estimator` is an instance, or the name of a class or factory that takes `params`."""

    settings: EstimatorSettings
    together = 1

    @cached_property
    def _template(self) -> Any:
        return _construct({"estimator": self.settings.estimator, "params": self.settings.params})

    def __call__(self, task: Task) -> Outcome:
        from sklearn.base import clone

        model, seed = clone(self._template), task.seeds[0]
        seed_estimator(model, seed)
        x = task.x.reshape(len(task.x), -1).copy()
        with reproducible(seed):
            model.fit(x[task.rows[0]], task.y[0])
            if task.output == "probabilities":
                outputs = np.zeros((len(x), task.classes))  # A class may be absent from training.
                outputs[:, model.classes_] = model.predict_proba(x)
            else:
                outputs = np.asarray(model.predict(x))
        task.progress(1)
        return Outcome(outputs[None, None])


def _construct(value: Any) -> Any:
    """Replace each `{estimator: ..., params: ...}` within `value` by the object it describes."""
    if isinstance(value, list):
        items = [_construct(item) for item in value]
        is_named_step = len(items) > 1 and isinstance(items[0], str) and hasattr(items[1], "fit")
        return tuple(items) if is_named_step else items
    if not isinstance(value, dict):
        return value
    if "estimator" not in value:
        return {key: _construct(item) for key, item in value.items()}
    if not isinstance(value["estimator"], str):
        return value["estimator"]
    params = {key: _construct(item) for key, item in value.get("params", {}).items()}
    return load_object(value["estimator"])(**params)
