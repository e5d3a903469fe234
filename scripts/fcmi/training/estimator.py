"""Any scikit-learn estimator or pipeline as a learner."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import clone

from fcmi.imports import load_object
from fcmi.training.function import reproducible
from fcmi.training.task import Outcome, Task


@dataclass(frozen=True)
class Estimator:
    """`estimator` is an instance, or the name of a class or factory that takes `params`."""

    estimator: Any
    params: dict[str, Any] = field(default_factory=dict)
    together = 1

    @cached_property
    def _template(self) -> Any:
        return _construct({"estimator": self.estimator, "params": self.params})

    def __call__(self, task: Task) -> Outcome:
        model, seed = clone(self._template), task.seeds[0]
        seeded = sorted(name for name in model.get_params() if name.endswith("random_state"))
        model.set_params(**{name: seed + index for index, name in enumerate(seeded)})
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
