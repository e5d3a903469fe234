"""The two kinds that the built-in trainer trains: the papers' networks, and a user's module.

This file and `options` hold their settings, and load no torch. `trainer` is the training loop,
`modules` adapts any module to it, and `networks` has the papers' networks and their fast forms.
"""

import math
from dataclasses import field
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from fcmi.base.errors import FcmiError
from fcmi.base.records import Limits, Params, Reference
from fcmi.learners.base import Cost, Learner, Machine, MeasurableSettings, Problem
from fcmi.learners.reproducibility import seeded
from fcmi.learners.torch.options import TrainerOptions
from fcmi.learners.usercode import load_object
from fcmi.pretrained.weights import Weights

if TYPE_CHECKING:
    from torch import nn

# Multiply-adds for one example's forward pass: the ResNets at 224 x 224, the CNN at width 1.
MULTIPLY_ADDS = {"cnn": 1.25e6, "resnet18": 1.8e9, "resnet50": 4.1e9}
CPU_MULTIPLY_ADDS_A_SECOND = 1e10
GPU_MULTIPLY_ADDS_A_SECOND = 648 * MULTIPLY_ADDS["resnet50"]
"""Training speeds in float32, in the forward pass's multiply-adds: of a slow core, and an H100."""
GPU_SECONDS_A_STEP, STACKED_SECONDS_A_STEP = 0.006, 0.0005
"""The least that a step took on the H100: of one small network, and of each in a stack."""
SGLD_SLOWDOWN = 1.13
"""A run that tracks gradients took 2.3 times as long, and in the papers one in ten does."""
PREDICTION = 1 / 3
"""The cost of predicting an example, beside that of training on it: there is no backward pass."""


class TorchSettings(TrainerOptions, MeasurableSettings):
    uses_gpu = saves_checkpoints = takes_weights = predicts_likeliest = has_logits = True
    code_fields: ClassVar[tuple[str, ...]] = ("transform",)

    def build(self, machine: Machine) -> Learner:
        from fcmi.learners.torch.trainer import Trainer

        return Trainer(self, machine, self.measures)

    def check(self, problem: Problem) -> None:
        super().check(problem)
        if problem.is_weighted and self.sgld:
            raise FcmiError("the optimizer sgld takes no `sample_weight`")
        if problem.output.is_real and self.label_smoothing:
            raise FcmiError("`label_smoothing` is for classes, but the loss needs real targets")
        if self.resize or self.augment:
            _check_images(problem)
        channels = problem.shape[0]
        for key, numbers in (("mean", self.mean), ("std", self.std)):
            if len(numbers) not in (1, channels):
                raise FcmiError(f"`{key}` has {len(numbers)} numbers, for {channels} channels")

    def multiply_adds(self, problem: Problem) -> float:
        return 1e4 * math.prod(problem.shape)

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        predicted = 2 * n * len(self.predicted_epochs() or [self.epochs])
        passes = n * self.epochs * (SGLD_SLOWDOWN if self.sgld else 1) + PREDICTION * predicted
        work = passes * self.multiply_adds(problem)
        if not gpu:
            return Cost(work / CPU_MULTIPLY_ADDS_A_SECOND)
        is_stacked = self.stock_cnn_width and not (self.sgld or self.measures)
        steps = self.epochs * math.ceil(n / self.batch_size)
        least = steps * (STACKED_SECONDS_A_STEP if is_stacked else GPU_SECONDS_A_STEP)
        return Cost(max(work / GPU_MULTIPLY_ADDS_A_SECOND, least))


class NetworkSettings(TorchSettings):
    key = "network"
    revision = 1

    network: Literal["cnn", "resnet18", "resnet50"]
    """The CNN of table 1 of Harutyunyan et al., or a ResNet with a new head."""
    width: Annotated[int, Limits(ge=1, le=64)] = 1
    """For the CNN: the factor on each hidden layer's width."""
    weights: str | None = None
    """For a ResNet: `torchvision` (its `IMAGENET1K_V1`), `hf:OWNER/NAME` with any `@REVISION`, or a
    .safetensors or .pth file, of which only tensors are loaded. They may have torchvision's, timm's
    or transformers' names. Without it the network starts at random."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.network == "cnn" and self.weights:
            raise ValueError("`weights` is for a ResNet only")
        if self.network != "cnn" and self.width != 1:
            raise ValueError("`width` is for the cnn only")
        if self.returns or self.inputs == "integers":
            raise ValueError("`returns` and `inputs: integers` are for a `module` only")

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

    def cost(self, problem: Problem, n: int, gpu: bool) -> Cost:
        """The memory is that of a ResNet's activations, unless they lie on a GPU."""
        cost = super().cost(problem, n, gpu)
        if gpu or self.network == "cnn":
            return cost
        return Cost(cost.seconds, 150 * self.batch_size * ((self.resize or 224) / 224) ** 2)

    def new_network(self, classes: int, seed: int, weights: str | None) -> "nn.Module":
        import torch

        from fcmi.learners.torch.networks import resnet, small_cnn

        torch.manual_seed(seed)
        if self.network == "cnn":
            return small_cnn(classes, self.width)
        network: Any = resnet(self.network, weights, classes)
        return network.to(memory_format=torch.channels_last)

    @property
    def stock_cnn_width(self) -> int | None:
        return self.width if self.network == "cnn" and not (self.freeze or self.transform) else None


class ModuleSettings(TorchSettings):
    key = "module"
    revision = 1
    is_users_module = True
    code_fields = ("module", "transform")

    module: Reference
    """A function or class that builds a torch module. It is told `num_classes` if it has such a
    parameter."""
    params: Params = field(default_factory=dict)
    """Its arguments."""

    def new_network(self, classes: int, seed: int, weights: str | None) -> "nn.Module":
        import torch

        from fcmi.learners.torch.modules import from_factory

        with seeded(0):  # Layers that are built on import are then the same in every job.
            factory = load_object(self.module)
        torch.manual_seed(seed)
        return from_factory(factory, self.params, classes)


def _check_images(problem: Problem) -> None:
    if len(problem.shape) != 3:
        shape = list(problem.shape)
        raise FcmiError(f"it needs images (channel, height, width), but an example is {shape}")
