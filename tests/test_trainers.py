"""The tuned and the stacked trainers against stock PyTorch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from fcmi.training.fast_cnn import FastCnn
from fcmi.training.inputs import flip_and_crop
from fcmi.training.networks import small_cnn
from fcmi.training.stacked import Stacked
from fcmi.training.trainer import batches
from samples import image_task, make_learner

ADAM = {"network": "cnn", "batch_size": 8, "epochs": 4, "precision": "float64"}
ADAM |= {"mean": [0.456], "std": [0.224]}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def stock_training(trainer, task, copy):
    """The textbook loop. Yields the network after each epoch."""
    torch.manual_seed(task.seeds[copy])
    network = small_cnn(task.classes, trainer.width).double()
    optimizer = (
        torch.optim.Adam(network.parameters(), trainer.lr)
        if trainer.optimizer == "adam"
        else torch.optim.SGD(network.parameters(), trainer.lr, trainer.momentum)
    )
    x = (torch.tensor(task.x).double() / 255 - 0.456) / 0.224
    train, y = x[task.rows[copy]], torch.tensor(task.y[copy])
    order = np.random.default_rng([task.seeds[copy], 0])
    for _ in range(trainer.epochs):
        network.train()
        for batch in torch.tensor(order.permutation(len(y))).split(trainer.batch_size):
            optimizer.zero_grad()
            functional.cross_entropy(network(train[batch]), y[batch]).backward()
            optimizer.step()
        yield network.state_dict(), network.eval()(x).softmax(1).detach().numpy()


def assert_follows_stock(trainer, task, kind):
    with trainer.model(task) as model:
        assert isinstance(model, kind)
        assert_same_steps(trainer, model, task)


def assert_same_steps(trainer, model, task):
    copies = len(task.seeds)
    stock = [stock_training(trainer.settings, task, copy) for copy in range(copies)]
    for _, *expected in zip(trainer.fit(model, task), *stock, strict=True):
        predicted = trainer.predict(model, task)
        for copy, (state, probabilities) in enumerate(expected):
            np.testing.assert_allclose(predicted[copy], probabilities, atol=1e-8)
            for name, ours in model.network.state_dict().items():
                ours = ours.chunk(copies)[copy].reshape(state[name].shape) if ours.ndim else ours
                torch.testing.assert_close(ours.cpu(), state[name], atol=1e-8, rtol=0, msg=name)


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


@needs_gpu
@pytest.mark.parametrize("cuda_graphs", [False, True])
def test_the_stack_matches_stock_pytorch_on_a_gpu(cuda_graphs):
    trainer = make_learner(ADAM | {"epochs": 6}, device="cuda:0", cuda_graphs=cuda_graphs)
    assert_follows_stock(trainer, replace(image_task(21, 3), output="probabilities"), Stacked)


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
