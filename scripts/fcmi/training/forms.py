"""Forms: the ways in which a learner can be handed its data. A study has one for all its runs."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

import numpy as np

from fcmi.data.pool import Label
from fcmi.errors import FcmiError

INPUTS = {
    "given": "the inputs as they are",
    "array": "the inputs as an array of numbers",
    "flat": "each example as a flat row",
    "texts": "the one column as a list",
    "pixels": "the inputs divided by 255",
    "floats": "the inputs as floats",
    "integers": "the inputs as integers",
}
LABELS = {
    "own": "your own labels",
    "indices": "class indices",
    "floats": "class indices as float32",
    "column": "the targets as a column of float32",
}


@dataclass(frozen=True)
class Form:
    """Its fields are named as the settings that choose them."""

    inputs: str = "given"
    labels: str = "indices"
    after: str | None = field(default=None, compare=False)
    """The type of the error on an earlier form, if this one was switched to."""

    def __str__(self) -> str:
        return f"{INPUTS[self.inputs]} and {LABELS[self.labels]}"

    def plain(self) -> dict[str, str]:
        return {name: value for name, value in vars(self).items() if value}


class Remark(StrEnum):
    """What fcmi did unasked, and so says aloud. Runs record the names."""

    ARRAY = (
        "the function was given the DataFrame as an array, whose mean() and std() are not by "
        "column. Set as_frame=True to give it the DataFrame, or as_frame=False to keep the array"
    )
    EPOCHS = (
        "the function returned several sets of predictions, which were taken for epochs. "
        "If they are epochs, yield them or set the learner's `by_epoch` to true"
    )
    UNLABELLED = (
        "the estimator takes the label -1 for no label, so it never predicts it, and every row "
        "with that label counts as an error. Give a loss of your own that is 0 for those rows"
    )


@dataclass(frozen=True)
class Agreement:
    """The file through which all the jobs of a study take the form of the first to find one."""

    file: Path | None = None

    @classmethod
    def within(cls, folder: Path) -> "Agreement":
        return cls(folder / "form.json")

    def form(self) -> Form | None:
        with suppress(OSError, ValueError, TypeError):
            return Form(**json.loads(self.file.read_text())) if self.file else None
        return None

    def propose(self, form: Form) -> Form:
        """The form that holds from now on."""
        if self.file:
            with suppress(OSError):  # Another job was first. Merging refuses runs of two forms.
                self.file.parent.mkdir(parents=True, exist_ok=True)
                with self.file.open("x") as stream:
                    json.dump(form.plain(), stream)
        return self.form() or form


def class_indices(predicted: np.ndarray, labels: Sequence[Label]) -> np.ndarray:
    """The position in `labels` of each prediction."""
    if predicted.dtype.kind == "f" and not np.isfinite(predicted).all():
        raise FcmiError("returned NaN or infinity")
    index = {label: position for position, label in enumerate(labels)}
    try:
        found = [index[label] for label in predicted.ravel().tolist()]
    except KeyError as error:
        known = ", ".join(map(repr, labels[:5])) + (", ..." if len(labels) > 5 else "")
        raise FcmiError(
            f"returned {error.args[0]!r:.40}, which is not among the labels {known}"
        ) from None
    return np.reshape(found, predicted.shape)
