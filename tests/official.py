"""Small files in the layout of the official data sets."""

import hashlib
import io
import pickle
import tarfile
from dataclasses import replace

import numpy as np


def md5(content):
    return hashlib.md5(content).hexdigest()


def random_pixels(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def small_cifar(official, extra=None, pixels=random_pixels):
    """Two pictures a batch, in the official archive's layout."""
    *names, meta = official.members
    rows = pixels(len(names), 2, 3072)
    members = {
        name: {"data": x, official.labels_key: [1, 0], "more": extra}
        for name, x in zip(names, rows, strict=True)
    }
    members |= {meta: {official.names_key: ["cat", "dog"]}, "test_batch": {}}
    members = {name: pickle.dumps(content, protocol=4) for name, content in members.items()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in sorted(members, reverse=True):
            entry = tarfile.TarInfo(f"{official.folder}/{name}")
            entry.size = len(members[name])
            archive.addfile(entry, io.BytesIO(members[name]))
    checksums = {name: md5(members[name]) for name in official.members}
    return replace(official, md5=md5(packed.getvalue()), members=checksums), packed.getvalue(), rows
