"""What an estimator's settings say about the labels that it must be fitted on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fcmi.data.pool import Label
from fcmi.training.estimators import comes_from, holds, is_estimator, is_frozen, within

LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "skorch")
NAMES_A_LABEL = re.compile(
    r"(^|_)(constant|labels?|class|classes|class_names|class_weights?|sampling_strategy)$"
)
COUNTS_CLASSES = re.compile(r"(^|_)(n|num|number|nb|min|max)_(of_)?(class|classes|labels?)$")
SCORINGS_OF_LABEL_1 = ("f1", "precision", "recall", "jaccard", "average_precision")


def labels_required(estimator: Any, labels: Sequence[Label]) -> tuple[Label, ...] | None:
    """The labels, if the estimator is known to mean something else by class indices."""
    if named := labels_named(estimator, labels):
        return named
    if list(labels) == list(range(len(labels))):
        return None
    is_fitted = any(
        is_frozen(part) and hasattr(part, "classes_") and set(part.classes_) <= set(labels)
        for part in within(estimator)
    )
    moves_label_1 = 1 in labels and labels.index(1) != 1 and _scores_label_1(estimator)
    is_required = is_fitted or moves_label_1 or reads_unlabelled(estimator, labels)
    return tuple(labels) if is_required else None


def takes_indices(estimator: Any, labels: Sequence[Label]) -> bool:
    """Whether it must be fitted on class indices, unless `labels_required` says otherwise."""
    if holds("xgboost", estimator) or (1 not in labels and _scores_label_1(estimator)):
        return True
    if list(labels) == ["False", "True"]:  # As a file's Booleans are named.
        return True
    if np.array(labels).tolist() != list(labels):  # No type of array holds them all.
        return True
    if any(_are_indices(mentioned, labels) for mentioned in _mentions(estimator, "")):
        return True
    # Where the user has put the classes in another order, that order breaks the ties.
    is_sorted = list(labels) == sorted(labels)
    return not is_sorted and all(map(_is_a_librarys, filter(is_estimator, within(estimator))))


def reads_unlabelled(estimator: Any, labels: Sequence[Label]) -> bool:
    return -1 in labels and holds("sklearn.semi_supervised", estimator)


def drop_weights_of(estimator: Any, absent: Sequence[Label]) -> None:
    """scikit-learn refuses a `class_weight` for a class that the training set lacks."""
    for part in within(estimator) if absent else ():
        params = part.get_params(deep=False) if is_estimator(part) else part
        for name, value in params.items() if isinstance(params, dict) else ():
            if str(name).endswith("class_weight"):
                for weights in value if isinstance(value, list | tuple) else [value]:
                    for label in absent if isinstance(weights, dict) else ():
                        weights.pop(label, None)


def labels_named(estimator: Any, labels: Sequence[Label]) -> tuple[Label, ...] | None:
    """The labels, typed as in the settings, if those name one that is not its own index."""
    index = {_text(label): position for position, label in enumerate(labels)}
    for mentioned in _mentions(estimator, ""):
        known = [value for value in mentioned if _text(value) in index]
        are_text = any(isinstance(value, str) for value in known)
        if _are_indices(mentioned, labels):
            continue
        if are_text or any(index[_text(value)] != value for value in known):
            return tuple(map(_text, labels)) if are_text else tuple(labels)
    return None


def _are_indices(mentioned: list[Any], labels: Sequence[Label]) -> bool:
    """Whether they can all be class indices, and cannot all be labels."""
    texts = set(map(_text, mentioned))
    return texts <= set(map(str, range(len(labels)))) and not texts <= set(map(_text, labels))


def _scores_label_1(estimator: Any) -> bool:
    return any(isinstance(part, str) and part in SCORINGS_OF_LABEL_1 for part in within(estimator))


def _is_a_librarys(estimator: Any) -> bool:
    return type(estimator).__module__.partition(".")[0] in LIBRARIES


def _text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _mentions(value: Any, name: str) -> Iterator[list[Any]]:
    """Each set of values, within the setting `name`, that may be labels."""
    is_about_labels = NAMES_A_LABEL.search(name) and not COUNTS_CLASSES.search(name)
    value = value.tolist() if isinstance(value, np.generic) else value
    if isinstance(value, Mapping):
        weighs = value and all(isinstance(item, int | float | np.number) for item in value.values())
        if weighs and (is_about_labels or re.search("weight|cost|prior", name)):
            yield [key.tolist() if isinstance(key, np.generic) else key for key in value]
        for key, item in value.items():
            yield from _mentions(item, str(key))
    elif isinstance(value, list | tuple):
        if not name.endswith("class_weights"):  # CatBoost's list is of weights, in class order.
            for item in value:
                yield from _mentions(item, name)
    elif isinstance(value, str | int | float):
        if is_about_labels and not isinstance(value, bool):
            yield [value]
    elif is_estimator(value):
        params = value.get_params(deep=False)
        yield from _mentions(params, name)
        if not _is_a_librarys(value):  # Any text may be a label.
            yield from ([item] for item in params.values() if isinstance(item, str))
    elif isinstance(value, partial):
        yield from _mentions(value.keywords, name)
    elif comes_from("sklearn.metrics", value):  # A scorer. Its `pos_label` has no public name.
        yield from _mentions(getattr(value, "_kwargs", {}), name)
