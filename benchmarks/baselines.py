"""The two ways of training that benchmarks/training.py compares with.

Run as a program, this is baseline A for one mask: python benchmarks/baselines.py DATA N EPOCHS
"""

import sys
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from fcmi.learners.torch.networks import small_cnn

Batches = Callable[[], Iterable[tuple[Tensor, Tensor]]]


def stock_epochs(train: Batches, held_out: Batches | None = None) -> Iterator[None]:
    """Stock layers and stock Adam. Each `next` trains an epoch, then evaluates `held_out`."""
    network = small_cnn()
    optimizer = torch.optim.Adam(network.parameters(), 1e-3)
    while True:
        network.train()
        for x, y in train():
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x), y).backward()
            optimizer.step()
        if held_out:
            network.eval()
            with torch.no_grad():
                sum((network(x).argmax(1) == y).sum().item() for x, y in held_out())
        yield


def in_memory(x: np.ndarray, y: np.ndarray) -> Iterator[None]:
    """Baseline B."""
    images, labels = (torch.tensor(x) / 255 - 0.456) / 0.224, torch.tensor(y)
    return stock_epochs(lambda: ((images[b], labels[b]) for b in torch.randperm(len(y)).split(128)))


def usual(data_dir: str, n: int) -> Iterator[None]:
    """Baseline A: a torchvision data set, a DataLoader, and the held-out half each epoch."""
    from torch.utils.data import DataLoader, Subset
    from torchvision import datasets, transforms

    transform = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.456, 0.224)])
    digits = datasets.MNIST(data_dir, transform=transform, target_transform=lambda y: int(y == 9))
    rows = np.flatnonzero(np.isin(digits.targets, [4, 9])).tolist()
    train = DataLoader(Subset(digits, rows[:n]), 128, shuffle=True)
    held_out = DataLoader(Subset(digits, rows[n : 2 * n]), 128)
    return stock_epochs(lambda: train, lambda: held_out)


if __name__ == "__main__":
    torch.set_num_threads(1)
    run = usual(sys.argv[1], int(sys.argv[2]))
    started = time.perf_counter()
    for _ in range(int(sys.argv[3])):
        next(run)
    print(time.perf_counter() - started)
