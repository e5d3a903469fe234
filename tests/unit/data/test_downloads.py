"""Official data and weights, from small files of the same layout on a loopback server."""

import gzip
import socket
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torchvision.models import resnet18

from fcmi.base.errors import FcmiError
from fcmi.data import builtin
from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.settings import Location
from fcmi.learners.torch.networks import resnet
from fcmi.pretrained.weights import Weights, prepare_weights
from fcmi.runs.files import RunFile, check_same_commit
from official import md5, small_cifar
from project import STORE

PIXELS = np.random.default_rng(0).integers(256, size=(3, 1, 28, 28), dtype=np.uint8)
FILES = {
    builtin.IDX_IMAGES: bytes(16) + PIXELS.tobytes(),
    builtin.IDX_LABELS: bytes(8) + bytes([4, 9, 4]),
}
IMAGES_URL = f"/MNIST/{builtin.IDX_IMAGES}.gz"


SMALL = replace(
    builtin.MNIST,
    images_md5=md5(FILES[builtin.IDX_IMAGES]),
    labels_md5=md5(FILES[builtin.IDX_LABELS]),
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
    assert f"put it at {tmp_path}/MNIST/raw/{builtin.IDX_IMAGES}.gz" in str(error.value)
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


def test_a_built_in_class_is_chosen_by_name_or_plain_number():
    chosen = [class_name(choice, BUILT_IN["cifar10"].names) for choice in ("cat", "7", "007", "10")]
    assert chosen == ["cat", "horse", "007", "10"]


def test_the_known_class_counts_are_right(large_data, server):
    for name in ("mnist", "mnist_5k"):
        pool = BUILT_IN[name].read(large_data / "mnist", server.url)
        assert tuple(np.bincount(pool.y)) == BUILT_IN[name].counts


@pytest.mark.parametrize("official", [builtin.CIFAR10, builtin.CIFAR100])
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
    reader, archive, _ = small_cifar(builtin.CIFAR10, extra=print)
    (tmp_path / reader.archive).write_bytes(archive)
    with pytest.raises(FcmiError, match=r"only arrays, not builtins\.print"):
        reader(tmp_path, server.url)


@pytest.mark.slow
def test_weights_from_files_get_a_new_head_and_must_fit(server, tmp_path):
    state, output = resnet18().state_dict(), tmp_path / "out.safetensors"

    def prepare(network, source):
        location = Location(data_dir=str(tmp_path), mirror=server.url)
        prepare_weights(Weights(network=network, source=str(source)), location, output)

    torch.save(state, tmp_path / "a.pth")
    save_file(state, tmp_path / "a.safetensors")
    for name in ("a.pth", "a.safetensors"):
        prepare("resnet18", str(tmp_path / name))
        assert load_file(output).keys() == state.keys() - {"fc.weight", "fc.bias"}
    network = resnet("resnet18", str(output), 3)
    assert torch.equal(network.conv1.weight, state["conv1.weight"]) and network.fc.out_features == 3
    with pytest.raises(FcmiError, match="do not fit resnet50"):
        prepare("resnet50", str(tmp_path / "a.pth"))
    server.files["/resnet18-f37072fd.pth"] = b"other weights"
    with pytest.raises(FcmiError, match="wrong checksum"):
        prepare("resnet18", "torchvision")


@pytest.mark.snakemake
def test_a_hub_name_takes_a_revision_and_its_commit_is_recorded(server, project, monkeypatch):
    commit = "c0ffee" + "0" * 34
    save_file(resnet18().state_dict(), project / "weights")
    server.files["/lab/net/resolve/v2/model.safetensors"] = (project / "weights").read_bytes()
    server.files[f"/lab/net/resolve/{commit}/model.safetensors"] = (
        project / "weights"
    ).read_bytes()
    server.headers = {"X-Repo-Commit": commit, "ETag": '"1"'}
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_HOME", str(project / "hub"))
    monkeypatch.setenv("HF_HUB_CACHE", str(project / "hub"))
    np.savez(project / "toy.npz", x=np.zeros((16, 3, 4, 4), np.uint8), y=np.arange(16) % 2)
    learner = {"network": "resnet18", "weights": "hf:lab/net@v2", "epochs": 1}
    project.run(STORE, learner=learner, masks=2)
    assert project.store().weights_commit == commit
    assert "weights" in project.jobs(STORE, learner=learner | {"weights": "hf:lab/net@v3"}, masks=2)
    with pytest.raises(FcmiError, match=f"began from commit {commit}"):
        check_same_commit([RunFile.read(project.run_files()[0]).records], "another", project.folder)
