"""Losses in [0, 1]. They are applied when runs are merged, so changing one trains nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from fcmi.records import Before, Params, Positive, Record, Reference

Output = Literal["labels", "probabilities", "values"]


@dataclass(frozen=True)
class Loss:
    output: Output
    """What the learner must return."""
    raw: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Of outputs (..., row[, class]) and labels that broadcast against them."""
    scale: float | None
    """The default for the raw loss that counts as 1; None if the user must choose."""

    def __call__(self, outputs: np.ndarray, y: np.ndarray, scale: float | None) -> np.ndarray:
        return self.raw(outputs, y) / (scale or self.scale or 1)


def _of_true_class(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.take_along_axis(probabilities, y[..., None], axis=-1)[..., 0].astype(float)


def _brier(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.square(probabilities).sum(-1) - 2 * _of_true_class(probabilities, y) + 1


def _cross_entropy(probabilities: np.ndarray, y: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return -np.log(_of_true_class(probabilities, y))


LOSSES = {
    "zero_one": Loss("labels", np.not_equal, 1),
    "brier": Loss("probabilities", _brier, 2),
    "cross_entropy": Loss("probabilities", _cross_entropy, None),
    "absolute": Loss("values", lambda values, y: np.abs(values - y), None),
    "squared": Loss("values", lambda values, y: np.square(values - y), None),
}


class LossSettings(Record):
    """A loss by `name`, or the user's own `function(predictions, y, **params)`."""

    name: Literal[*LOSSES] | None = None  # type: ignore[valid-type]
    scale: Positive | None = None
    function: Reference | None = None
    output: Output | None = None
    """What the user's function takes as predictions."""
    params: Params | None = None

    def __post_init__(self) -> None:
        if self.function is not None:
            if self.name:
                raise ValueError("give `name` or `function`, not both")
            return
        if self.output or self.params:
            raise ValueError("`output` and `params` are for your own `function`")
        object.__setattr__(self, "name", self.name or "zero_one")
        if self.scale and self.name == "zero_one":
            raise ValueError("zero_one takes no `scale`")
        if not (self.scale or LOSSES[str(self.name)].scale):
            raise ValueError(f"{self.name} is unbounded: give `scale`, the loss that counts as 1")

    @property
    def needs(self) -> Output:
        """What the learner must return."""
        return LOSSES[self.name].output if self.name else self.output or "labels"


def _by_name(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return {"function" if "." in value or ":" in value else "name": value}


AnyLoss = Annotated[LossSettings, Before(_by_name)]
