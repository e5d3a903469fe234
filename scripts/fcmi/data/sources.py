"""From the `data` settings of an experiment to its pool."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fcmi.data import cifar, mnist
from fcmi.data.arrays import read_npz
from fcmi.data.images import read_image_folder
from fcmi.data.pool import Pool
from fcmi.data.selection import add_label_noise, keep_classes
from fcmi.data.table import read_table
from fcmi.errors import FcmiError


@dataclass(frozen=True)
class BuiltIn:
    """What is known of a data set without reading it, so that a config is checked at once."""

    read: Callable[[Path, str | None], Pool]
    shape: tuple[int, ...]
    counts: tuple[int, ...]
    names: tuple[str, ...] = ()

    def needs_download(self, data_dir: Path) -> bool:
        official = isinstance(self.read, mnist.Idx | cifar.Cifar) and self.read
        return bool(official and not official.is_present(data_dir.expanduser()))


MNIST_COUNTS = (5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949)
CIFAR10_NAMES = (
    *("airplane", "automobile", "bird", "cat", "deer"),
    *("dog", "frog", "horse", "ship", "truck"),
)
BUILT_IN = {
    "mnist": BuiltIn(mnist.MNIST, (1, 28, 28), MNIST_COUNTS, mnist.DIGITS),
    "mnist_5k": BuiltIn(mnist.mnist_5k, (1, 28, 28), (500,) * 10, mnist.DIGITS),
    "fashion_mnist": BuiltIn(mnist.FASHION, (1, 28, 28), (6000,) * 10, mnist.FASHION.names),
    "cifar10": BuiltIn(cifar.CIFAR10, (3, 32, 32), (5000,) * 10, CIFAR10_NAMES),
    "cifar100": BuiltIn(cifar.CIFAR100, (3, 32, 32), (500,) * 100),
}


def load_pool(
    data: dict[str, Any], real: bool, seed: int, data_dir: Path = Path(), mirror: str | None = None
) -> Pool:
    """Read the source, keep the chosen classes and add label noise. `real` means regression."""
    classes = data.get("classes", [])
    if "name" in data:
        pool = BUILT_IN[data["name"]].read(data_dir.expanduser(), mirror)
        classes = [named(choice, pool.names.tolist()) for choice in classes]
    else:
        pool = _read_own(data, real)
    if classes:
        pool = keep_classes(pool, classes)
    return add_label_noise(pool, data["label_noise"], seed) if data.get("label_noise") else pool


def named(choice: str, names: list[str] | tuple[str, ...]) -> str:
    """A built-in data set's classes may be chosen by their usual numbers too."""
    return names[int(choice)] if choice.isdecimal() and int(choice) < len(names) else choice


def _read_own(data: dict[str, Any], real: bool) -> Pool:
    path = Path(data["path"]).expanduser()
    if not path.exists():
        raise FcmiError(
            f"{path} does not exist (paths start from the working folder, {Path.cwd()})"
        )
    if path.is_dir():
        if real:
            raise FcmiError(f"{path} is a folder of classes, but the loss needs real targets")
        return read_image_folder(path, data.get("size"))
    if path.suffix.lower() == ".npz":
        return read_npz(path, data.get("inputs", "x"), data.get("label", "y"), real)
    if "label" not in data:
        raise FcmiError(f"{path} is read as a table, so `label` must name its label column")
    options = {key: data[key] for key in ("ignore", "one_hot", "decimal") if key in data}
    return read_table(path, data["label"], real, **options)
