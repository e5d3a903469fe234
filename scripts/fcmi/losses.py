"""Losses. They are applied when runs are merged, so changing one trains nothing."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from fcmi.base.outputs import LABELS, OUTPUTS, PROBABILITIES, ROW_LOSSES, VALUES, Output
from fcmi.base.records import Before, Limits, Params, Positive, Record, Reference
from fcmi.base.redaction import bare_name

METRICS = re.compile(
    r"sklearn\.metrics\..*|(f1|fbeta|(roc_|pr_)?auc|auroc|(average_)?precision|recall|r2|rmse|jaccard"
    r"|balanced_accuracy|matthews_corrcoef)(_\w+)?",
    re.IGNORECASE,
)
NO_METRICS = (
    "The bounds are for a mean over examples, which F1 and AUC are not. Give a loss for each row, "
    "such as zero_one or brier, and see fcmi.subgroups for each class"
)


@dataclass(frozen=True)
class Loss:
    output: Output
    """What the learner must return."""
    raw: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """(epoch, row), from outputs (epoch, row, ...) and labels (1, row, ...)."""
    scale: float | None
    """The default for the raw loss that counts as 1; None if the user must choose."""


def _of_true_class(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.take_along_axis(probabilities, y[..., None], axis=-1)[..., 0].astype(float)


def _brier(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.square(probabilities).sum(-1) - 2 * _of_true_class(probabilities, y) + 1


def _cross_entropy(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return -np.log(_of_true_class(probabilities, y))


def _over_columns(errors: np.ndarray) -> np.ndarray:
    return np.atleast_3d(errors).mean(2)


LOSSES = {
    "zero_one": Loss(LABELS, np.not_equal, 1),
    "brier": Loss(PROBABILITIES, _brier, 2),
    "cross_entropy": Loss(PROBABILITIES, _cross_entropy, None),
    "absolute": Loss(VALUES, lambda values, y: _over_columns(np.abs(values - y)), None),
    "squared": Loss(VALUES, lambda values, y: _over_columns(np.square(values - y)), None),
    "returned": Loss(ROW_LOSSES, lambda losses, y: losses, None),
}


class LossSettings(Record):
    """A loss by `name`, or the user's own `function(predictions, y, **params)`."""

    name: Literal[*LOSSES] | None = None  # type: ignore[valid-type]
    """A built-in loss."""
    scale: Positive | None = None
    """The loss that counts as 1. Larger ones are cut off."""
    range: Annotated[tuple[float, ...], Limits(min_length=2, max_length=2)] | None = None
    """For `returned`: the losses that count as 0 and as 1."""
    function: Reference | None = None
    """Your own `f(predictions, y, **params)`, which returns each row's loss: from 0 to 1, unless it
    has a `scale`."""
    output: Literal["labels", "probabilities", "values"] | None = None
    """What your function gets. By default `labels`: your own, as predictions and as y. Or
    `probabilities` (row, class), with class indices as y. Or real `values`, shaped as y, which may
    have several columns."""
    params: Params | None = None
    """Further arguments of your function."""

    def __post_init__(self) -> None:
        if self.range and (self.name != "returned" or self.scale):
            raise ValueError("`range` is for the loss `returned`, in place of `scale`")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` must be the lowest loss, and then a higher one")
        if self.function is not None:
            if self.name:
                raise ValueError("give `name` or `function`, not both")
            return
        if self.output or self.params:
            raise ValueError("`output` and `params` are for your own `function`")
        object.__setattr__(self, "name", self.name or "zero_one")
        if self.scale and self.name == "zero_one":
            raise ValueError("zero_one takes no `scale`")
        if not self.limits and self.returns is not ROW_LOSSES:
            raise ValueError(f"{self.name} is unbounded: give `scale`, the loss that counts as 1")

    @property
    def returns(self) -> Output:
        """What the learner must return."""
        return LOSSES[self.name].output if self.name else OUTPUTS[self.output or "labels"]

    @property
    def limits(self) -> tuple[float, ...] | None:
        """The raw losses that count as 0 and as 1. Without them a store has no `loss`."""
        scale = self.scale or (LOSSES[self.name].scale if self.name else 1)
        return self.range or ((0, scale) if scale else None)

    @property
    def is_bounded(self) -> bool:
        return self.limits is not None


def loss_label(settings: Any, is_stored: bool = True) -> str:
    """A loss and its scale, for an axis. `is_stored` says whether a store has the variable `loss`.

    >>> loss_label({"name": "absolute", "scale": 150})
    'absolute loss / 150'
    """
    settings = settings if isinstance(settings, dict) else {}
    name = settings.get("name") or bare_name(settings.get("function", ""))
    if name == "zero_one" or not is_stored:
        return "0-1 loss"
    name = {"brier": "Brier", "cross_entropy": "cross-entropy", "<lambda>": "own"}.get(name, name)
    if ends := settings.get("range"):
        return "{} loss, {:g} to {:g} as 0 to 1".format(name, *ends)
    scale = settings.get("scale") or (LOSSES["brier"].scale if name == "Brier" else None)
    return f"{name} loss / {scale:g}" if scale else f"{name} loss, from 0 to 1".lstrip()


def _by_name(value: Any) -> Any:
    name = value.get("name") or value.get("function") if isinstance(value, dict) else value
    if isinstance(name, str) and METRICS.fullmatch(name):
        raise ValueError(f"{name} is a metric of a whole test set. {NO_METRICS}")
    if not isinstance(value, str):
        return value
    return {"function" if "." in value or ":" in value else "name": value}


AnyLoss = Annotated[LossSettings, Before(_by_name)]
