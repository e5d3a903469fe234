"""The data sets that a config can name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fcmi.data import cifar, mnist
from fcmi.data.pool import Pool


@dataclass(frozen=True)
class BuiltIn:
    """What is known of a data set without reading it, so that a config is checked at once."""

    read: Callable[[Path, str | None], Pool]
    """Takes the data folder and the mirror."""
    reader: str
    """Its entry in `fcmi.revisions`."""
    shape: tuple[int, ...]
    counts: tuple[int, ...]
    names: tuple[str, ...] = ()

    def needs_download(self, folder: Path) -> bool:
        is_official = isinstance(self.read, mnist.Idx | cifar.Cifar)
        return is_official and not self.read.is_present(folder)  # type: ignore[attr-defined]


MNIST_COUNTS = (5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949)
CIFAR10_NAMES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
BUILT_IN = {
    "mnist": BuiltIn(mnist.MNIST, "idx", (1, 28, 28), MNIST_COUNTS, mnist.DIGITS),
    "mnist_5k": BuiltIn(mnist.mnist_5k, "mnist_5k", (1, 28, 28), (500,) * 10, mnist.DIGITS),
    "fashion_mnist": BuiltIn(mnist.FASHION, "idx", (1, 28, 28), (6000,) * 10, mnist.FASHION.names),
    "cifar10": BuiltIn(cifar.CIFAR10, "cifar", (3, 32, 32), (5000,) * 10, CIFAR10_NAMES),
    "cifar100": BuiltIn(cifar.CIFAR100, "cifar", (3, 32, 32), (500,) * 100),
}


def class_name(choice: str, names: Sequence[str]) -> str:
    """A built-in data set's classes may be chosen by their usual numbers too."""
    return names[int(choice)] if choice.isdecimal() and int(choice) < len(names) else choice
