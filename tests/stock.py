"""Small tasks, and a textbook training loop to compare with. It needs only torch and NumPy."""

import numpy as np
import torch
from torch.nn import functional

from fcmi.learners import LEARNER_KINDS
from fcmi.learners.base import Machine, Task
from fcmi.learners.torch.networks import small_cnn

ADAM = {"network": "cnn", "batch_size": 8, "epochs": 4, "precision": "float64"}
ADAM |= {"mean": [0.456], "std": [0.224]}


def make_learner(settings, **machine):
    """Unchecked, so that a test may ask for float64."""
    return LEARNER_KINDS.chosen(settings).of(settings).build(Machine(**machine))


def image_task(n, copies=1, classes=2, shape=(1, 28, 28)):
    rng = np.random.default_rng(n)
    rows = 2 * np.arange(n) + rng.integers(2, size=(copies, n))
    x = rng.integers(256, size=(2 * n, *shape), dtype=np.uint8)
    y = rng.integers(classes, size=2 * n)
    return Task(x, rows, y[rows], list(range(5, 5 + copies)), list(range(copies)), classes)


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
                name = name.removeprefix("module.")
                ours = ours.chunk(copies)[copy].reshape(state[name].shape) if ours.ndim else ours
                torch.testing.assert_close(ours.cpu(), state[name], atol=1e-8, rtol=0, msg=name)
