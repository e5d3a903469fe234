"""The pool: all the labelled examples that supersamples are drawn from."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fcmi.files import read_cache, write_arrays


@dataclass(frozen=True)
class Pool:
    x: np.ndarray
    """(example, ...). Images are bytes, (example, channel, height, width)."""
    y: np.ndarray
    """(example,): indices into `names`, or real targets."""
    names: np.ndarray
    """The classes, as text. Empty for real targets."""
    origin: np.ndarray
    """(example,): where each came from, as a position or a file name."""

    @property
    def classes(self) -> int:
        return len(self.names) or 1

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for array in (self.x, self.y, self.names, self.origin):
            digest.update(f"{array.dtype.str}{array.shape}".encode())
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def write(self, path: Path) -> None:
        write_arrays(path, compress=False, **vars(self))

    @classmethod
    def read(cls, path: Path) -> "Pool":
        return cls(**read_cache(path))
