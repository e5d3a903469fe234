"""Whether an estimator's settings name the user's labels, as `class_weight={"ill": 5}` does.

Learners are fitted on class indices. An estimator whose settings name labels is fitted on the
labels themselves, so that those settings mean what they say.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from fcmi.data.pool import Label

LIBRARIES = ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost", "skorch")
NAMES_A_LABEL = re.compile(
    r"(^|_)(constant|labels?|class|classes|class_names|class_weights?|sampling_strategy)$"
)
COUNTS_CLASSES = re.compile(r"(^|_)(n|num|number|nb|min|max)_(of_)?(class|classes|labels?)$")


def labels_named(estimator: Any, labels: Sequence[Label]) -> tuple[Label, ...] | None:
    """The labels, typed as in the settings, if those name one that is not its own index."""
    index = {str(label): position for position, label in enumerate(labels)}
    for mentioned in _mentions(estimator, ""):
        known = [value for value in mentioned if _text(value) in index]
        are_text = any(isinstance(value, str) for value in known)
        are_indices = all(_text(value) in map(str, range(len(labels))) for value in mentioned)
        if are_indices and len(known) < len(mentioned):
            continue  # They cannot all be labels, so they keep their meaning as indices.
        if are_text or any(index[_text(value)] != value for value in known):
            return tuple(map(str, labels)) if are_text else tuple(labels)
    return None


def _text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _mentions(value: Any, name: str) -> Iterator[list[Any]]:
    """Each set of values, within the setting `name`, that may be labels."""
    about_labels = NAMES_A_LABEL.search(name) and not COUNTS_CLASSES.search(name)
    value = value.tolist() if isinstance(value, np.generic) else value
    if isinstance(value, Mapping):
        weighs = value and all(isinstance(item, int | float | np.number) for item in value.values())
        if weighs and (about_labels or re.search("weight|cost|prior", name)):
            yield [key.tolist() if isinstance(key, np.generic) else key for key in value]
        for key, item in value.items():
            yield from _mentions(item, str(key))
    elif isinstance(value, list | tuple):
        if not name.endswith("class_weights"):  # CatBoost's list is of weights, in class order.
            for item in value:
                yield from _mentions(item, name)
    elif isinstance(value, str | int | float):
        if about_labels and not isinstance(value, bool):
            yield [value]
    elif hasattr(value, "get_params") and not isinstance(value, type):
        params = value.get_params(deep=False)
        yield from _mentions(params, name)
        if type(value).__module__.partition(".")[0] not in LIBRARIES:  # Any text may be a label.
            yield from ([item] for item in params.values() if isinstance(item, str))
    elif isinstance(value, partial):
        yield from _mentions(value.keywords, name)
    elif hasattr(value, "_score_func"):  # A scorer, which may have a `pos_label`.
        yield from _mentions(getattr(value, "_kwargs", {}), name)
