"""Rough time and memory for a training job, for cluster requests and for the plan."""

from math import prod

from fcmi.planning.points import Variant
from fcmi.training.learners import uses_trainer

# Multiply-adds for one example's forward pass: the ResNets at 224 x 224, the CNN at width 1.
MULTIPLY_ADDS = {"cnn": 1.25e6, "resnet18": 1.8e9, "resnet50": 4.1e9}
CPU_MULTIPLY_ADDS_A_SECOND = 1e10
GPU_MULTIPLY_ADDS_A_SECOND = 1e12
"""Of forward passes, with the backward pass included. The GPU's is a guess for an older card."""
GPU_SECONDS_A_STEP = 0.003
START_MINUTES = 10
SAFETY_FACTOR = 3


def seconds_per_run(variant: Variant, n: int, gpu: bool) -> float:
    learner, features = variant.learner, prod(variant.pool.shape)
    if "linear" in learner:
        return 6e-9 * n * learner["linear"]["steps"] * variant.pool.classes
    if not uses_trainer(learner):
        return 1 + 1e-5 * n * features
    work = (
        MULTIPLY_ADDS.get(learner.get("network", ""), 1e4 * features) * learner.get("width", 1) ** 2
    )
    if learner.get("network", "").startswith("resnet"):
        work *= (learner.get("resize", variant.pool.shape[-1]) / 224) ** 2
    passes = n * learner["epochs"] * (1.5 if "sgld" in learner else 1)
    if not gpu:
        return passes * work / CPU_MULTIPLY_ADDS_A_SECOND
    return passes * (work / GPU_MULTIPLY_ADDS_A_SECOND + GPU_SECONDS_A_STEP / learner["batch_size"])


def training_minutes(variant: Variant, n: int, runs: int, gpu: bool) -> int:
    return START_MINUTES + int(SAFETY_FACTOR * runs * seconds_per_run(variant, n, gpu) / 60)


def training_megabytes(variant: Variant, n: int, gpu: bool) -> int:
    """The libraries, a few float copies of the supersample and, on a CPU, the activations."""
    learner = variant.learner
    data = 2 * n * prod(variant.pool.shape) * 16 / 1e6
    activations = 0.0
    if learner.get("network", "").startswith("resnet") and not gpu:
        activations = 150 * learner["batch_size"] * (learner.get("resize", 224) / 224) ** 2
    return int((4000 if gpu else 2000) + data + activations)
