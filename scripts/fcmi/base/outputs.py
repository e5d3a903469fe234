"""What a learner can be asked to return for each row, with one record for each kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fcmi.base.errors import FcmiError

OutputName = Literal["labels", "probabilities", "values", "losses"]
MEASURE_PREFIX, MEASURE = "measure_", "measure:"
"""What comes before a measure's name: in a run or a store, and as a curve or a column."""
SMALLEST_PROBABILITY = 1e-45
"""A smaller probability counts as this in a score, as in the program of Carlini et al. (2022)."""


@dataclass(frozen=True)
class Output:
    """One kind of output: its shape, and the check that it must pass."""

    name: OutputName
    kept: Callable[[np.ndarray, int], np.ndarray]
    """Checks finite outputs, given the number of classes, and returns what a run file holds."""
    has_classes: bool = False
    """Whether it predicts a class. Its score is then a logit, and otherwise minus a loss."""
    per_class: bool = False
    """Whether a row has a number for each class."""
    is_real: bool = False
    """Whether the labels are real targets, and a row has a number for each of their columns."""
    needs_label: bool = True

    def shape(self, rows: int, classes: int, columns: tuple[int, ...]) -> tuple[int, ...]:
        """The shape of one epoch's outputs. `columns` is the shape of one row's label."""
        return (rows, *((classes,) if self.per_class else columns if self.is_real else ()))

    def checked(self, outputs: np.ndarray, classes: int) -> np.ndarray:
        if outputs.dtype.kind not in "biuf":
            raise FcmiError(f"returned {self.name} of type {outputs.dtype}, not numbers")
        if not np.isfinite(outputs).all():
            raise FcmiError("returned NaN or infinity")
        return self.kept(outputs, classes)


def _indices(outputs: np.ndarray, classes: int) -> np.ndarray:
    if not np.isin(outputs, np.arange(classes)).all():
        raise FcmiError(f"returned labels that are not class indices, 0 to {classes - 1}")
    return outputs.astype(np.min_scalar_type(-classes))


def _probabilities(outputs: np.ndarray, classes: int) -> np.ndarray:
    if outputs.min() < 0 or not np.allclose(outputs.sum(-1), 1, atol=1e-2):
        raise FcmiError("returned probabilities that are negative or do not sum to 1")
    return outputs.astype(np.float32)


def _numbers(outputs: np.ndarray, classes: int) -> np.ndarray:
    return outputs.astype(np.float64)


LABELS = Output("labels", _indices, has_classes=True)
PROBABILITIES = Output("probabilities", _probabilities, has_classes=True, per_class=True)
VALUES = Output("values", _numbers, is_real=True)
ROW_LOSSES = Output("losses", _numbers, needs_label=False)
OUTPUTS = {output.name: output for output in (LABELS, PROBABILITIES, VALUES, ROW_LOSSES)}


class UnknownLabel(FcmiError):
    """A learner predicted something that is not among the labels that it was given."""


def class_indices(predicted: np.ndarray, labels: Sequence[int | str]) -> np.ndarray:
    """The position in `labels` of each prediction."""
    if predicted.dtype.kind == "f" and not np.isfinite(predicted).all():
        raise FcmiError("returned NaN or infinity")
    index = {label: position for position, label in enumerate(labels)}
    try:
        found = [index[label] for label in predicted.ravel().tolist()]
    except KeyError as error:
        known = ", ".join(map(repr, labels[:5])) + (", ..." if len(labels) > 5 else "")
        raise UnknownLabel(
            f"returned {error.args[0]!r:.40}, which is not among the labels {known}"
        ) from None
    return np.reshape(found, predicted.shape)


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    """Finite logits, ln p, from probabilities of shape (..., class)."""
    PROBABILITIES.checked(probabilities, probabilities.shape[-1])
    return np.log(np.maximum(probabilities.astype(np.float64), SMALLEST_PROBABILITY))


def true_class_logit(logits: np.ndarray, y: np.ndarray) -> np.ndarray:
    """ln p - ln(1 - p), from logits (..., row, class) and class indices (row,).

    1 - p is summed over the other classes, so the result holds where p would round to 1.
    """
    is_true = y[:, None] == np.arange(logits.shape[-1])
    others = np.logaddexp.reduce(np.where(is_true, -np.inf, logits), axis=-1)
    return logits[..., np.arange(len(y)), y] - others
