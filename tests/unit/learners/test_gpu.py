"""What only a real GPU can show. `python benchmarks/gpu.py` runs these, and needs no conftest."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fcmi.learners.reproducibility import gpu_numerics
from fcmi.learners.torch.modules import Plain
from fcmi.learners.torch.networks import Stacked
from fcmi.runs.devices import claim_device
from stock import ADAM, assert_follows_stock, image_task, make_learner

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture
def device():
    with claim_device("cuda", 2) as (name, _), gpu_numerics(False, True, print):
        yield name


def task_of(*sizes, **options):
    return replace(image_task(*sizes, **options), output="probabilities")


@pytest.mark.parametrize(
    ("copies", "kind", "cuda_graphs"), [(1, Plain, False), (3, Stacked, False), (3, Stacked, True)]
)
def test_single_stacked_and_graphed_runs_match_stock_pytorch_on_the_cpu(
    device, copies, kind, cuda_graphs
):
    trainer = make_learner(ADAM | {"epochs": 6}, device=device, cuda_graphs=cuda_graphs)
    assert_follows_stock(trainer, task_of(21, copies), kind)


def test_float32_is_float32_and_a_fixed_seed_repeats(device):
    settings, task = (
        ADAM | {"precision": "float32", "optimizer": "sgd", "epochs": 1},
        task_of(16, 2),
    )
    first, again = (make_learner(settings, device=device)(task).outputs for _ in range(2))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first, make_learner(settings)(task).outputs, atol=2e-5)


@pytest.mark.parametrize(
    "options",
    [{"optimizer": "sgd", "momentum": 0.9}, {"optimizer": "sgld", "sgld": {"track_examples": 16}}],
)
def test_resnet50_takes_steps(device, options):
    settings = {
        "network": "resnet50",
        "resize": 224,
        "augment": True,
        "batch_size": 16,
        "epochs": 2,
    }
    trainer = make_learner(settings | options | {"predict_every": 1}, device=device)
    outcome = trainer(task_of(32, classes=10, shape=(3, 32, 32)))
    assert not np.array_equal(*outcome.outputs[0])
    assert (outcome.sgld_sum > 0).all() == (options["optimizer"] == "sgld")
