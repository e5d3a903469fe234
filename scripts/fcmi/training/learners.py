"""The kinds of learner, each named by the config key that selects it.

A kind's module is imported only when used, and only its code is part of its runs' key.
"""

from typing import Any

from fcmi.imports import load_object
from fcmi.training.task import Learner

LEARNERS = {
    "network": "fcmi.training.trainer.Trainer",
    "module": "fcmi.training.trainer.Trainer",
    "estimator": "fcmi.training.estimator.Estimator",
    "function": "fcmi.training.function.Function",
    "linear": "fcmi.training.linear.LinearSoftmax",
}


def kind_of(settings: dict[str, Any]) -> str | None:
    return next((kind for kind in LEARNERS if kind in settings), None)


def uses_trainer(settings: dict[str, Any]) -> bool:
    return kind_of(settings) in ("network", "module")


def make_learner(settings: dict[str, Any], **placement: Any) -> Learner:
    """The learner for validated `settings`. `placement` (device and so on) goes to the trainer."""
    learner = load_object(LEARNERS[str(kind_of(settings))])
    if uses_trainer(settings):
        return learner(**settings | placement)
    return learner(**settings.get("linear", settings))
