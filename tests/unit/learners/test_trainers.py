"""The tuned and the stacked trainers against stock PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fcmi.learners.torch.modules import flip_and_crop
from fcmi.learners.torch.networks import FastCnn, Stacked, small_cnn
from fcmi.learners.torch.trainer import batches
from stock import ADAM, assert_follows_stock, image_task, make_learner


@pytest.mark.parametrize(("copies", "kind"), [(1, FastCnn), (3, Stacked)])
@pytest.mark.parametrize(
    ("n", "trainer"),
    [
        (8, ADAM),  # An epoch is one step, so every step is compared.
        (21, ADAM),  # A short last batch, of a prime size.
        (14, ADAM | {"optimizer": "sgd", "lr": 0.01, "momentum": 0.9, "width": 2, "epochs": 2}),
    ],
)
def test_matches_stock_pytorch_step_for_step(n, trainer, copies, kind):
    assert_follows_stock(
        make_learner(trainer), replace(image_task(n, copies), output="probabilities"), kind
    )


@pytest.mark.parametrize(("width", "count"), [(1, 217_090), (4, 3_448_834)])
def test_the_network_is_that_of_table_1(width, count):
    assert sum(p.numel() for p in small_cnn(2, width).parameters()) == count


@pytest.mark.parametrize(("n", "sizes"), [(3, [3]), (8, [4, 4]), (9, [4, 5]), (10, [4, 4, 2])])
def test_batches_cover_every_example_and_none_is_alone(n, sizes):
    epoch = batches([np.random.default_rng(0)], n, 4, "cpu")
    assert [batch.shape[1] for batch in epoch] == sizes
    assert sorted(torch.cat(epoch, 1)[0].tolist()) == list(range(n))


def test_bfloat16_is_close_to_float32_but_not_the_same():
    task = replace(image_task(16), output="probabilities")
    single, half = (
        make_learner(ADAM | {"precision": p})(task).outputs for p in ("float32", "bfloat16")
    )
    assert 0 < np.abs(single - half).max() < 0.05


def test_training_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    make_learner(ADAM)(image_task(8))
    assert torch.equal(before, torch.get_rng_state())


def test_augmentation_gives_every_shift_of_the_padded_image_and_its_mirror():
    torch.manual_seed(0)
    image, fill = torch.rand(3, 10, 10), torch.tensor([-1.0, -2.0, -3.0]).view(3, 1, 1)
    padded = fill.expand(3, 18, 18).clone()
    padded[:, 4:14, 4:14] = image
    crops = [padded[:, top : top + 10, left : left + 10] for top in range(9) for left in range(9)]
    allowed = torch.stack(crops + [crop.flip(2) for crop in crops]).flatten(1)
    augmented = flip_and_crop(image.expand(2000, -1, -1, -1), fill).flatten(1)
    distance, which = torch.cdist(augmented, allowed, p=1).min(1)
    assert distance.max() < 1e-3
    assert len(which.unique()) == len(allowed)
