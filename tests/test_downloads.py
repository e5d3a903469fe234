"""Official data and weights, from small files of the same layout on a loopback server."""

import gzip
import hashlib
import io
import pickle
import socket
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torchvision.models import resnet18

from fcmi.data import cifar, mnist
from fcmi.data.sources import BUILT_IN
from fcmi.data.weights import prepare_weights
from fcmi.errors import FcmiError
from fcmi.training.networks import resnet

PIXELS = np.random.default_rng(0).integers(256, size=(3, 1, 28, 28), dtype=np.uint8)
FILES = {mnist.IMAGES: bytes(16) + PIXELS.tobytes(), mnist.LABELS: bytes(8) + bytes([4, 9, 4])}
IMAGES_URL = f"/MNIST/{mnist.IMAGES}.gz"


def md5(content):
    return hashlib.md5(content).hexdigest()


SMALL = replace(
    mnist.MNIST, images_md5=md5(FILES[mnist.IMAGES]), labels_md5=md5(FILES[mnist.LABELS])
)


@pytest.fixture
def mirror(server):
    server.files |= {f"/MNIST/{name}.gz": gzip.compress(content) for name, content in FILES.items()}
    return server


def test_a_download_happens_once(mirror, tmp_path):
    assert not SMALL.is_present(tmp_path)
    for _ in range(2):
        pool = SMALL(tmp_path, mirror.url)
        np.testing.assert_array_equal(pool.x, PIXELS)
        assert pool.y.tolist() == [4, 9, 4]
    assert len(mirror.requests) == 2 and SMALL.is_present(tmp_path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda server: server.files.clear(), "404"),
        (lambda server: server.cut_off.add(IMAGES_URL), "IncompleteRead"),
        (lambda server: server.files.update({IMAGES_URL: gzip.compress(b"x")}), "wrong checksum"),
    ],
)
def test_a_failed_download_leaves_nothing_and_says_where_the_file_goes(
    mirror, tmp_path, spoil, cause
):
    spoil(mirror)
    with pytest.raises(FcmiError, match=cause) as error:
        SMALL(tmp_path, mirror.url)
    assert f"put it at {tmp_path}/MNIST/raw/{mnist.IMAGES}.gz" in str(error.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_no_network(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(FcmiError, match=r"cannot download .* put it at .*ubyte\.gz"):
            SMALL(tmp_path, f"http://127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize("folder", ["", "MNIST/raw"])
@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_files_in_place_are_used_and_a_damaged_one_is_named_and_kept(
    server, tmp_path, folder, suffix
):
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    for name, content in FILES.items():
        path = tmp_path / folder / (name + suffix)
        path.write_bytes(gzip.compress(content) if suffix else content)
    np.testing.assert_array_equal(SMALL(tmp_path, server.url).x, PIXELS)
    path.write_bytes(path.read_bytes()[:-2])
    with pytest.raises(FcmiError, match=f"{path} is damaged"):
        SMALL(tmp_path, server.url)
    assert path.exists() and not server.requests


def test_the_known_class_counts_are_right(large_data, server):
    for name in ("mnist", "mnist_5k"):
        pool = BUILT_IN[name].read(large_data / "mnist", server.url)
        assert tuple(np.bincount(pool.y)) == BUILT_IN[name].counts


def small_cifar(official, extra=None):
    """Two pictures a batch, in the official archive's layout."""
    *names, meta = official.members
    rows = np.random.default_rng(0).integers(256, size=(len(names), 2, 3072), dtype=np.uint8)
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


@pytest.mark.parametrize("official", [cifar.CIFAR10, cifar.CIFAR100])
def test_the_cifar_archive_packed_and_unpacked(server, tmp_path, official):
    reader, archive, rows = small_cifar(official)
    server.files[f"/{official.archive}"] = archive
    pool = reader(tmp_path, server.url)
    assert pool.x[1, 2, 3, 4] == rows[0, 1, 2 * 1024 + 3 * 32 + 4]  # Channel, row, column.
    np.testing.assert_array_equal(pool.x.ravel(), rows.ravel())
    assert pool.names[pool.y[:2]].tolist() == ["dog", "cat"]
    with tarfile.open(tmp_path / official.archive) as opened:
        opened.extractall(tmp_path / "unpacked", filter="data")
    assert reader(tmp_path / "unpacked", server.url).checksum() == pool.checksum()
    for folder in (tmp_path, tmp_path / "unpacked"):
        with pytest.raises(FcmiError, match="is damaged"):
            official(folder, server.url)
    assert len(server.requests) == 1


def test_a_cifar_batch_may_build_nothing_but_arrays(server, tmp_path):
    reader, archive, _ = small_cifar(cifar.CIFAR10, extra=print)
    (tmp_path / reader.archive).write_bytes(archive)
    with pytest.raises(FcmiError, match=r"only arrays, not builtins\.print"):
        reader(tmp_path, server.url)


def test_weights_from_files_get_a_new_head_and_must_fit(server, tmp_path):
    state, output = resnet18().state_dict(), tmp_path / "out.safetensors"
    torch.save(state, tmp_path / "a.pth")
    save_file(state, tmp_path / "a.safetensors")
    for name in ("a.pth", "a.safetensors"):
        prepare_weights("resnet18", str(tmp_path / name), tmp_path, server.url, output)
        assert load_file(output).keys() == state.keys() - {"fc.weight", "fc.bias"}
    network = resnet("resnet18", str(output), 3)
    assert torch.equal(network.conv1.weight, state["conv1.weight"]) and network.fc.out_features == 3
    with pytest.raises(FcmiError, match="do not fit resnet50"):
        prepare_weights("resnet50", str(tmp_path / "a.pth"), tmp_path, server.url, output)
    server.files["/resnet18-f37072fd.pth"] = b"other weights"
    with pytest.raises(FcmiError, match="wrong checksum"):
        prepare_weights("resnet18", "torchvision", tmp_path, server.url, output)
