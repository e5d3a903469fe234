"""CIFAR-10 and CIFAR-100 from the official archive, packed or as torchvision unpacks it."""

import io
import pickle
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fcmi.data.download import obtain
from fcmi.data.pool import Pool
from fcmi.errors import FcmiError
from fcmi.files import file_checksum


@dataclass(frozen=True)
class Cifar:
    archive: str
    md5: str
    folder: str
    members: dict[str, str]
    """The MD5 of each training batch and, last, of the file of class names."""
    labels_key: str
    names_key: str

    def __call__(self, data_dir: Path, mirror: str | None) -> Pool:
        *batches, meta = (
            _ArraysOnly(io.BytesIO(content), encoding="latin1").load()
            for content in self._verified_contents(data_dir, mirror)
        )
        x = np.concatenate([batch["data"] for batch in batches]).reshape(-1, 3, 32, 32)
        y = np.concatenate([batch[self.labels_key] for batch in batches]).astype(np.int64)
        return Pool(x, y, np.array(meta[self.names_key]), np.arange(len(y)))

    def is_present(self, data_dir: Path) -> bool:
        return any(
            (data_dir / name).exists() for name in (self.archive, self.folder, *self.members)
        )

    def _verified_contents(self, data_dir: Path, mirror: str | None) -> list[bytes]:
        url = f"{(mirror or 'https://www.cs.toronto.edu/~kriz').rstrip('/')}/{self.archive}"
        for folder in (data_dir / self.folder, data_dir):
            if all((folder / name).is_file() for name in self.members):
                for name, md5 in self.members.items():
                    if file_checksum(folder / name, "md5") != md5:
                        raise FcmiError(
                            f"{folder / name} is damaged: its checksum is not the official one. "
                            f"Put a good copy there, from {url}, or delete it."
                        )
                return [(folder / name).read_bytes() for name in self.members]
        path = obtain([data_dir / self.archive], url, lambda p: file_checksum(p, "md5") == self.md5)
        with tarfile.open(path) as archive:
            streams = {member.name: archive.extractfile(member) for member in archive}
            contents = {name: stream.read() for name, stream in streams.items() if stream}
        return [contents[f"{self.folder}/{name}"] for name in self.members]


class _ArraysOnly(pickle.Unpickler):
    """The batches are pickles. Only the official bytes get here, and may build only arrays."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {"_reconstruct": np.empty(0).__reduce__()[0], "ndarray": np.ndarray}
        allowed["dtype"] = np.dtype
        if module.split(".")[0] != "numpy" or name not in allowed:
            raise FcmiError(f"a CIFAR batch may hold only arrays, not {module}.{name}")
        return allowed[name]


CIFAR10 = Cifar(
    "cifar-10-python.tar.gz",
    "c58f30108f718f92721af3b95e74349a",
    "cifar-10-batches-py",
    {
        "data_batch_1": "c99cafc152244af753f735de768cd75f",
        "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
        "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
        "data_batch_4": "634d18415352ddfa80567beed471001a",
        "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
        "batches.meta": "5ff9c542aee3614f3951f8cda6e48888",
    },
    "labels",
    "label_names",
)
CIFAR100 = Cifar(
    "cifar-100-python.tar.gz",
    "eb9058c3a382ffc7106e4002c42a8d85",
    "cifar-100-python",
    {"train": "16019d7e3df5f24257cddd939b257f8d", "meta": "7973b15100ade9c7d40fb424638fde48"},
    "fine_labels",
    "fine_label_names",
)
