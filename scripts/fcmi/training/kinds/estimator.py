"""Any scikit-learn estimator or pipeline as a learner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from fcmi.data.arrays import composed
from fcmi.data.pool import Label
from fcmi.data.rows import Rows, as_numbers, is_frame, is_numbers, is_pandas, shape_of, take
from fcmi.errors import FcmiError
from fcmi.records import Params, Reference
from fcmi.training.construct import comes_from, construct, within
from fcmi.training.kinds.base import CodeSettings, Corrections, Machine, Problem
from fcmi.training.kinds.function import AS_ARRAY, AS_GIVEN, reproducible
from fcmi.training.labels import labels_named
from fcmi.training.seeding import seed_estimator
from fcmi.training.task import Outcome, Task

UNFLATTENED = "the inputs in their own shape"
AS_TEXTS = "the one column as a list"
COLUMN_OF_TARGETS = "the targets as a column of float32"
INSTANT = re.compile(
    r"sklearn\.(tree\.\w+|dummy\.\w+|naive_bayes\.\w+|neighbors\.KNeighbors\w+"
    r"|linear_model\.(LogisticRegression|LinearRegression|Ridge|RidgeClassifier))"
)
INSTANT_VALUES = 25_000
"""With at most this many numbers to train on, the estimators above fit in milliseconds."""


class EstimatorSettings(CodeSettings):
    key = "estimator"
    revision = 1
    needs_numbers = False
    code_fields = ("estimator",)

    estimator: Reference
    params: Params = field(default_factory=dict)

    def build(self, machine: Machine) -> "Estimator":
        return Estimator(self)

    def template(self) -> Any:
        made = construct({"estimator": self.estimator, "params": self.params})
        if lacking := [name for name in ("fit", "get_params") if not hasattr(made, name)]:
            raise FcmiError(f"is a {type(made).__name__}, which has no `{lacking[0]}`")
        return made

    def needs_inspection(self, labels: Sequence[Label]) -> bool:
        """A library's classes do what their `params` say. Other code has to be run to be known."""
        libraries = r"(sklearn|xgboost|lightgbm|imblearn)\.[\w.]+"
        own = not all(re.fullmatch(libraries, name) for name in self.references())
        return own or labels_named(self.params, labels) is not None

    def corrections(self, labels: Sequence[Label]) -> Corrections:
        template = self.template()
        boosters = [part for part in within(template) if comes_from("catboost", part)]
        return Corrections(
            labels=labels_named(template, labels),
            own_seeds=any("random_state" not in booster.get_params() for booster in boosters),
        )

    def guessed_corrections(self, labels: Sequence[Label]) -> Corrections:
        is_catboost = any(name.startswith("catboost.") for name in self.references())
        own_seeds = is_catboost and "'random_state'" not in str(self.params)
        return Corrections(labels=labels_named(self.params, labels), own_seeds=own_seeds)

    def is_pairwise(self) -> bool:
        return _is_pairwise(self.template())

    def is_instant(self, problem: Problem, n: int) -> bool:
        is_small = n * prod(problem.shape) <= INSTANT_VALUES
        return is_small and all(map(INSTANT.fullmatch, self.references()))


@dataclass(frozen=True)
class Estimator:
    settings: EstimatorSettings
    together = 1

    @cached_property
    def _template(self) -> Any:
        return self.settings.template()

    def forms(self, task: Task) -> list[str]:
        forms = [AS_GIVEN]
        if is_numbers(task.x):
            forms += [UNFLATTENED] if task.x.ndim > 2 else []
        elif as_numbers(task.x) is not None:
            forms.append(AS_ARRAY)
        elif is_frame(task.x) and shape_of(task.x)[1] == 1:
            forms.append(AS_TEXTS)
        if task.output == "values" and any(comes_from("skorch", p) for p in within(self._template)):
            forms = [f"{form}, and {COLUMN_OF_TARGETS}" for form in forms] + forms
        return forms

    def __call__(self, task: Task) -> Outcome:
        from sklearn.base import clone

        model, seed, rows, y = clone(self._template), task.seeds[0], task.rows[0], task.y[0]
        parts = list(within(model))
        seed_estimator(model, seed)
        x = self._inputs(task, parts)
        if _is_pairwise(model) and shape_of(x) == (task.size, task.size):
            x = x.iloc[:, rows] if is_pandas(x) else x[:, rows]
        for booster in (part for part in parts if comes_from("catboost", part)):
            if not booster.get_params().keys() & {"allow_writing_files", "train_dir"}:
                booster.set_params(allow_writing_files=False)  # Jobs would share its log folder.
        with reproducible(seed):
            if task.output == "values":
                targets = y[:, None].astype(np.float32) if COLUMN_OF_TARGETS in task.form else y
                model.fit(take(x, rows), targets.copy())
                outputs = np.asarray(model.predict(x))
            else:
                outputs = _classified(model, x, task, _codes(task, parts))
        task.progress(1)
        return Outcome(outputs[None, None])

    def _inputs(self, task: Task, parts: list[Any]) -> Rows:
        x = take(as_numbers(task.x) if task.form.startswith(AS_ARRAY) else task.x)
        if task.form.startswith(AS_TEXTS):
            return np.asarray(x, object)[:, 0].tolist()
        if is_numbers(x) and not task.form.startswith(UNFLATTENED):
            return x.reshape(len(x), -1)
        if is_frame(x) and is_pandas(x):  # Settings may spell a column in another Unicode form.
            typed = {composed(p): p for p in parts if isinstance(p, str) and p not in x.columns}
            return x.rename(
                columns=lambda name: (
                    typed.get(composed(name), name) if isinstance(name, str) else name
                )
            )
        return x


def _is_pairwise(model: Any) -> bool:
    """Whether its inputs are a kernel or distances, with a column for each training example."""
    from sklearn.utils import get_tags

    try:
        return bool(get_tags(model).input_tags.pairwise)
    except AttributeError:  # It does not derive from scikit-learn's classes.
        return False


def _codes(task: Task, parts: list[Any]) -> dict[int, Label]:
    """What the estimator is shown in place of each class index."""
    if any(comes_from("xgboost", part) for part in parts) and not task.labels:
        return {int(index): code for code, index in enumerate(np.unique(task.y[0]))}  # No gaps.
    return dict(enumerate(task.labels or range(task.classes)))


def _classified(model: Any, x: Rows, task: Task, codes: dict[int, Label]) -> np.ndarray:
    model.fit(take(x, task.rows[0]), np.array([codes[index] for index in task.y[0].tolist()]))
    is_plain = all(index == code for index, code in codes.items())

    def indices(labels: Any) -> np.ndarray:
        index_of = {code: index for index, code in codes.items()}
        found = np.asarray(labels)
        return (
            found if is_plain else np.vectorize(lambda c: index_of.get(c, -1))(found.astype(object))
        )

    if task.output == "labels":
        return indices(model.predict(x))
    if not hasattr(model, "predict_proba"):
        raise FcmiError("has no `predict_proba`, which this loss needs")
    outputs = np.zeros((task.size, task.classes))  # A class may be absent from training.
    outputs[:, indices(model.classes_)] = model.predict_proba(x) if len(codes) > 1 else 1
    return outputs
