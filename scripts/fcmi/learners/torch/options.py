"""The settings of the built-in trainer. The planner reads them, so they import no torch."""

import math
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from fcmi.base.records import (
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
    """`published` is the noise of the papers' runs, which is too small for the SGLD bound to
    hold."""
    decay: Annotated[float, Limits(gt=0, le=1)] = 0.9
    """At step t the rate is lr * decay ** (t // period)."""
    period: Count = 100
    """The steps between two decays."""
    beta_min: Positive = 100.0
    """The inverse temperature is 10 exp(t / period), but at least this."""
    beta_max: Positive = 4000.0
    """The highest inverse temperature."""
    track_runs: Annotated[int, Limits(ge=0)] = 4
    """In how many runs of each supersample the gradients' variance is taken, for the bound."""
    track_every: Count = 20
    """Every how many steps it is taken."""
    track_examples: Size = 100
    """From how many examples it is taken."""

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
    """The optimiser."""
    lr: Positive = 1e-3
    """The learning rate."""
    momentum: Annotated[float, Limits(ge=0, lt=1)] = 0.0
    """For `sgd`."""
    weight_decay: NonNegative = 0.0
    """As in torch's optimisers."""
    batch_size: Size = 128
    """A last batch of one example joins the batch before it."""
    epochs: Count = 20
    """How many passes over the training set."""
    predict_every: Count | None = None
    """Also predict after every so many epochs, which gives the store an epoch dimension."""
    mean: Annotated[tuple[float, ...], *ONE_OR_MORE] = (0.0,)
    """What is subtracted from the inputs: one number, or one for each channel."""
    std: Annotated[tuple[Positive, ...], *ONE_OR_MORE] = (1.0,)
    """What they are then divided by."""
    augment: bool = False
    """Mirror half the images, and crop them at random after padding by 4."""
    resize: Pixels | None = None
    """Scale images to this size, after augmentation."""
    sgld: SgldSettings | None = None
    """The settings of the optimiser `sgld`."""
    precision: Precision = "float32"
    """`tf32` lets a GPU round the factors of products. A change trains the runs again."""
    schedule: Literal["constant", "linear", "cosine"] = added(default="constant")
    """`linear` and `cosine` fall from `lr` towards 0 over the steps after the warm-up."""
    warmup: NonNegative = added(default=0.0)
    """The steps over which the rate rises evenly to `lr`; below 1, their share of all steps."""
    label_smoothing: Annotated[float, Limits(ge=0, lt=1)] = added(default=0.0)
    """As in torch's cross-entropy."""
    transform: Reference | None = None
    """Your own function of a training batch. It is applied last."""
    freeze: Texts | None = None
    """Layers or parameters, by name or with `*`, that keep their weights and running statistics."""
    inputs: Literal["pixels", "floats", "integers"] | None = None
    """The form of the inputs, in place of the rule's. `pixels` are divided by 255."""
    returns: Literal["logits", "probabilities"] | None = None
    """`probabilities` for a module that ends in a softmax or a sigmoid; `logits` to skip that
    check."""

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
