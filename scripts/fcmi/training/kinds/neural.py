"""The two kinds that the built-in trainer trains: the papers' networks, and a user's module."""

import math
from dataclasses import field
from typing import Annotated, ClassVar, Literal

from fcmi.errors import FcmiError
from fcmi.pretrained.weights import Weights
from fcmi.records import (
    ONE_OR_MORE,
    Count,
    Limits,
    NonNegative,
    Params,
    Pixels,
    Positive,
    Record,
    Reference,
    Size,
    Texts,
    added,
)
from fcmi.training.kinds.base import (
    CodeSettings,
    Machine,
    Problem,
)
from fcmi.training.task import Learner

Precision = Literal["float32", "tf32", "bfloat16"]

# Multiply-adds for one example's forward pass: the ResNets at 224 x 224, the CNN at width 1.
MULTIPLY_ADDS = {"cnn": 1.25e6, "resnet18": 1.8e9, "resnet50": 4.1e9}
CPU_MULTIPLY_ADDS_A_SECOND = 1e10
GPU_MULTIPLY_ADDS_A_SECOND = 1e12
"""Of forward passes, with the backward pass included. The GPU's is a guess for an older card."""
GPU_SECONDS_A_STEP = 0.003
FOREIGN_OPTIONS = {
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
        return initial * self.decay ** (step // self.period)

    def beta(self, step: int) -> float:
        """The inverse temperature, 10 exp(step / period) between its limits."""
        growth = math.exp(min(step / self.period, math.log(self.beta_max)))
        return min(self.beta_max, max(self.beta_min, 10 * growth))

    def deviation(self, initial: float, step: int) -> float:
        """Of the noise. The published runs have a further 1 / beta, which voids the bound."""
        langevin = math.sqrt(2 * self.rate(initial, step) / self.beta(step))
        return langevin / self.beta(step) if self.noise == "published" else langevin


class TorchSettings(CodeSettings):
    """The trainer's settings."""

    uses_gpu = True
    code_fields: ClassVar[tuple[str, ...]] = ("transform",)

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

    def __post_init__(self) -> None:
        for key in FOREIGN_OPTIONS[self.optimizer]:
            if getattr(self, key) not in (None, 0, "constant"):
                raise ValueError(f"`{key}` does not apply to the optimizer {self.optimizer}")
        if self.optimizer == "sgld" and not self.sgld:
            object.__setattr__(self, "sgld", SgldSettings())

    def build(self, machine: Machine) -> Learner:
        from fcmi.training.trainer import Trainer

        return Trainer(self, machine)

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if problem.real and self.label_smoothing:
            raise FcmiError("`label_smoothing` is for classes, but the loss needs real targets")
        if self.resize or self.augment:
            _check_images(problem)
        channels = problem.shape[0]
        for key, numbers in (("mean", self.mean), ("std", self.std)):
            if len(numbers) not in (1, channels):
                raise FcmiError(f"`{key}` has {len(numbers)} numbers, for {channels} channels")

    def rate(self, step: int, steps: int) -> float:
        """The learning rate of a step, counted from 0, in a run of so many steps."""
        warmup = math.ceil(self.warmup * steps if self.warmup < 1 else self.warmup)
        if step < warmup:
            return self.lr * (step + 1) / warmup
        done = (step - warmup) / (steps - warmup)
        shares = {"constant": 1, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}
        return self.lr * shares[self.schedule]

    def allows_tf32(self) -> bool:
        return self.precision == "tf32"

    def predicted_epochs(self) -> list[int] | None:
        """The last is always among them."""
        every = self.predict_every
        return [*range(every, self.epochs, every), self.epochs] if every else None

    def sgld_attributes(self, n: int) -> dict[str, int | str]:
        return (
            {"batch_size": min(self.batch_size, n), "noise": self.sgld.noise} if self.sgld else {}
        )

    def multiply_adds(self, problem: Problem) -> float:
        return 1e4 * math.prod(problem.shape)

    def seconds_per_run(self, problem: Problem, n: int, gpu: bool) -> float:
        passes, work = n * self.epochs * (1.5 if self.sgld else 1), self.multiply_adds(problem)
        if not gpu:
            return passes * work / CPU_MULTIPLY_ADDS_A_SECOND
        return passes * (work / GPU_MULTIPLY_ADDS_A_SECOND + GPU_SECONDS_A_STEP / self.batch_size)


class NetworkSettings(TorchSettings):
    key = "network"
    revision = 1

    network: Literal["cnn", "resnet18", "resnet50"]
    width: Annotated[int, Limits(ge=1, le=64)] = 1
    weights: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network == "cnn" and self.weights:
            raise ValueError("`weights` is for a ResNet only")
        if self.network != "cnn" and self.width != 1:
            raise ValueError("`width` is for the cnn only")

    def check(self, problem: Problem) -> None:
        super().check(problem)
        _check_images(problem)
        shape = list(problem.shape)
        seen = [shape[0], self.resize, self.resize] if self.resize else shape
        if self.network == "cnn" and seen != [1, 28, 28]:
            raise FcmiError(f"the cnn needs grey 28 x 28 images, but an example is {shape}")
        if self.network != "cnn" and shape[0] != 3:
            raise FcmiError(f"{self.network} needs colour images, but an example is {shape}")

    def pretrained(self) -> Weights | None:
        return Weights(network=self.network, source=self.weights) if self.weights else None

    def multiply_adds(self, problem: Problem) -> float:
        if self.network == "cnn":
            return MULTIPLY_ADDS["cnn"] * self.width**2
        return MULTIPLY_ADDS[self.network] * ((self.resize or problem.shape[-1]) / 224) ** 2

    def megabytes(self, gpu: bool) -> float:
        """A ResNet's activations, unless they lie on a GPU."""
        if gpu or self.network == "cnn":
            return 0
        return 150 * self.batch_size * ((self.resize or 224) / 224) ** 2


class ModuleSettings(TorchSettings):
    key = "module"
    revision = 1
    code_fields = ("module", "transform")

    module: Reference
    params: Params = field(default_factory=dict)


def _check_images(problem: Problem) -> None:
    if len(problem.shape) != 3:
        shape = list(problem.shape)
        raise FcmiError(f"it needs images (channel, height, width), but an example is {shape}")
