"""The settings of the built-in trainer. The planner reads them, so they import no torch."""

import math
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from fcmi.records import (
    ONE_OR_MORE,
    Count,
    Limits,
    NonNegative,
    Pixels,
    Positive,
    Record,
    Reference,
    Size,
    Texts,
    added,
)

if TYPE_CHECKING:
    from torch import nn

Precision = Literal["float32", "tf32", "bfloat16"]
INAPPLICABLE_OPTIONS = {
    "adam": ["momentum", "sgld"],
    "adamw": ["momentum", "sgld"],
    "sgd": ["sgld"],
    "sgld": ["momentum", "weight_decay", "schedule", "warmup", "transform"],
}


class SgldSettings(Record):
    noise: Literal["published", "langevin"] = "langevin"
    decay: Annotated[float, Limits(gt=0, le=1)] = 0.9
    period: Count = 100
    beta_min: Positive = 100.0
    beta_max: Positive = 4000.0
    track_runs: Annotated[int, Limits(ge=0)] = 4
    track_every: Count = 20
    track_examples: Size = 100

    def rate(self, initial: float, step: int) -> float:
        """The learning rate, initial x decay^floor(step / period)."""
        return initial * self.decay ** (step // self.period)

    def beta(self, step: int) -> float:
        """The inverse temperature, 10 exp(step / period) between its limits."""
        growth = math.exp(min(step / self.period, math.log(self.beta_max)))
        return min(self.beta_max, max(self.beta_min, 10 * growth))

    def deviation(self, initial: float, step: int) -> float:
        """The noise's standard deviation, sqrt(2 rate / beta).

        The published runs have a further factor 1 / beta, which voids the bound.
        """
        langevin = math.sqrt(2 * self.rate(initial, step) / self.beta(step))
        return langevin / self.beta(step) if self.noise == "published" else langevin


class TrainerOptions(Record):
    """How the built-in trainer trains. A subclass says which network."""

    is_users_module: ClassVar[bool] = False

    optimizer: Literal["adam", "adamw", "sgd", "sgld"] = "adam"
    lr: Positive = 1e-3
    momentum: Annotated[float, Limits(ge=0, lt=1)] = 0.0
    weight_decay: NonNegative = 0.0
    batch_size: Size = 128
    epochs: Count = 20
    predict_every: Count | None = None
    mean: Annotated[tuple[float, ...], *ONE_OR_MORE] = (0.0,)
    std: Annotated[tuple[Positive, ...], *ONE_OR_MORE] = (1.0,)
    augment: bool = False
    resize: Pixels | None = None
    sgld: SgldSettings | None = None
    precision: Precision = "float32"
    schedule: Literal["constant", "linear", "cosine"] = added(default="constant")
    warmup: NonNegative = added(default=0.0)
    label_smoothing: Annotated[float, Limits(ge=0, lt=1)] = added(default=0.0)
    transform: Reference | None = None
    freeze: Texts | None = None
    inputs: Literal["pixels", "floats", "integers"] | None = None
    returns: Literal["logits", "probabilities"] | None = None

    def __post_init__(self) -> None:
        for key in INAPPLICABLE_OPTIONS[self.optimizer]:
            if getattr(self, key) not in (None, 0, "constant"):
                raise ValueError(f"`{key}` does not apply to the optimizer {self.optimizer}")
        if self.optimizer == "sgld" and not self.sgld:
            object.__setattr__(self, "sgld", SgldSettings())

    def new_network(self, classes: int, seed: int, weights: str | None) -> "nn.Module":
        """Build a run's network. torch is left seeded, for dropout, augmentation and noise."""
        raise NotImplementedError

    @property
    def stock_cnn_width(self) -> int | None:
        """The width, if the network is the papers' CNN unchanged, which has faster passes."""
        return None

    def rate(self, step: int, steps: int) -> float:
        """The learning rate of a step, counted from 0, in a run of so many steps."""
        warmup = math.ceil(self.warmup * steps if self.warmup < 1 else self.warmup)
        if step < warmup:
            return self.lr * (step + 1) / warmup
        done = (step - warmup) / (steps - warmup)
        shares = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        return self.lr * shares[self.schedule]

    def predicted_epochs(self) -> list[int] | None:
        """Every `predict_every`-th epoch and the last one, if that setting is given."""
        every = self.predict_every
        return [*range(every, self.epochs, every), self.epochs] if every else None

    def sgld_attributes(self, n: int) -> dict[str, int | str]:
        """What the SGLD bound needs to know of the training, for the store."""
        return (
            {"batch_size": min(self.batch_size, n), "noise": self.sgld.noise} if self.sgld else {}
        )
